import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from workup.arrays import softmax
from workup.intervals import mean, proportion
from workup_training.evaluation import lower_bound
from workup_training.evaluation.statistics import (
    auc,
    auc_estimate,
    calibration_error,
    calibration_slope,
)


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (1, 10), (58, 59), (59, 59), (247, 254)])
def test_intervals_and_bounds_match_scipy(hits, trials):
    wilson = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    found = proportion(np.arange(trials) < hits)
    assert (found["low"], found["high"]) == pytest.approx(wilson, abs=1e-6)
    exact = stats.binomtest(hits, trials, alternative="greater").proportion_ci().low
    assert lower_bound(hits, trials, 0.95) == pytest.approx(exact, abs=1e-9)


def test_copies_of_a_patient_do_not_narrow_an_interval():
    hits = np.random.default_rng(0).random(200) < 0.7
    patients = np.repeat(np.arange(200), 5)
    assert proportion(hits[patients], patients) == pytest.approx(proportion(hits), abs=1e-3)
    assert mean(1.0 * hits[patients], patients) == pytest.approx(mean(1.0 * hits))


@pytest.mark.parametrize("diagnoses", [2, 4])
def test_auc_matches_scikit_learn_with_ties(diagnoses):
    rng = np.random.default_rng(1)
    labels = rng.integers(diagnoses, size=300)
    logits = np.eye(diagnoses)[labels] + rng.integers(3, size=(300, diagnoses))
    probabilities = softmax(logits).round(12)
    expected = np.mean([roc_auc_score(labels == k, probabilities[:, k]) for k in range(diagnoses)])
    assert auc(labels, probabilities) == pytest.approx(expected, abs=1e-6)
    assert auc(0 * labels, probabilities) is None


def test_auc_interval_covers_the_truth_as_often_as_it_says():
    rng, truth, covered = np.random.default_rng(2), stats.norm.cdf(1.5 / np.sqrt(2)), 0
    for _ in range(400):
        labels = (rng.random(150) < 0.3).astype(int)
        scores = rng.standard_normal(150) + 1.5 * labels
        found = auc_estimate(labels, softmax(np.column_stack([0 * scores, scores])))
        covered += found["low"] <= truth <= found["high"]
    assert 367 <= covered <= 393  # 380, give or take three standard deviations


def test_calibration_slope_interval_covers_the_truth_as_often_as_it_says():
    rng, covered = np.random.default_rng(3), 0
    for _ in range(300):
        odds = rng.normal(0, 3, 300)
        held = rng.random(300) < special.expit(0.5 * odds - 0.4)
        found = calibration_slope(special.expit(odds), held)
        covered += found["low"] <= 0.5 <= found["high"]
    assert 273 <= covered <= 296  # 285, give or take three standard deviations


def test_no_calibration_slope_is_given_where_none_exists():
    held = np.arange(100) < 40
    assert calibration_slope(np.where(held, 0.9, 0.2), held) is None
    assert calibration_slope(np.tile([0.4, 0.41], 50), held) is None
    assert calibration_slope(np.linspace(0.1, 0.9, 100), np.arange(100) % 30 == 5) is None


def test_calibration_error_is_the_weighted_gap():
    stated = np.repeat([0.25, 0.85], [4, 12])
    labels = np.array([1, 0, 0, 0] + [1, 0] * 6)
    probabilities = np.column_stack([1 - stated, stated])
    assert calibration_error(labels, probabilities) == pytest.approx(0.75 * 0.35)
