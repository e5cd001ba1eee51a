"""Drawing missing results and diagnoses, and finding those for whom nothing can be drawn."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort
from workup.adjustment import adjusted
from workup.intervals import rate
from workup_training.fitting import completed, gaps_of


def two_tests(patients=3000, seed=0):
    """The second result follows both the first and the illness."""
    rng = np.random.default_rng(seed)
    ill, first = rng.random(patients) < 0.3, rng.standard_normal(patients)
    second = first + 2 * ill + 0.5 * rng.standard_normal(patients)
    return plain_cohort(np.column_stack([first, second]), ill), rng


def hiding(cohort, rows, column=1):
    values = cohort.values.copy()
    values[rows, column] = np.nan
    return replace(cohort, values=values)


def test_drawn_results_are_like_those_that_were_hidden():
    cohort, rng = two_tests()
    hidden = rng.random(len(cohort)) > np.where(cohort.values[:, 0] > 0.5, 0.6, 0.1)
    records = hiding(cohort, hidden)
    drawn = completed(records, gaps_of(records).draw(rng, resample=False)).values
    assert (drawn[~hidden] == cohort.values[~hidden]).all()
    assert np.isin(drawn[hidden, 1], cohort.values[~hidden, 1]).all()
    noise = (drawn[:, 1] - drawn[:, 0] - 2 * cohort.labels)[hidden]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.08)


def test_a_category_is_drawn_from_the_patients_own_fold():
    rng = np.random.default_rng(0)
    folds = np.arange(600) % 3
    levels = {"t1": {"choices": {"a": "a", "b": "b", "c": "c"}}}
    values = np.column_stack([rng.standard_normal(600), folds])
    records = hiding(plain_cohort(values, rng.random(600) < 0.5, findings=levels), slice(200, None))
    assert (gaps_of(records, folds).draw(rng).cells(records.values)[:, 1] == folds).all()


def test_a_free_test_and_one_that_nobody_had_are_not_drawn():
    values = np.random.default_rng(0).standard_normal((200, 3))
    values[:50, 0] = values[:, 2] = np.nan
    assert not gaps_of(plain_cohort(values, values[:, 1] > 0, costs=[0, 1, 1])).exist


def test_a_kind_of_patient_who_was_never_tested_is_found():
    cohort, rng = two_tests()
    low = cohort.values[:, 0] < -0.5
    records = hiding(cohort, low | (rng.random(len(cohort)) < 0.7))
    never = gaps_of(records).never_tested(cohort.labels)[:, 1]
    assert never[low].all() and never[~low].mean() < 0.01


def test_testing_that_only_fades_away_leaves_nobody_out():
    for seed in range(20):
        cohort, rng = two_tests(seed=seed)
        chance = 1 / (1 + np.exp(1.5 - 1.5 * cohort.values[:, 0]))
        records = hiding(cohort, rng.random(len(cohort)) > chance)
        assert not gaps_of(records).never_tested(cohort.labels).any()


def test_a_miscalibrated_classifier_does_not_bias_the_drawn_diagnoses():
    cohort, rng = two_tests(6000)
    evidence = cohort.values[:, 1] - cohort.values[:, 0]
    confirmed = rng.random(len(cohort)) < np.where(evidence > 1, 0.8, 0.1)
    alarmed = 1 / (1 + np.exp(-evidence))
    records = cohort.with_labels(np.where(confirmed, cohort.labels, -1))
    gaps = gaps_of(records, probabilities=np.column_stack([1 - alarmed, alarmed]))
    found = adjusted(gaps, lambda worlds: [rate(world.draw.labels == 1) for world in worlds])
    assert cohort.labels[confirmed].mean() > 0.7
    assert found["value"] == pytest.approx(cohort.labels.mean(), abs=0.01)


def test_the_interval_widens_with_the_share_that_is_drawn():
    cohort, rng = two_tests(1500)
    lots, widths = rng.random(len(cohort)), []
    for share in (0.0, 0.5, 0.95):
        records = hiding(cohort, lots < share)

        def high(worlds, records=records):
            drawn = worlds[0].draw.cells(records.values)
            return [rate(drawn[:, 1] - drawn[:, 0] - 2 * cohort.labels > 0)] * len(worlds)

        found = adjusted(gaps_of(records), high)
        widths.append(found["high"] - found["low"])
        assert found["low"] < 0.5 < found["high"]
    assert widths == sorted(widths) and widths[2] > 2.5 * widths[0]


def test_figures_may_be_keyed_by_any_name():
    cohort, rng = two_tests(300)
    gaps = gaps_of(hiding(cohort, rng.random(300) < 0.5))
    figures = {
        "usage": {"range": rate(cohort.labels == 1)},
        "counts": {"value": 1, "low": 2, "high": 3},
    }
    assert adjusted(gaps, lambda worlds: [figures] * len(worlds)) == figures
