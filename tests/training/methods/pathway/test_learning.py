"""What the default method must, and must not, learn."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from benchmarks.pathway.context import BLOCK_SIZE, context_cohort
from tests.support.cohorts import clinic_cohort, clinic_model, fit_model, plain_cohort
from workup.decision import play
from workup_training.evaluation.statistics import auc, calibration_error

pytestmark = pytest.mark.slow

PRIOR = np.array([0.6, 0.4])
POSITIVE = np.array([[0.3, 0.25, 0.1, 0.5, 0.03], [0.7, 0.8, 0.75, 0.5, 0.96]])  # [diagnosis, test]
COSTS = np.array([1, 3, 6, 1, 25])
OUTCOMES = np.array(list(product((0, 1), repeat=5)))
JOINT = PRIOR * np.where(OUTCOMES[:, None], POSITIVE, 1 - POSITIVE).prod(axis=2)


def optimal_return(error_price):
    @cache
    def value(results):
        fits = np.all((np.array(results) < 0) | (results == OUTCOMES), axis=1)
        options = [JOINT[fits].sum(axis=0).max()]
        for test in np.flatnonzero(np.array(results) < 0):
            onward = (value((*results[:test], seen, *results[test + 1 :])) for seen in (0, 1))
            options.append(sum(onward) - JOINT[fits].sum() * COSTS[test] / error_price)
        return max(options)

    return value((-1,) * 5)


def test_the_pathway_is_within_a_hundredth_of_the_exact_optimum():
    rng = np.random.default_rng(0)
    labels = (rng.random(3000) < PRIOR[1]).astype(int)
    cohort = plain_cohort(rng.random((3000, 5)) < POSITIVE[labels], labels, COSTS.tolist())
    model = fit_model(cohort, (30, 100, 500))
    for point in model.points:
        episodes = play(model, point, OUTCOMES.astype(float))
        right = JOINT[np.arange(len(OUTCOMES)), episodes.diagnosis].sum()
        achieved = right - JOINT.sum(axis=1) @ episodes.spend / point.error_price
        assert 0 <= optimal_return(point.error_price) - achieved + 1e-12 < 0.01


def only_missingness_predicts(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=1500)
    values = rng.standard_normal((1500, 5))
    values[rng.random(values.shape) < np.where(labels, 0.8, 0.1)[:, None]] = np.nan
    return plain_cohort(values, labels)


def test_nothing_is_learned_from_which_results_are_missing():
    model, fresh = fit_model(only_missingness_predicts(0), (100,)), only_missingness_predicts(1)
    gaps = np.isnan(fresh.values).mean(axis=1)
    assert auc(fresh.labels, np.column_stack([1 - gaps, gaps])) > 0.95
    probabilities = model.classifier.predict(model.classifier.encode(fresh.values))
    assert np.abs(probabilities[:, 1] - 0.5).mean() < 0.04
    gap = probabilities[fresh.labels == 1, 1].mean() - probabilities[fresh.labels == 0, 1].mean()
    assert abs(gap) < 0.01
    episodes = play(model, model.points[0], fresh.values)
    assert np.mean(episodes.diagnosis == fresh.labels) < 0.54
    assert episodes.spend.mean() < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_noise_buys_no_tests(seed):
    rng = np.random.default_rng(seed)
    cohort = plain_cohort(rng.standard_normal((300, 6)), rng.random(300) < 0.45)
    model = fit_model(cohort, (50,), seed=seed)
    assert play(model, model.points[0], rng.standard_normal((500, 6))).spend.mean() < 0.5


def test_a_test_that_says_nothing_alone_is_ordered_first_and_branched_on():
    model = fit_model(context_cohort(5000, seed=0)[0], (50,))
    fresh, block = context_cohort(1000, seed=1)
    episodes = play(model, model.points[0], fresh.values)
    assert (episodes.asked[:, 0] == 0).all()
    later = episodes.asked[:, 1:]
    assert ((later - 1) // BLOCK_SIZE == block[:, None])[later > 0].mean() > 0.85  # by chance, 0.2
    assert np.mean(episodes.diagnosis == fresh.labels) - episodes.spend.mean() / 50 > 0.61


def test_a_higher_error_price_buys_more_tests_and_more_accuracy():
    model, fresh = clinic_model(), clinic_cohort(3000, seed=9)
    cheap, dear = (play(model, point, fresh.values) for point in model.points)
    assert dear.spend.mean() > 1.5 * cheap.spend.mean()
    assert np.mean(dear.diagnosis == fresh.labels) > np.mean(cheap.diagnosis == fresh.labels) + 0.02
    assert calibration_error(fresh.labels, cheap.probabilities) < 0.04


def test_a_costlier_miss_is_made_less_often():
    rng = np.random.default_rng(0)
    labels = (rng.random(1400) < 0.3).astype(int)
    values = rng.standard_normal((1400, 3)) + labels[:, None]
    missed = []
    for costs in ({}, {"1": {"0": 8}}):
        model = fit_model(plain_cohort(values[:400], labels[:400], error_costs=costs), (100,))
        diagnoses = play(model, model.points[0], values[400:]).diagnosis
        missed.append(np.mean(diagnoses[labels[400:] == 1] == 0))
    assert missed[1] < missed[0] / 2


def test_the_limits_on_nodes_and_tests_hold_and_keep_most_of_the_return():
    fresh, whole = clinic_cohort(3000, seed=9), clinic_model()
    small = fit_model(clinic_cohort(), (3000,), max_nodes=4)
    assert len(small.points[0].policy.graph.sets) <= 4 < whole.points[1].summary["nodes_after"]
    assert np.mean(play(small, small.points[0], fresh.values).diagnosis == fresh.labels) > 0.75

    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    values = rng.standard_normal((400, 6)) + 0.7 * labels[:, None]
    capped = fit_model(plain_cohort(values, labels), (1000,), max_tests=2)
    assert (play(capped, capped.points[0], values).asked >= 0).sum(axis=1).max() == 2


def test_a_curve_is_read_whenever_its_recording_began():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=500)
    phase = np.linspace(0, 2 * np.pi, 40) * (3 + 3 * labels[:, None]) + rng.uniform(0, 7, (500, 1))
    values = np.sin(phase) + 0.5 * rng.standard_normal(phase.shape)
    tests = [{"name": "trace", "columns": [f"t{i}" for i in range(40)], "cost": 1}]
    model = fit_model(plain_cohort(values[:200], labels[:200], tests=tests), (100,))
    assert np.mean(play(model, model.points[0], values[200:]).diagnosis == labels[200:]) > 0.95


@pytest.mark.parametrize(
    "values", [np.ones((30, 2)), np.full((30, 1), np.nan), np.arange(30.0)[:, None] * 1e90]
)
def test_degenerate_findings_still_give_a_working_model(values):
    model = fit_model(plain_cohort(values, np.arange(30) % 3 == 0), (100,))
    assert np.allclose(play(model, model.points[0], values).probabilities.sum(axis=1), 1)


def test_the_same_seed_gives_the_same_version():
    cohort = clinic_cohort(80)
    versions = [fit_model(cohort, (300,), seed=seed).version for seed in (0, 0, 1)]
    assert versions[0] == versions[1] != versions[2]


@pytest.mark.parametrize("smooth", [False, True])
def test_one_telling_finding_is_not_lost_in_a_wide_test(smooth):
    rng = np.random.default_rng(0)
    labels, values = rng.integers(2, size=1200), rng.standard_normal((1200, 60))
    if smooth:
        values = 0.3 * values + rng.standard_normal((1200, 60)).cumsum(axis=1) / 3
    values[:, 7] += (1.0 if smooth else 2.5) * labels
    tests = [{"name": "wide", "columns": [f"t{i}" for i in range(60)], "cost": 1}]
    model = fit_model(plain_cohort(values[:300], labels[:300], tests=tests), (100,))
    assert bool(model.classifier.encoder.curves) == smooth
    assert np.mean(play(model, model.points[0], values[300:]).diagnosis == labels[300:]) > 0.8


def test_small_error_costs_at_a_high_price_are_the_same_problem():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    values = rng.standard_normal((1500, 5)) + 1.1 * labels[:, None]
    accuracy = []
    for cost in (1, 0.001):
        costs = {"0": {"1": cost}, "1": {"0": cost}}
        model = fit_model(
            plain_cohort(values[:400], labels[:400], error_costs=costs), (100 / cost,)
        )
        accuracy.append(np.mean(play(model, model.points[0], values).diagnosis == labels))
    assert accuracy[1] > accuracy[0] - 0.015
