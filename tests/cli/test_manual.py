"""The analyst's pages: their commands run, and no field or public name is left out."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import workup
from tests.support.manual import DOCS, blocks, page, shell
from tests.support.server import WORKUP, Process
from workup import Catalogue, load_catalogue, load_model
from workup.client import Client
from workup_training import PathwayClassifier
from workup_training.tables import limits, read_cohort


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    checkout, folder = tmp_path / "checkout", tmp_path / "workup-tutorial"
    checkout.mkdir()
    (checkout / "docs").symlink_to(DOCS)
    script = "".join(blocks("tutorial.md", "sh"))
    before, serve, after = re.split(r"(?m)^workup (serve .*)$", script)
    shell(before, checkout)
    cheap, dear = load_model(folder / "models/abdomen").evaluation["rows"]
    assert dear["mean_cost"] > cheap["mean_cost"] and dear["inconclusive"] < 0.1
    assert "invented patients" in (folder / "report.html").read_text("utf-8")
    assert (folder / "replay.csv").read_text().count("\n") == 401

    in_folder = f'cd {shlex.quote(str(folder))} && exec "$@"'
    with Process(["sh", "-c", in_folder, "sh", *WORKUP, *serve.split()]) as server:
        shell(after.replace("http://127.0.0.1:8000", server.url), folder)
        names = ("session", "diagnosed", "referred", "flagged")
        first, last, referred, flagged = (
            json.loads((folder / f"{n}.json").read_text()) for n in names
        )
        with Client(server.url) as client:
            assert client.session(first["id"]).status == "closed"
    assert first["status"] == "awaiting_test" and last["diagnosis"]["disposition"] == "rule_in"
    assert referred["diagnosis"]["unsettled_by"]["obstacle"] == "unavailable"
    assert (referred["diagnosis"]["disposition"], flagged["stop_reason"]) == ("refer", "red_flag")
    assert len(last["observations"]) == 7 and (folder / "workup.db").exists()


def test_the_tutorials_patients_are_invented():
    drawn = subprocess.check_output(
        [sys.executable, DOCS / "tutorial/invent_patients.py"], text=True
    )
    assert drawn == page("tutorial/patients.csv")


def test_the_example_catalogue_fits_the_tutorials_patients(tmp_path):
    (tmp_path / "example.yaml").write_text("".join(blocks("catalogue.md", "yaml")))
    cohort = read_cohort(DOCS / "tutorial/patients.csv", load_catalogue(tmp_path / "example.yaml"))
    assert len(cohort) == 400 and cohort.rules.full_cost == 321.5


@pytest.mark.slow
def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(*blocks("python.md", "python"), names)
    assert load_model("models/breast").version == names["pathway"].model_.version


def test_every_catalogue_field_is_documented():
    schema, text = Catalogue.model_json_schema(), page("catalogue.md") + page("codes.md")
    fields = {name for entry in (schema, *schema["$defs"].values()) for name in entry["properties"]}
    as_code = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", text, re.DOTALL))))
    assert fields - as_code == set()


def test_every_public_name_is_documented():
    names = {*workup.__all__, *PathwayClassifier().get_params()}
    assert names - set(re.findall(r"`(\w+)", page("python.md"))) == set()


def test_the_size_limits_are_stated():
    for limit in (limits.MAX_ROWS, limits.MAX_COLUMNS, limits.MAX_CELLS):
        assert f" {limit:,} " in page("data.md")
    assert f"{limits.MAX_BYTES // 10**6} MB" in page("data.md")
