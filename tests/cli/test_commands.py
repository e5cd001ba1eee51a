"""`train`, `evaluate` and `replay` on a small ward, and how every command ends."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support.server import WORKUP, Server
from tests.support.tables import changed, ward_rows, with_cell, workup, write_csv, write_ward
from workup import load_model

ROWS = with_cell(with_cell(ward_rows(150), 3, "age", "12"), 4, "crp", ">30")
RULES = {"eligibility": {"finding": "age", "op": ">=", "value": 18}}
KEY = "a-key-for-this-test-and-no-other-0123"


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    files, out = write_ward(folder, ROWS, **RULES), folder / "models" / "ward"
    prices = ("--error-price", 500, "--error-price", 5)
    trained = workup("train", *files, "--out", out, *prices, "--no-evaluate")
    assert trained.code == 0, trained.err
    return SimpleNamespace(files=files, data=files[0], out=out, trained=trained)


def replayed(*arguments):
    result = workup("replay", *arguments)
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def test_train_records_how_the_model_was_made(ward):
    model = load_model(ward.out)
    assert model.error_prices == (5, 500) and model.evaluation is None
    assert (model.training["patients"], model.training["ineligible"]) == (149, 1)
    assert model.training["data_file"] == "ward.csv"
    assert "1 of 150 patients are ineligible" in ward.trained.err
    assert all(warning in ward.trained.err for warning in model.training["warnings"])
    assert model.version in ward.trained.out and "Warning" not in ward.trained.out


def test_train_claims_the_floor_and_no_more(ward, tmp_path):
    options = ("--min-sensitivity", 0.5, "--error-price", 500, "--no-evaluate")
    result = workup("train", *ward.files, "--out", tmp_path / "floored", *options)
    count = load_model(tmp_path / "floored").floor["points"][0]["sensitivity"]
    claim = f"{count['hits']} of {count['of']}, which meets the floor of 0.5 with 95% confidence"
    assert claim in result.out


def test_replay_gives_a_line_for_each_row(ward):
    rows = replayed(ward.out, ward.data, "--error-price", 500)
    assert list(rows[0]) == ["row", "diagnosis", "probability", "cost", "tests", "conclusive"]
    assert [int(row["row"]) for row in rows] == list(range(1, 151))
    assert list(rows[1].values()) == ["2", "", "", "0", "age", "false"]
    prices = {"age": 0, "pain": 1, "smoker": 1, "blood": 7.25}
    assert all(float(r["cost"]) == sum(map(prices.get, r["tests"].split(";"))) for r in rows)
    assert (
        sum(row["diagnosis"] == cells[-1] for row, cells in zip(rows, ROWS[1:], strict=True)) > 110
    )


def test_replay_needs_no_label_and_pays_nothing_for_an_empty_test(ward, tmp_path):
    unlabelled = write_csv(tmp_path / "a.csv", [row[:-1] for row in ROWS])
    assert replayed(ward.out, unlabelled) == replayed(ward.out, ward.data)
    bloodless = changed(changed(ROWS, "crp", lambda _: ""), "hämoglobin", lambda _: "")
    rows = replayed(ward.out, write_csv(tmp_path / "b.csv", bloodless), "--error-price", 500)
    asked = [row for row in rows if "blood" in row["tests"]]
    assert asked and all(float(row["cost"]) <= 2 for row in asked)


def test_replay_through_the_service_is_identical(ward, tmp_path, monkeypatch):
    data = write_csv(tmp_path / "a.csv", with_cell(ROWS[:40], 6, "pain", ""))
    # The service knows the model by another name.
    renamed = tmp_path / "renamed"
    renamed.mkdir()
    for file in ward.out.iterdir():
        (renamed / file.name).write_bytes(file.read_bytes())
    with Server(ward.out.parent, env={"WORKUP_BOOTSTRAP_KEY": KEY}) as server:
        keyless = workup("replay", renamed, data, "--url", server.url)
        monkeypatch.setenv("WORKUP_API_KEY", KEY)
        for price in (5, 500):
            arguments = ("replay", renamed, data, "--error-price", price)
            served = workup(*arguments, "--url", server.url)
            assert (served.code, served.out) == (0, workup(*arguments).out), served.err
        workup("train", *ward.files, "--out", renamed, "--error-price", 400, "--no-evaluate")
        other = workup("replay", renamed, data, "--url", server.url)
    assert (keyless.code, keyless.out) == (2, "")
    assert other.code == 2 and "does not serve this model" in other.err


def test_evaluate_compares_methods_on_the_same_patients(ward):
    methods = ("--method", "static-weight", "--method", "oracle")
    arguments = ("evaluate", *ward.files, *methods, "--error-price", 50, "--max-mean-cost", 0)
    rows = json.loads(workup(*arguments, "--json").out)
    assert [(r["method"], r["upper_bound"]) for r in rows] == [
        ("static-weight", False),
        ("oracle", True),
    ]
    for row in rows:
        assert row["patients"] == 149
        assert row["return"] == pytest.approx(row["accuracy"] - row["mean_cost"] / 50)
        assert row["within_max_mean_cost"] == (row["mean_cost"] == 0)
    table = workup(*arguments).out
    assert f"{rows[0]['return']:.3f}" in table and "oracle †" in table


@pytest.mark.parametrize(
    "options, message",
    [
        (("--method", "pathwya"), "Did you mean 'pathway'?"),
        (("--method", "oracle"), "cannot be saved or served"),
        (("--option", "depth=3"), "has no --option 'depth'"),
        (("--option", "depth"), "NAME=VALUE"),
        (("--error-price", "-5"), "must be above 0"),
        (("--catalogue", "absent.yaml"), "Cannot read the catalogue"),
        (("--site-column", "town"), "no column 'town'"),
    ],
)
def test_a_mistake_stops_train_before_it_fits(ward, tmp_path, options, message):
    result = workup("train", *ward.files, "--out", tmp_path / "new", *options)
    assert (result.code, result.out) == (2, "")
    assert message in result.err and "Fitting" not in result.err
    assert not any(tmp_path.iterdir())


def test_train_does_not_overwrite_other_files(ward):
    for out, message in ((ward.data.parent, "holds other files"), (ward.data, "is a file")):
        result = workup("train", *ward.files, "--out", out)
        assert result.code == 2 and message in result.err and "Read" not in result.err


def test_names_cannot_control_the_terminal(ward, tmp_path):
    data = write_csv(tmp_path / "a.csv", with_cell(ROWS, 1, "id", "\x1b[2J[red]"))
    result = workup("evaluate", data, *ward.files[1:])
    assert "'\\x1b[2J[red]'" in result.err


def test_help_loads_no_heavy_library():
    program = "import sys, workup_cli; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pydantic", "sklearn", "fastapi", "workup"} & set(loaded)


def test_a_closed_pipe_is_no_error_message(ward):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*WORKUP, "replay", ward.out, ward.data]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert result.returncode != 0 and "Error" not in result.stderr


def test_an_interrupt_leaves_no_traceback_and_no_model(ward, tmp_path):
    with subprocess.Popen(
        [*WORKUP, "train", *ward.files, "--out", tmp_path / "new"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with this signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "Fitting" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not any(tmp_path.iterdir())
