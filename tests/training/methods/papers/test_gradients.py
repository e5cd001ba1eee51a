"""Each network's backpropagation against central differences."""

import numpy as np
import pytest

from workup_training.fitting import Learner
from workup_training.methods.papers.imitation import imitation_loss
from workup_training.methods.papers.vae import LATENT, VaeLearner


def numerical_slope(loss, array, places):
    slopes, flat = [], array.reshape(-1)
    for place in places:
        kept, ends = flat[place], []
        for step in (1e-6, -1e-6):
            flat[place] = kept + step
            ends.append(loss())
        flat[place] = kept
        slopes.append((ends[0] - ends[1]) / 2e-6)
    return np.array(slopes)


def assert_gradient(loss, learner, rng):
    loss()
    places = rng.permutation(len(learner.parameters))[:150]
    analytic = learner.gradient[places].copy()
    assert np.count_nonzero(analytic) > len(places) / 3
    assert analytic == pytest.approx(numerical_slope(loss, learner.parameters, places), abs=1e-6)


def jittered(learner, rng):
    """A zero bias would put a rectifier exactly on its kink."""
    learner.parameters += 0.1 * rng.standard_normal(len(learner.parameters))
    return learner


def test_the_shared_network():
    rng = np.random.default_rng(0)
    learner = jittered(Learner([4, 7, 5, 3], rng, np.float64), rng)
    inputs, wanted = rng.standard_normal((9, 4)), rng.standard_normal((9, 3))

    def loss():
        error = learner.forward(inputs) - wanted
        learner.backward(error)
        return (error**2).sum() / 2

    assert_gradient(loss, learner, rng)
    at_inputs = learner.backward_to_inputs(learner.forward(inputs) - wanted).ravel()
    assert at_inputs == pytest.approx(numerical_slope(loss, inputs, range(36)), abs=1e-6)
    assert learner.network().forward(inputs) == pytest.approx(learner.forward(inputs))


def test_the_imitation_policy():
    rng = np.random.default_rng(0)
    learner = jittered(Learner([6, 4], rng, np.float64), rng)
    features, action = rng.standard_normal((20, 6)), rng.integers(4, size=20)
    allowed = (rng.random((20, 4)) < 0.6) | (np.arange(4) == action[:, None])
    assert_gradient(lambda: imitation_loss(learner, features, allowed, action), learner, rng)


@pytest.mark.parametrize("part", range(3), ids=["embedding", "encoder", "decoder"])
def test_the_partial_autoencoder(part):
    rng = np.random.default_rng(0)
    vae = VaeLearner(5, 3, rng, np.float64)
    for learner in vae.learners:
        jittered(learner, rng)
    inputs, shown = rng.standard_normal((12, 5)), rng.random((12, 5)) < 0.6
    diagnosis, noise = np.eye(4, 3)[rng.integers(4, size=12)], rng.standard_normal((12, LATENT))
    assert_gradient(lambda: vae.loss(inputs, shown, diagnosis, noise), vae.learners[part], rng)
