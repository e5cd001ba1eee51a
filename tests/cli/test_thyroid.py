"""The shipped thyroid cohort, and the broad shape of the model that was trained on it."""

from csv import DictReader

import pytest

from tests.support.tables import workup
from workup import load_catalogue, load_model
from workup.bundled_files import bundled
from workup_training.datasets import thyroid_csv

MODEL = bundled("models") / "thyroid"


def test_the_cohort_is_written_with_its_credit(tmp_path):
    result = workup("data", "thyroid", "--out", tmp_path / "thyroid.csv")
    assert result.code == 0 and "CC BY 4.0" in result.err
    rows = list(DictReader((tmp_path / "thyroid.csv").read_text().splitlines()))
    assert len(rows) == 2800 and max(int(row["age"] or 0) for row in rows) == 94


def test_a_mirror_is_refused_for_a_cohort_that_is_not_downloaded():
    result = workup("data", "thyroid", "--url", "http://127.0.0.1/thyroid.zip")
    assert result.code == 2 and "--url" in result.err and not result.out


def test_the_model_has_the_card_of_its_catalogue():
    written = load_catalogue(bundled("models") / "thyroid.catalogue.yaml")
    assert load_model(MODEL).catalogue.card == written.card


def test_tsh_comes_first_and_thyroxine_follows_a_raised_one(tmp_path):
    (tmp_path / "thyroid.csv").write_text(thyroid_csv())
    replayed = DictReader(workup("replay", MODEL, tmp_path / "thyroid.csv").out.splitlines())
    normal, raised = [], []
    for patient, row in zip(DictReader(thyroid_csv().splitlines()), replayed, strict=True):
        tests = row["tests"].split(";")
        if patient["TSH"] and float(patient["TSH"]) < 4:
            normal.append(tests == ["history", "TSH"])
        elif patient["TSH"] and float(patient["TSH"]) > 10:
            raised.append(tests[:3] == ["history", "TSH", "TT4"])
    assert sum(normal) > 0.9 * len(normal) and sum(raised) > 0.8 * len(raised)


def test_the_model_spends_about_half_of_what_the_doctors_did():
    evaluation = load_model(MODEL).evaluation
    [ours], [doctors] = evaluation["points"], evaluation["usual_care"]
    share = ours["mean_cost"]["value"] / doctors["mean_cost"]["value"]
    assert share == pytest.approx(0.5, abs=0.1) and ours["accuracy"]["value"] > 0.97
