"""Intervals and verdicts hold their rates when the event that matters is rare."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.safety_floor import QUICK
from tests.support.cohorts import plain_cohort, task_for
from workup.intervals import is_above, is_below, mean, with_rare_events
from workup.report.verdict import Verdict, cases_needed, verdict
from workup.wording import tally
from workup_training.evaluation import Outcomes
from workup_training.evaluation.differences import paired_difference
from workup_training.evaluation.figures import _calibration, column_groups
from workup_training.fitting import as_model

PRICE, MISS = 1000, 10


def always_right(patients):
    """Outcomes for a cohort in which half are ill, and a miss costs ten error prices."""
    labels = np.arange(patients) % 2
    cohort = plain_cohort(np.random.default_rng(0).normal(labels, 1)[:, None], labels, positive=1)
    well, ill = cohort.catalogue.labels
    priced = cohort.catalogue.model_copy(update={"error_costs": {ill: {well: MISS}}})
    cohort = replace(cohort, catalogue=priced)
    task = task_for(cohort, [PRICE])
    model = as_model(task, QUICK.fit(task))
    episodes = QUICK.play(model, model.point(), cohort)
    return Outcomes(cohort, PRICE, replace(episodes, diagnosis=labels, spend=0.0 * labels))


def differences(patients, saving, extra_misses, cohorts):
    """Of a model that saves so much a patient, and misses a further share of all patients."""
    today, rng = always_right(patients), np.random.default_rng(1)
    for _ in range(cohorts):
        diagnosis = today.cohort.labels * (rng.random(patients) >= 2 * extra_misses)
        spend = -rng.normal(saving, 40, patients)
        ours = replace(today, episodes=replace(today.episodes, diagnosis=diagnosis, spend=spend))
        yield paired_difference(ours, today, "today")


@pytest.mark.parametrize(
    ("patients", "saving", "misses"), [(200, 20, 0.005), (200, 200, 0.02), (920, 50, 0.005)]
)
def test_a_model_that_is_no_better_seldom_seems_to_lead(patients, saving, misses):
    truth, found = saving / PRICE - MISS * misses, list(differences(patients, saving, misses, 400))
    # 10 of 400 are expected at worst, plus three standard deviations.
    assert sum(is_above(each["return"], truth) for each in found) <= 19
    assert sum(is_below(each["return"], truth) for each in found) <= 19
    assert sum(is_below(each["misses"], misses) for each in found) <= 19


def test_a_model_that_is_worse_through_rare_misses_is_not_called_better():
    catalogue = always_right(200).cohort.catalogue
    found = [verdict(catalogue, d["return"], d["misses"]) for d in differences(200, 20, 0.005, 400)]
    assert found.count(Verdict.MODEL) <= 10


def test_a_lead_that_may_cost_misses_counts_only_if_a_miss_has_a_stated_cost():
    priced = always_right(200).cohort.catalogue
    unpriced = priced.model_copy(update={"error_costs": {}})
    [found] = differences(200, 500, 0.0, 1)
    assert verdict(priced, found["return"], found["misses"]) is Verdict.MODEL
    assert verdict(unpriced, found["return"], found["misses"]) is Verdict.MODEL_MAY_MISS_MORE
    # An evaluation stored by an earlier release has the narrow interval for return.
    narrow = {"value": 0.02, "low": 0.015, "high": 0.025}
    assert verdict(priced, narrow, found["misses"]) is Verdict.MODEL_MAY_MISS_MORE


def test_the_cases_needed_show_non_inferiority_four_times_in_five():
    needed = cases_needed({"model_only": 2, "today_only": 2, "both": 1}, 100, 0.02)
    extra = np.random.default_rng(0).choice([-1.0, 0, 1], (400, needed), p=[0.02, 0.96, 0.02])
    shown = [is_below(with_rare_events(mean(each), 1.0, needed), 0.02) for each in extra]
    assert 0.74 < np.mean(shown) < 0.86
    assert cases_needed({"model_only": 4, "today_only": 1, "both": 0}, 100, 0.02) is None


def test_a_small_count_is_never_shown_as_nothing():
    counts = (0, 0.004, -0.37, 2.0, 9.26, 1234.5)
    assert [*map(tally, counts)] == ["0", "0.004", "−0.4", "2", "9.3", "1,234"]


def test_right_probabilities_in_a_small_group_at_low_risk_seldom_seem_wrong():
    group, rng, wrong = always_right(30), np.random.default_rng(0), 0
    for stated in rng.uniform(0.01, 0.07, (400, 30)):
        cohort = replace(group.cohort, labels=(rng.random(30) < stated).astype(int))
        episodes = replace(group.episodes, probabilities=np.column_stack([1 - stated, stated]))
        gap = _calibration(Outcomes(cohort, PRICE, episodes))["gap"]
        wrong += is_above(gap, 0) or is_below(gap, 0)
    assert wrong <= 20


def test_a_small_groups_interval_for_spend_allows_for_a_dear_test_that_none_of_it_had():
    outcomes, rng = always_right(4000), np.random.default_rng(0)
    spend = 5.0 + 100 * (rng.random(4000) < 0.06)
    groups = {"ward": (np.arange(4000) // 20).astype(str)}
    outcomes = replace(
        outcomes,
        cohort=replace(outcomes.cohort, groups=groups),
        episodes=replace(outcomes.episodes, spend=spend),
    )
    found = [group["mean_cost"] for group in column_groups(outcomes)]
    assert np.mean([each["low"] <= 11 <= each["high"] for each in found]) >= 0.95
