"""What ruins a study is warned of, and a sound table is left in peace."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.support.tables import changed, read_ward, ward_rows, with_cell, write_csv
from workup import CohortError, SettingsError
from workup_training.fitting import assign_folds
from workup_training.tables import read_patients

ROWS = ward_rows(300)


def filled(column, cell):
    """`cell(number, ill, old text)` gives each new text."""
    places = iter(enumerate(ROWS[1:]))

    def change(old):
        number, row = next(places)
        return str(cell(number, row[-1] == "ill", old))

    return changed(ROWS, column, change)


WARNED = {
    "'age' looks like an identifier": filled(
        "age", lambda n, ill, old: 4_000_000 + n * 7919 % 9973
    ),
    "'pain' looks like an identifier": filled("pain", lambda n, ill, old: f"case {n}")[:100],
    "'smoker' gives away the diagnosis": filled("smoker", lambda n, ill, old: int(ill != (n < 2))),
    "'crp' gives away the diagnosis": filled("crp", lambda n, ill, old: 10 + ill + n / 999),
    "'pain' gives away the diagnosis": filled("pain", lambda n, ill, old: "abcd"[n % 2 * 2 + ill]),
    "'flu' is very rare (1 of 300": with_cell(ROWS, 9, "diagnosis", "flu"),
    "'age' is often 999": filled("age", lambda n, ill, old: old if n % 20 else 999),
    "'hämoglobin' is often 0": filled("hämoglobin", lambda n, ill, old: old if n % 20 else 0),
    "'hämoglobin' has a value far beyond": with_cell(ROWS, 9, "hämoglobin", "1400"),
    "'Unclear' is learnt as a diagnosis": filled(
        "diagnosis", lambda n, ill, old: old if n % 9 else "Unclear"
    ),
    "100 rows repeat every finding": changed(ROWS + ROWS[1:101], "id", lambda _: ""),
    "row 8, column 'pain': this rare value": with_cell(ROWS, 8, "pain", "<b>dull</b>"),
    "mixed units": filled("hämoglobin", lambda n, ill, old: float(old) * (1 if n % 3 else 10)),
    "'crp' is empty for every patient": filled("crp", lambda n, ill, old: ""),
    "row 9, column 'pain': this rare value": with_cell(ROWS, 9, "pain", "dull."),
    "give it as --patient-column": with_cell(ROWS, 9, "id", "P000"),
    "scored at their limit in 'crp'": with_cell(ROWS, 9, "crp", "<5"),
}


@pytest.mark.parametrize("warning", WARNED)
def test_is_warned_of(tmp_path, warning):
    assert warning in read_ward(write_csv(tmp_path / "a.csv", WARNED[warning]))[1]


@pytest.mark.parametrize("seed", range(8))
def test_a_sound_table_gets_no_warning(tmp_path, seed):
    assert read_ward(write_csv(tmp_path / "a.csv", ward_rows(50 + 80 * seed, seed)))[1] == ""


def test_patients_who_are_alike_by_chance_are_not_copies(tmp_path):
    rows = ROWS
    for column, step in (("age", 30), ("crp", 15), ("hämoglobin", 7)):
        rows = changed(rows, column, lambda cell, step=step: float(cell or 0) // step)
    assert "repeat" not in read_ward(write_csv(tmp_path / "a.csv", rows))[1]


@pytest.mark.parametrize("option", ["patient_column", "site_column"])
def test_the_label_cannot_group_the_folds(tmp_path, option):
    with pytest.raises(SettingsError, match="which holds the diagnosis"):
        read_ward(write_csv(tmp_path / "a.csv", ROWS), **{option: "Diagnosis"})


def test_an_unconfirmed_patient_is_kept_and_a_row_with_no_findings_is_not(tmp_path):
    rows = [*with_cell(ROWS, 9, "diagnosis", "NA"), ["Checked in May", *[""] * (len(ROWS[0]) - 1)]]
    cohort, warnings = read_ward(write_csv(tmp_path / "a.csv", rows))
    assert (len(cohort), cohort.confirmed.sum()) == (300, 299) and "row 302" in warnings


def test_one_patients_rows_share_a_fold_however_they_are_spelt(tmp_path):
    rows = filled("id", lambda n, ill, old: f"{'pP'[n // 100 % 2]}{n % 100}")
    cohort, _ = read_ward(write_csv(tmp_path / "a.csv", rows), {"ignore": []}, patient_column="ID")
    folds = assign_folds(cohort, 5, 0).reshape(3, 100)
    assert (folds == folds[0]).all() and len(np.unique(folds)) == 5


def test_sites_are_named_once(tmp_path):
    rows = filled("id", lambda n, ill, old: ["North", "North", " north", "South", ""][n % 5])
    cohort, _ = read_ward(write_csv(tmp_path / "a.csv", rows), site_column="id")
    assert cohort.sites[:5].tolist() == ["North", "North", "North", "South", "(no site)"]


def test_results_scattered_over_rows_are_refused(tmp_path):
    rows = [ROWS[0]] + [
        [cell if place in (0, kept, 6) else "" for place, cell in enumerate(row)]
        for row in ROWS[1:]
        for kept in (1, 2, 3, 5)
    ]
    with pytest.raises(CohortError, match=r"column 'id'.*one row per result"):
        read_ward(write_csv(tmp_path / "a.csv", rows), patient_column="id")


def test_a_wrong_patient_column_is_refused(tmp_path):
    path = write_csv(tmp_path / "a.csv", ROWS)
    with pytest.raises(SettingsError, match="learns from"):
        read_ward(path, patient_column="age")
    with pytest.raises(CohortError, match="no column 'mrn', which --patient-column names"):
        read_ward(path, patient_column="mrn")


@pytest.mark.parametrize(
    ("cell", "unknown"),
    [
        *((cell, True) for cell in ("pending", "Not done", "haemolysed", "-99", ".a", "?")),
        *((cell, False) for cell in ("", "NA", "-", "not applicable")),
    ],
)
def test_a_failed_measurement_is_no_blank(tmp_path, cell, unknown):
    declared = {"findings": {"crp": {"blank_is_result": True, "missing": ["haemolysed", -99]}}}
    rows = changed(ward_rows(), "crp", lambda text: text or cell)
    # In row 6 the whole test was not done, which is no evidence however it is written.
    path = write_csv(tmp_path / "ward.csv", with_cell(rows, 6, "hämoglobin", ""))
    cohort, warnings = read_ward(path, declared)
    assert cohort.blanks.sum() == (0 if unknown else 6) and "blank" not in warnings
    for read in (cohort, read_patients(path, cohort.catalogue)):
        assert read.unreported.sum() == 6 if unknown else read.unreported is None


def test_a_missing_code_of_spss_is_no_blank(tmp_path):
    header, *rows = ward_rows()
    frame = pd.DataFrame(rows, columns=header).assign(crp=[999, 998, None, *range(57)])
    codes = {"missing_ranges": {"crp": [998, 999]}}
    labels = {"variable_value_labels": {"crp": {998: "Not applicable"}}}
    pyreadstat.write_sav(frame, tmp_path / "ward.sav", **codes, **labels)
    cohort, _ = read_ward(tmp_path / "ward.sav", {"findings": {"crp": {"blank_is_result": True}}})
    assert cohort.blanks[:3, 3].tolist() == [False, True, True]
