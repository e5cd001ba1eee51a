"""Several tables are read as one cohort, each by its own conventions."""

import numpy as np
import pytest

from workup.catalogue import parse_catalogue
from workup.errors import CohortError
from workup_training.tables import read_cohort

CATALOGUE = parse_catalogue(
    {
        "label": "diagnosis",
        "categorical": ["ward"],
        "tests": [
            {"name": "history", "columns": ["ward"], "cost": 0},
            {"name": "blood", "columns": ["marker"], "cost": 5},
            {"name": "scan", "columns": ["size"], "cost": 50},
        ],
    }
)
FIRST = "mrn;ward;marker;diagnosis\n7;north;1,5;ill\n8;north;2,5;Well\n9;North;<1;well\n"
EXPORT = "ward,marker,size,diagnosis,session_id,patient_ref\nsouth,3.5,12,,s1,7\nnorth,,,ill,s2,\n"


def read(folder, *texts, **options):
    paths = [folder / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return read_cohort(paths, CATALOGUE, patient_column="mrn", **options)


def test_a_cohort_and_an_export_become_one(tmp_path):
    cohort = read(tmp_path, FIRST, EXPORT)
    nan = np.nan
    expected = [[0, 1.5, nan], [0, 2.5, nan], [0, 1, nan], [1, 3.5, 12], [0, nan, nan]]
    np.testing.assert_array_equal(cohort.values, expected)
    assert cohort.labels.tolist() == [0, 1, 1, -1, 0]
    assert cohort.patients.tolist() == [0, 1, 2, 0, 3]
    assert np.argwhere(cohort.bounds).tolist() == [[2, 1]]


def test_an_export_may_have_no_diagnosis_at_all(tmp_path):
    assert read(tmp_path, FIRST, EXPORT.replace("ill", "")).labels.tolist() == [0, 1, 1, -1, -1]


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        ((FIRST, EXPORT, FIRST), r"0.csv and .*2.csv hold some of the same patients"),
        ((FIRST, EXPORT, EXPORT.replace("s2", "s3")), r"1.csv and .*2.csv hold some of the same"),
        ((FIRST, FIRST.replace("7", "6")), "lacks the column 'size'"),
        ((FIRST, EXPORT.replace("marker", "markr")), r"1.csv lacks .*'marker'"),
        ((FIRST, EXPORT.replace("3.5", "high")), r"1.csv, row 2, column 'marker'"),
    ],
)
def test_a_mistake_is_refused_with_its_file(tmp_path, texts, words):
    with pytest.raises(CohortError, match=words):
        read(tmp_path, *texts)
