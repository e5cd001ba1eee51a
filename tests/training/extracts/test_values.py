"""A result's value is read as a cell of a table of patients is."""

from pathlib import Path

import pytest

from tests.support.extracts import (
    CATALOGUE,
    HEADER,
    LOINC,
    OTHER_VISIT,
    RESULTS,
    at,
    cells,
    ndjson,
    observation,
)
from tests.support.tables import write_csv
from workup.catalogue import parse_catalogue
from workup_training.tables import read_patients, stream


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "written, read",
    [
        ("1,250.5", "1250.5"),
        ("1 250,5", "1250.5"),
        ("44 H", "44"),
        ("44 mg/dl*", "44"),
        ("≤ 6", "<=6"),
        ('="72"', "72"),
        ("not done", ""),
        ("44 haemolysed", ""),
        ("5 mmol/L", ""),
    ],
)
def test_an_amount_is_read_as_in_a_table_of_patients(run, monkeypatch, large, written, read):
    monkeypatch.setattr(stream, "_SMALL_BYTES", 80 if large else 10_000)
    assert cells(run([at("2026-03-01 09:00", written), OTHER_VISIT]))[0] == read


def test_a_number_that_could_be_meant_in_two_ways_is_refused(run):
    result = run([at("2026-03-01 09:00", "1,250"), at("2026-03-01 10:00", "99.5")])
    assert result.code == 2 and "row 2, column 'value'" in result.err and "ambiguous" in result.err


def test_a_category_is_read_as_in_a_table_of_patients(run):
    catalogue = CATALOGUE | {"findings": {"culture": {"choices": {"no": 0, "yes": 1}}}}
    rows = [
        [id, "culture", word, "", time]
        for id, word, time in (("1", "TRUE", "2026-03-01 09:00"), ("2", "N", "2026-03-02 09:00"))
    ]
    assert cells(run(rows, catalogue=catalogue), "culture") == ["yes", "no"]


def test_a_null_in_the_first_value_column_gives_way_to_the_second(run):
    rows = [at("2026-03-01 09:00", "NULL", "<40")]
    assert cells(run(rows, "--value text", header=[*HEADER, "text"])) == ["<40", ""]


def test_a_finding_with_no_unit_takes_only_one(run):
    catalogue = CATALOGUE | {
        "findings": {"glucose": {"codes": [{"system": LOINC, "code": "2345-7"}]}}
    }
    assert cells(run(RESULTS[:1], catalogue=catalogue)) == ["<60", ""]
    assert "are in 'g/L', 'mmol/L'" in run(catalogue=catalogue).err


BLANKS = CATALOGUE | {
    "tests": [{"name": "panel", "columns": ["glucose", "culture"], "cost": 1}],
    "findings": CATALOGUE["findings"]
    | {"glucose": CATALOGUE["findings"]["glucose"] | {"blank_is_result": True}},
}


def absent(reason):
    why = {"coding": [{"code": reason}]}
    return observation(reason, 9, 0, valueQuantity=None, dataAbsentReason=why)


def panel_of(result):
    part = {name: result[name] for name in ("code", "dataAbsentReason")}
    return observation("p", 9, 0, valueQuantity=None, code={"text": "Panel"}, component=[part])


@pytest.mark.parametrize(
    "results, cell",
    [
        ([at("2026-03-01 09:00", "")], ""),
        ([at("2026-03-01 09:00", "N/A")], ""),
        ([at("2026-03-01 09:00", "pending")], "not obtained"),
        ([at("2026-03-01 09:00", "clotted")], "not obtained"),
        ([at("2026-03-01 09:00", "clotted"), at("2026-03-01 10:00", "")], ""),
        ([at("2026-03-01 09:00", ""), at("2026-03-01 10:00")], "90"),
        (ndjson(absent("not-applicable")), ""),
        (ndjson(absent("error")), "not obtained"),
        (ndjson(panel_of(absent("error"))), "not obtained"),
        (ndjson(observation("a", 9, 5, "preliminary")), "not obtained"),
        (ndjson(observation("a", 9, 5, issued="2026-03-02T00:00:00Z")), "not obtained"),
    ],
)
def test_a_result_that_failed_does_not_pass_for_a_blank(run, results, cell):
    result = run(results, "--timezone UTC", catalogue=BLANKS)
    assert cells(result) == [cell, ""]
    unknown = is_unknown_in_training(result.rows[0])
    assert unknown == (cell == "not obtained")


def is_unknown_in_training(row):
    """Whether training takes the glucose for unknown, beside a culture that was done."""
    write_csv(Path("one.csv"), [["glucose", "culture"], [row["glucose"], "negative"]])
    return read_patients("one.csv", parse_catalogue(BLANKS)).unreported is not None
