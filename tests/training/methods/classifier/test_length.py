"""The networks train for as long as it helps on held-out patients."""

import numpy as np

from tests.support.cohorts import plain_cohort
from workup_training.fitting import Learner
from workup_training.methods.classifier.fit import _examples
from workup_training.methods.classifier.length import training_length


def chosen(values, labels):
    cohort = plain_cohort(values, labels)
    examples = _examples(cohort, cohort, np.random.default_rng(0))
    return training_length(examples, np.arange(len(labels)) % 2 == 0, seed=0)


def test_a_noisy_diagnosis_gets_the_shortest_training():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1600, 16))
    assert chosen(values, values[:, 0] + 1.5 * rng.standard_normal(1600) > 0) == 0.1


def test_an_intricate_diagnosis_without_noise_gets_every_step():
    values = np.random.default_rng(0).standard_normal((1600, 3))
    assert chosen(values, values.prod(axis=1) > 0) == 1


def test_strong_decay_leaves_no_subnormal_weights():
    learner = Learner([3, 4, 2], np.random.default_rng(0))
    for _ in range(900):
        learner.step(0.01, decay=10)
    assert not learner.parameters.any()
