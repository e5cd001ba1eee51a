"""Each cell means what it would mean to the service, or is refused by row and column."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import changed, csv_text, read_ward, ward_rows, with_cell, write_csv
from workup import CatalogueError, CohortError
from workup.catalogue import BOUND_CODES, parse_catalogue
from workup_training.tables import read_cohort, read_patients

ROWS = ward_rows()
NAN = np.nan
GLUCOSE = {"unit": "mg/dL", "conversions": {"mmol/L": 18}, "min": 0, "max": 2000}
SEX = {"choices": {"male": 1, "female": 0}}
YES_NO = {"choices": {"no": 0, "yes": 1}}


def read(folder, cells, finding=None, beside="1", delimiter=","):
    tests = [{"name": "x", "columns": ["x"], "cost": 1}]
    catalogue = parse_catalogue({"label": "y", "tests": tests, "findings": {"x": finding or {}}})
    rows = [["other", "x"], *([beside, cell] for cell in cells)]
    (folder / "x.csv").write_text(csv_text(rows, delimiter=delimiter), encoding="utf-8")
    return read_patients(folder / "x.csv", catalogue)


@pytest.mark.parametrize(
    "cells, finding, expected",
    [
        (["1.234", "5"], None, [1.234, 5]),
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1,234", "1,234.5", "2.5"], None, [1234, 1234.5, 2.5]),
        (["1.234", "1.234.567", "2,5"], None, [1234, 1234567, 2.5]),
        (["1 234,5", "1'234.5", "−3", "+.5"], None, [1234.5, 1234.5, -3, 0.5]),
        (["n/a", "-", "NULL", "#N/A", "2"], None, [NAN, NAN, NAN, NAN, 2]),
        (["0", "0.0", "QNS", "7"], {"missing": [0, "qns"], "min": 1}, [NAN, NAN, NAN, 7]),
        (["Y", "n", "1"], None, [1, 0, 1]),
        (["90 mg/dl", "100", ""], GLUCOSE, [90, 100, NAN]),
        (["5 mmol/L", "5,5mmol/L"], GLUCOSE, [90, 99]),
        (["MALE ", "0", "1.0", "0,0", "?"], SEX, [0, 1, 0, 1, NAN]),
        (["negatif", "Négatif", "élevé"], {"choices": {"négatif": 0, "eleve": 1}}, [0, 0, 1]),
        (["TRUE", "N", "1", "yes"], YES_NO, [1, 0, 1, 1]),
        (["true", "1"], {"choices": {"no": 1, "yes": 2}}, [1, 0]),
        (["NA", "-", "+", ""], {"choices": {"NA": 9, "-": 0, "+": 1}}, [0, 1, 2, NAN]),
        (["'-ve", "'=1"], {"choices": {"-ve": "a", "=1": "b"}}, [0, 1]),
    ],
)
def test_cells_are_read(tmp_path, cells, finding, expected):
    np.testing.assert_array_equal(read(tmp_path, cells, finding).values[:, 0], expected)


@pytest.mark.parametrize(
    "cells, finding, remedy",
    [
        (["987", "7,654"], None, "without thousands separators"),
        (["9.5", "7,654"], None, "ambiguous"),
        (["9,5", "7.654"], None, "ambiguous"),
        (["90 mg/dL", "7.654 mmol/L", "90 mg/dL"], GLUCOSE, "mixed units"),
        (["90", "76 mmol/L", "90"], None, "mixed units"),
        (["", "76 g/L"], GLUCOSE, "unknown unit"),
        (["90", "7654"], GLUCOSE, "cannot be above 2000"),
        (["90", "-76"], GLUCOSE, "cannot be below 0"),
        (["90", "76e999"], None, "finite"),
        (["90", "haemolysed"], None, "findings.x.missing"),
        (["", "176/80"], None, "not a number"),
        (["90", "76²"], None, "not a number"),
        (["2", "yes"], None, "not a number"),
        (["90", "1976-05-01"], None, "date"),
        (["90", "#DIV/0!"], None, "spreadsheet error"),
        (["male", "7654"], SEX, r"one of: male \(1\), female \(0\)"),
        (["côte", "cote"], {"choices": {"côte": 1, "côté": 2}}, "one of"),
        (["1", "0"], {"choices": {"no": 1, "yes": 2}}, "one of"),
    ],
)
def test_cells_are_refused_without_quoting_them(tmp_path, cells, finding, remedy):
    with pytest.raises(CohortError, match=f"row 3, column 'x': .*{remedy}") as refusal:
        read(tmp_path, cells, finding)
    assert "76" not in str(refusal.value).partition("column 'x'")[2]


def test_other_columns_settle_the_decimal_mark(tmp_path):
    assert read(tmp_path, ["1,020"], beside="0,5", delimiter=";").values[0, 0] == 1.02
    assert read(tmp_path, ["1.020"], beside="0.5", delimiter=";").values[0, 0] == 1.02
    for beside in ("0,5", "1"):
        with pytest.raises(CohortError, match="ambiguous"):
            read(tmp_path, ["1.020"], beside=beside, delimiter=";")


def test_bounds_are_kept_and_scored_at_their_limit(tmp_path):
    patients = read(tmp_path, ["<5", "<= 0,5", "7", "≥60", ">400", "<0"], {"missing": [0]})
    assert patients.values[:, 0].tolist() == [5, 0.5, 7, 60, 400, 0]
    assert patients.bounds[:, 0].tolist() == [-2, -1, 0, 1, 2, -2]


@given(st.lists(st.floats(-1e90, 1e90), min_size=1, max_size=5))
def test_every_float_reads_back_exactly(tmp_path_factory, numbers):
    patients = read(tmp_path_factory.mktemp("floats"), list(map(repr, numbers)))
    assert patients.values[:, 0].tolist() == numbers


def test_a_column_of_units_reveals_mixed_units(tmp_path):
    rows = [[*row, "mg/L"] for row in ROWS]
    rows[0][-1], rows[2][-1] = "crp_unit", "mg/dL"
    with pytest.raises(CohortError, match="row 3, column 'crp_unit': 'crp' has mixed units"):
        read_ward(write_csv(tmp_path / "a.csv", rows), {"ignore": ["id", "crp_unit"]})


def test_a_column_of_units_is_held_against_the_catalogues_unit(tmp_path):
    path = write_csv(
        tmp_path / "a.csv", [[*ROWS[0], "CRP unit"], *([*r, "mg/dL"] for r in ROWS[1:])]
    )

    def crp(**finding):
        catalogue = {"ignore": ["id", "crp unit"], "findings": {"crp": finding}}
        return read_ward(path, catalogue)[0].values[:, 3]

    np.testing.assert_array_equal(crp(unit="mg/dl"), crp())
    np.testing.assert_allclose(crp(unit="mg/L", conversions={"mg/dL": 10}), 10 * crp())
    with pytest.raises(CohortError, match=r"row 2, column 'crp'.*findings\.crp\.conversions"):
        crp(unit="mg/L")


@pytest.mark.parametrize("shown_as, expected", [("0.0%", 7), ('0.00"%"', 0.07), ("0.00", 0.07)])
def test_a_workbooks_percentage_is_read_as_shown(tmp_path, shown_as, expected):
    book = openpyxl.Workbook()
    for row in changed(ROWS, "crp", lambda _: 0.07):
        book.active.append(row)
    for cell in book.active["E"]:
        cell.number_format = shown_as
    book.save(tmp_path / "a.xlsx")
    cohort, _ = read_ward(tmp_path / "a.xlsx", {"findings": {"crp": {"unit": "%"}}})
    assert (cohort.values[:, 3] == expected).all()


@pytest.mark.parametrize(
    "shown_as, bound",
    [('"<"0.0', "<"), (r"\>\=0", ">="), ('"≤ "General', "<="), ('[<1]"<1";0', None)],
)
def test_a_workbooks_bound_is_read_as_shown(tmp_path, shown_as, bound):
    book = openpyxl.Workbook()
    for row in changed(ROWS, "crp", lambda _: 5):
        book.active.append(row)
    book.active["E2"].number_format = shown_as
    book.save(tmp_path / "a.xlsx")
    cohort, _ = read_ward(tmp_path / "a.xlsx", {})
    bounds = [0, 0] if cohort.bounds is None else cohort.bounds[:2, 3].tolist()
    assert (cohort.values[0, 3], bounds) == (5, [BOUND_CODES[bound], 0])


@pytest.mark.parametrize(
    "ill, well, catalogue, labels, positive",
    [
        ("Ill", "Well", {"error_costs": {"ILL": {"well": 5}}}, ("Ill", "Well"), "Ill"),
        ("ILL", "WELL", {"diagnoses": {"well": "W", "ill": "I"}}, ("well", "ill"), "ill"),
        ("1.0", "0.0", {"positive": 1}, ("0", "1"), "1"),
        ("Yes", "No", {"positive": 1}, ("0", "1"), "1"),
        ("True", "False", {"positive": True}, ("False", "True"), "True"),
        ("sévère", "well", {"positive": "severe"}, ("severe", "well"), "severe"),
        ("côte", "côté", {"positive": "côte"}, ("côte", "côté"), "côte"),
        ("007", "7", {"positive": "007"}, ("007", "7"), "007"),
        ("F", "N", {"positive": "F"}, ("F", "N"), "F"),
    ],
)
def test_diagnoses_are_completed(tmp_path, ill, well, catalogue, labels, positive):
    rows = changed(ROWS, "diagnosis", {"ill": ill, "well": well}.get)
    cohort, _ = read_ward(write_csv(tmp_path / "a.csv", rows), catalogue)
    assert (cohort.catalogue.labels, cohort.catalogue.positive) == (labels, positive)
    assert (cohort.labels == labels.index(positive)).tolist() == [r[-1] == "ill" for r in ROWS[1:]]
    assert set(cohort.catalogue.error_costs) <= set(labels)


@pytest.mark.parametrize(
    "catalogue, message",
    [
        ({"positive": "il"}, "'positive' names the diagnosis 'il'.*It has: (ill, well|well, ill)"),
        ({"error_costs": {"ill": {"fine": 2}}}, "'error_costs' names the diagnosis 'fine'"),
        ({"diagnoses": {"dead": "Dead"}}, "'diagnoses' names the diagnosis 'dead'"),
        ({"eligibility": {"finding": "pain", "op": "==", "value": "dul"}}, "Did you mean 'dull'"),
    ],
)
def test_the_catalogue_is_checked_against_the_cohort(tmp_path, catalogue, message):
    with pytest.raises(CatalogueError, match=message):
        read_ward(write_csv(tmp_path / "a.csv", ROWS), catalogue)


@pytest.mark.parametrize("column", ["pain", "diagnosis"])
def test_a_trained_catalogue_is_not_extended(tmp_path, column):
    cohort, _ = read_ward(write_csv(tmp_path / "a.csv", ROWS))
    other = write_csv(tmp_path / "b.csv", with_cell(ROWS, 7, column, "novel"))
    with pytest.raises(CohortError, match=f"row 7, column '{column}'"):
        read_cohort(other, cohort.catalogue, trained=True)
