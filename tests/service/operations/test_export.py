import csv
import io
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.cohorts import CLINIC, clinic_cohort
from tests.support.server import run_workup
from tests.support.service import key_headers, running
from workup import WorkupError, save_model
from workup.catalogue import parse_catalogue
from workup.client import Client
from workup_cli.app import app
from workup_service.operations.export import as_text
from workup_training.tables import read_cohort


@pytest.fixture
def database(tmp_path):
    return f"sqlite:///{tmp_path / 'workup.db'}"


def export(database, *options):
    result = CliRunner().invoke(
        app, ["export", "--database", database, *map(str, options)], catch_exceptions=False
    )
    return list(csv.DictReader(io.StringIO(result.stdout, newline="")))


def test_the_trainer_reads_back_what_was_reported(
    described_models, database_url, tmp_path, monkeypatch
):
    monkeypatch.setattr("workup_service.operations.export._PAGE", 7)
    cohort = clinic_cohort(40, missing=0.3)
    catalogue = cohort.catalogue
    cohort.values[0, 3:6] = 400, -1.234, 1e-7
    with running(described_models, database_url) as http:
        client = Client("http://localhost", http=http)
        for row, values in enumerate(cohort.values.tolist()):
            reported = {
                name: None if np.isnan(value) else value
                for name, value in zip(catalogue.columns, values, strict=True)
            }
            if row == 0:
                reported["enzyme"] = {"value": 400, "comparator": ">"}
            session = client.create_session(patient_ref=f"=p{row // 2}", observations=reported)
            client.record_outcome(session.id, catalogue.labels[cohort.labels[row]])
        client.create_session(observations={"age": 30})
    out, warnings = tmp_path / "cohort.csv", []
    export(database_url, "--out", out)

    read = read_cohort(out, catalogue, patient_column="patient_ref", warn=warnings.append)
    np.testing.assert_array_equal(read.values[:40], cohort.values)
    np.testing.assert_array_equal(read.labels, [*cohort.labels, -1])
    assert np.argwhere(read.bounds).tolist() == [[0, 3]]
    assert len(set(read.patients)) == 21
    assert stat.S_IMODE(out.stat().st_mode) == 0o600


def test_which_sessions_are_exported_and_that_it_is_audited(described_models, database):
    with running(described_models, database) as http:
        client = Client("http://localhost", http=http)
        everything = dict.fromkeys(parse_catalogue(CLINIC).columns, 1) | {"age": 50}
        diagnosed = client.create_session(observations=everything)
        confirmed = client.record_outcome(client.create_session().id, "ill")
        client.cancel(client.create_session().id, "A mistake.")
        other = http.post("/sessions", headers=key_headers(http, tenant="north")).json()

    def ids(*options):
        return [row["session_id"] for row in export(database, *options)]

    # The model's own diagnosis must never become a label.
    assert diagnosed.diagnosis is not None
    rows = export(database)
    assert [(row["session_id"], row["diagnosis"]) for row in rows] == [
        (diagnosed.id, ""),
        (confirmed.id, "ill"),
    ]
    with closing(sqlite3.connect(database.removeprefix("sqlite:///"))) as connection:
        read = connection.execute("SELECT session_id FROM audit WHERE action = 'export_cohort'")
        assert {id for (id,) in read} == {diagnosed.id, confirmed.id}
    assert ids("--confirmed-only") == ids("--since", confirmed.created_at) == [confirmed.id]
    assert ids("--until", "2020-01-01") == []
    assert ids("--tenant", "north") == [other["id"]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =A1", "\t=A1", "\r=A1", "-"])
def test_a_formula_stays_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1.5", "-1e-07", ">400", "<=-2", "O'Neill", ""])
def test_numbers_and_plain_text_are_left_alone(text):
    assert as_text(text) == text


def test_versions_with_different_units_are_not_mixed(described, database, tmp_path):
    findings = CLINIC["findings"] | {"enzyme": {"unit": "ukat/L"}}
    newer = replace(described, catalogue=parse_catalogue(CLINIC | {"findings": findings}))
    for version, value in ((described, 90), (newer, 1.5)):
        save_model(version, tmp_path / "models" / "clinic")
        with running(tmp_path / "models", database) as http:
            http.post("/sessions", json={"observations": {"enzyme": value}})
    with pytest.raises(WorkupError, match="'enzyme' had another unit"):
        export(database, "--out", tmp_path / "cohort.csv")
    assert not (tmp_path / "cohort.csv").exists()
    assert [row["enzyme"] for row in export(database, "--version", described.version)] == ["90"]


def test_mistakes_are_named_and_destroy_nothing(described_models, database, tmp_path):
    with running(described_models, database) as http:
        http.post("/sessions")
    for options, message in [
        (("--model", "clinik"), "clinic"),
        (("--version", "0"), "no such version"),
        (("--since", "last week"), "--since must look like"),
        (("--out", tmp_path / "absent" / "x.csv"), "folder that exists"),
        (("--out", tmp_path / "workup.db"), "is a database"),
    ]:
        with pytest.raises(WorkupError, match=message):
            export(database, *options)
    assert len(export(database)) == 1
    refused = run_workup("export", "--database", tmp_path / "absent.db")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "There is no database" in refused.stderr
