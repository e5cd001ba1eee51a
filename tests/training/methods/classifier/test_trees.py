"""The tree member: it is scikit-learn's booster, and it catches what smooth members miss."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from tests.support.cohorts import plain_cohort, task_for
from workup.predictors import Scores
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.classifier.trees import as_trees, mean_of_trees


def evidence(trees, values):
    return trees.evidence(Scores(np.nan_to_num(values), ~np.isnan(values), np.zeros(0, int)))


@pytest.mark.parametrize(("diagnoses", "leaves"), [(2, 16), (2, 5), (4, 9)])
def test_the_stored_arrays_give_the_boosters_own_predictions(diagnoses, leaves):
    rng = np.random.default_rng(0)
    labels = rng.integers(diagnoses, size=900)
    values = (rng.standard_normal((900, 5)) + labels[:, None]).round(1).astype(np.float32)
    values[rng.random(values.shape) < np.where(labels, 0.4, 0.1)[:, None]] = np.nan
    values[-50:, 1:] = np.nan
    boosters = [
        HistGradientBoostingClassifier(max_iter=8, max_leaf_nodes=leaves, max_bins=15).fit(*half)
        for half in ((values[:400], labels[:400]), (values[400:800], labels[400:800]))
    ]
    trees = mean_of_trees([as_trees(booster) for booster in boosters])
    theirs = np.mean([b.decision_function(values).reshape(900, -1) for b in boosters], axis=0)
    ours = evidence(trees, values.astype(float))
    assert np.ptp(ours[:, -theirs.shape[1] :] - theirs, axis=0).max() < 1e-5  # a constant apart
    assert theirs.std() > 0.1
    for rows in (slice(0, 1), slice(-50, None)):
        assert np.allclose(evidence(trees, values[rows].astype(float)), ours[rows])


def test_trees_that_never_split_say_the_same_of_everyone():
    booster = HistGradientBoostingClassifier(max_iter=3).fit(np.ones((30, 2)), np.arange(30) % 2)
    assert np.allclose(evidence(as_trees(booster), np.array([[1, np.nan], [5.0, 2.0]])), 0)


def probabilities(cohort, values):
    classifier = fit_classifier(task_for(cohort, [100])).served
    return classifier.predict(classifier.encode(np.array(values, float)))[:, 1]


def test_a_sharp_cut_off_is_found_in_a_small_cohort():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.uniform(2, 12, 400), rng.standard_normal((400, 3))])
    labels = (values[:, 0] >= 6) ^ (rng.random(400) < 0.03)
    below, above = probabilities(plain_cohort(values, labels), [[5.6, 0, 0, 0], [6.4, 0, 0, 0]])
    assert below < 0.2
    assert above > 0.8
