"""Figures from routine records are those of all patients. The truth is known by simulation."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.routine import clinic, estimates
from benchmarks.routine.estimates import DOCTORS, METHOD, Doctors, records_of
from benchmarks.safety_floor import QUICK, Setting, draw_task
from tests.core.report.test_page import text_of
from workup.errors import CohortError
from workup.protocol import load_protocol
from workup.report import practice_notes, render_report
from workup_training.describe import describe
from workup_training.evaluation import validate_model
from workup_training.floor import Floor, fit_to_floor
from workup_training.floor.floor import _set_aside
from workup_training.floor.proofs import proofs_of
from workup_training.methods import fit_model

SCAN_EVERYONE = """
steps:
  scan:
    order: [scan]
    then:
      - {when: [{finding: scan, op: ">", value: 1.4}], answer: ill}
      - {answer: well}
    if_missing: {refer: true}
"""


@pytest.fixture(scope="module")
def model():
    cohort = clinic.patients(900, np.random.default_rng(0))[0]
    return describe(fit_model(METHOD, clinic.task_for(cohort)), cohort)


@pytest.fixture(scope="module")
def truth(model):
    return estimates.truth_of(model, 40_000)


@pytest.fixture
def without_rivals(monkeypatch):
    monkeypatch.setattr("workup_training.evaluation.evaluator._FEWEST_FOR_RIVALS", 10**9)


@pytest.mark.parametrize(
    "doctors",
    ["Scan those who look ill", "Confirm those who look ill", "Both, and follow up abnormal scans"],
)
def test_the_adjusted_figures_are_near_the_truth_and_their_intervals_hold_it(model, truth, doctors):
    found = np.array([estimates.one_cohort(model, DOCTORS[doctors], 1500, s) for s in range(10)])
    plain, adjusted = np.abs(found[:, :2].mean(axis=0) - truth)
    assert plain[:2].max() > 0.06
    assert (adjusted < [0.035, 0.02, 2.0, 0.025]).all()
    assert (estimates.coverage(found, truth) >= 0.8).all() and not found[:, 4].any()


@pytest.mark.parametrize(
    "doctors", ["Never scan those who look well", "Never confirm those who look well"]
)
def test_a_kind_that_was_never_seen_gives_a_range_and_no_single_figure(
    model, truth, doctors, without_rivals
):
    evaluation = validate_model(model, records_of(DOCTORS[doctors], 1500, seed=0))
    [row], [figures] = evaluation["rows"], evaluation["points"]
    low, high = figures["sensitivity"]["range"]
    assert row["sensitivity"] is None and row["return"] is None
    assert low == figures["sensitivity"]["value"] < truth[0] < high
    assert row["mean_cost"] == pytest.approx(truth[2], abs=4)
    text = text_of(render_report(model, validation=evaluation, patients_per_year=1000))
    assert "only a range" in text and f"{low:.1%} to {high:.1%}" in text
    assert "the model missed" not in text and "Each dot" not in text
    assert "cannot show exactly" in practice_notes(model, evaluation, 1000, 1000)[0]


def test_the_plain_figures_stand_apart_and_the_assumption_is_stated_once(model, without_rivals):
    records = records_of(DOCTORS["Confirm those who look ill"], 1500, seed=0)
    evaluation = validate_model(model, records)
    [row] = evaluation["rows"]
    assert (row["patients"], row["unadjusted"]["patients"]) == (1500, records.confirmed.sum())
    assert row["unadjusted"]["mean_cost"] > row["mean_cost"] + 5
    assert text_of(render_report(model, validation=evaluation)).count("They assume that") == 1


def test_a_protocol_gets_the_test_that_it_asks_for(model, tmp_path, without_rivals):
    (path := tmp_path / "today.yaml").write_text(SCAN_EVERYONE)
    records = records_of(DOCTORS["Scan a sixth at random"], 3000, seed=0)
    evaluation = validate_model(model, records, load_protocol(path, model.catalogue))
    [protocol], [usual] = evaluation["protocol"], evaluation["usual_care"]
    assert protocol["dispositions"]["refer"]["patients"] == 0
    assert protocol["specificity"]["value"] == pytest.approx(0.922, abs=0.03)  # Φ(1.4 / 0.985)
    assert usual["mean_cost"]["value"] == pytest.approx(10 + 100 / 6, abs=2)


def test_a_floor_never_rests_on_the_confirmed_alone(model, truth):
    def bound(records):
        [proof], _ = proofs_of(METHOD, model, records, ["sensitivity"], positive=1)
        return proof["sensitivity"]["lower"]

    doctors = DOCTORS["Confirm those who look ill"]
    cohorts = [records_of(doctors, 2000, seed) for seed in range(8)]
    assert sum(bound(each.take(each.confirmed)) > truth[0] for each in cohorts) >= 6
    assert all(bound(each) < truth[0] for each in cohorts)


def test_a_miss_that_no_record_happens_to_show_is_allowed_for(model):
    """So few of those sent home are confirmed that none of them is ill."""
    cohort = clinic.patients(3000, np.random.default_rng(0))[0]
    sent_home = METHOD.play(model, model.point(), cohort).diagnosis == 0
    checked = np.isin(np.arange(3000), np.flatnonzero(sent_home & (cohort.labels == 0))[:120])
    records = cohort.with_labels(np.where(~sent_home | checked, cohort.labels, -1))
    [proof], adjusted = proofs_of(METHOD, model, records, ["sensitivity"], positive=1)
    assert adjusted and proof["sensitivity"]["lower"] < 0.92


def test_a_floor_is_refused_where_those_sent_home_were_never_confirmed():
    task = draw_task(Setting(Floor(0.9), 1500), seed=0)
    assert fit_to_floor(QUICK, task, Floor(0.9), evaluate=False).floor
    labels = np.where(task.cohort.values[:, 0] > 0.5, task.cohort.labels, -1)
    with pytest.raises(CohortError, match="A floor is for all patients"):
        fit_to_floor(
            QUICK, replace(task, cohort=task.cohort.with_labels(labels)), Floor(0.9), evaluate=False
        )


def test_complete_records_are_not_adjusted(model, without_rivals):
    evaluation = validate_model(
        model, records_of(Doctors(clinic.everyone, clinic.everyone), 300, 0)
    )
    [row] = evaluation["rows"]
    assert "adjustment" not in evaluation and row["unadjusted"]["return"] == row["return"]


def with_doctors(confirm):
    """The doctors see more than the findings: they answer rightly for 97%, and scan the ill."""
    rng = np.random.default_rng(0)
    cohort = clinic.patients(2000, rng)[0]
    answers = cohort.labels ^ (rng.random(2000) < 0.03)
    labels = np.where(confirm(answers, rng.random(2000)), cohort.labels, -1)
    return replace(cohort, labels=labels, usual_answers=answers)


def test_the_doctors_are_not_charged_with_errors_that_were_only_drawn(model, without_rivals):
    evaluation = validate_model(model, with_doctors(lambda answers, lots: lots < 0.4))
    assert evaluation["usual_care"][0]["sensitivity"]["value"] == pytest.approx(0.97, abs=0.02)
    assert evaluation["usual_care"][0]["difference"]["misses"]["low"] > 0


def test_only_those_whom_the_doctors_called_ill_were_confirmed(model, without_rivals):
    evaluation = validate_model(model, with_doctors(lambda answers, lots: answers == 1))
    assert "range" in evaluation["usual_care"][0]["difference"]["misses"]


def test_a_site_or_a_diagnosis_that_was_never_confirmed_gives_a_range(model, without_rivals):
    cohort = clinic.patients(900, np.random.default_rng(1))[0]
    sites = np.where(np.arange(900) < 200, "south", "north")
    by_site = replace(cohort, sites=sites, labels=np.where(sites == "south", -1, cohort.labels))
    only_the_ill = cohort.with_labels(np.where(cohort.labels == 1, 1, -1))
    for records in (by_site, only_the_ill):
        assert validate_model(model, records)["rows"][0]["specificity"] is None


def test_a_small_kind_that_was_never_confirmed_still_counts_against_a_floor():
    """Among the patients who are set aside, too few of them would be left to be noticed."""
    cohort = draw_task(Setting(Floor(0.9), 1500), seed=0).cohort
    youngest = cohort.values[:, 0] < np.sort(cohort.values[:, 0])[16]
    records = cohort.with_labels(np.where(youngest, -1, cohort.labels))
    held_out = _set_aside(records, 1, Floor(0.9))[1]
    assert 0 < (~held_out.confirmed).sum() < 10
    assert (held_out.unseen.never_confirmed == ~held_out.confirmed).all()
