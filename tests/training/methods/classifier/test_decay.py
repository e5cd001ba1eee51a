"""The networks' weight decay follows how much the findings leave to chance."""

import numpy as np

from tests.support.cohorts import plain_cohort
from workup_training.fitting import Learner
from workup_training.methods.classifier.decay import decay_factor
from workup_training.methods.classifier.fit import _examples


def chosen(values, labels):
    examples = _examples(plain_cohort(values, labels), np.random.default_rng(0))
    return decay_factor(examples, np.arange(len(labels)) % 2 == 0, seed=0)


def test_a_noisy_diagnosis_gets_a_stronger_decay():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((1600, 16))
    assert chosen(values, values[:, 0] + 1.5 * rng.standard_normal(1600) > 0) > 1


def test_an_intricate_diagnosis_without_noise_keeps_the_usual_decay():
    values = np.random.default_rng(0).standard_normal((1600, 3))
    assert chosen(values, values.prod(axis=1) > 0) == 1


def test_strong_decay_leaves_no_subnormal_weights():
    learner = Learner([3, 4, 2], np.random.default_rng(0))
    for _ in range(900):
        learner.step(0.01, decay=10)
    assert not learner.parameters.any()
