"""OMOP's `measurement` table, with its concepts for units, answers and comparators."""

import json
import re

import pandas as pd
import pytest
import yaml

from tests.support.extracts import CATALOGUE, COLUMNS, HEADER, OTHER_VISIT, at, cells
from tests.support.manual import page
from tests.support.tables import workup


def test_omop_s_measurement_table_gives_bounds_and_coded_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = pd.Timestamp("2026-03-01 08:00")
    pd.DataFrame({"visit_occurrence_id": [7], "began": [start], "dx": ["ill"]}).to_parquet("v")
    measurement = {
        "visit_occurrence_id": [7, 7, None],
        "measurement_concept_id": [3004501, 3023368, 3004501],
        "measurement_datetime": [start] * 3,
        "operator_concept_id": [4172704, None, 0],
        "value_as_number": [30.5, None, 1],
        "value_as_concept_id": [0, 9191, 0],
        "unit_source_value": ["mmol/L", None, "mmol/L"],
    }
    pd.DataFrame(measurement).to_parquet("m")
    concept = {code: [{"system": "OMOP", "code": code}] for code in (3004501, 3023368, 9191)}
    coded = {
        "glucose": {"codes": concept[3004501]},
        "culture": {"codes": concept[3023368], "answers": {"positive": concept[9191]}},
    }
    findings = {name: each | coded[name] for name, each in CATALOGUE["findings"].items()}
    (tmp_path / "c.json").write_text(json.dumps(CATALOGUE | {"findings": findings}))
    documented = re.search("`(--id visit_occurrence_id.*?)`", page("extracts.md"))[1]
    flags = f"{documented} --start began --within-hours 1 --catalogue c.json --out o.parquet"
    assert workup("cohort", "v", "m", *flags.split()).code == 0
    assert pd.read_parquet("o.parquet").iloc[0, -2:].tolist() == [">549", "positive"]


@pytest.mark.parametrize("concept", ["0", "1001"])
def test_a_concept_is_never_an_amount(run, concept):
    rows = [at("2026-03-01 09:00", "", concept), [*OTHER_VISIT, ""]]
    result = run(rows, "--value value_as_concept_id", header=[*HEADER, "value_as_concept_id"])
    assert cells(result) == ["", ""]


@pytest.mark.parametrize(
    "source, concept, cell",
    [
        ("", "8753", "90"),
        ("mg/dL", "8753.0", "90"),
        ("millimoles", "8753", "90"),
        ("mmol/L", "0", "90"),
        ("mmol/L", "123", "90"),
        ("", "8840", "5"),
        ("", "123", ""),
        ("", "", ""),
    ],
)
def test_the_unit_s_concept_is_read(run, source, concept, cell):
    rows = [["1", "2345-7", "5", source, "2026-03-01 09:00", concept], [*OTHER_VISIT, ""]]
    assert cells(run(rows, header=[*HEADER, "unit_concept_id"]))[0] == cell


def test_the_unit_s_concept_needs_no_option(run):
    header = ["visit", "code", "value", "unit_concept_id", "time"]
    rows = [["1", "2345-7", "5", "8753", "2026-03-01 09:00"]]
    assert cells(run(rows, header=header, columns=COLUMNS.replace("--unit unit", "")))[0] == "90"


@pytest.mark.parametrize("source, cell", [("Klebsiella", "not obtained"), ("", "")])
def test_an_answer_that_could_not_be_mapped_is_no_blank(run, source, cell):
    findings = CATALOGUE["findings"] | {
        "culture": {"choices": {"E. coli": 1}, "blank_is_result": True}
    }
    result = run(
        [["1", "culture", "", "", "2026-03-01 09:00", "0", source]],
        "--value value_as_concept_id",
        header=[*HEADER, "value_as_concept_id", "value_source_value"],
        catalogue=CATALOGUE | {"findings": findings},
    )
    assert cells(result, "culture")[0] == cell


def test_tests_that_could_not_be_mapped_are_not_drafted_as_one(run):
    rows = [["1", code, "5", "%", "2026-03-01 09:00"] for code in ("0", "0", "3004501")]
    header = [name.replace("code", "measurement_concept_id") for name in HEADER]
    result = run(rows, "--code measurement_concept_id --label dx", header=header, catalogue=None)
    assert {"0", "3004501"} & set(yaml.safe_load(result.out)["findings"]) == {"3004501"}


@pytest.mark.parametrize("moment", ["2026-03-02 00:00:00", ""])
@pytest.mark.parametrize("hours, cell", [(20, ""), (40, "90")])
def test_midnight_or_no_datetime_leaves_only_the_date(run, moment, hours, cell):
    rows = [at(moment, "90", "2026-03-02"), [*OTHER_VISIT, "2026-03-02"]]
    header = [*HEADER[:4], "measurement_datetime", "measurement_date"]
    result = run(rows, f"--time measurement_datetime --within-hours {hours}", header=header)
    assert cells(result)[0] == cell
