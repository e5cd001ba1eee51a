"""`eddi`: order the test that is expected to say most about the diagnosis (Ma et al. 2019)."""

from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.stats import norm, qmc
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, Ints
from workup.model import Model, OperatingPoint
from workup.predictors import Choice, Options, Unexplained
from workup.predictors.papers import Modes, encode_modes
from workup_training.fitting import Cohort, Fitted, Target, Task, patient_returns, play_blind
from workup_training.methods.papers.evidence import validation_rows
from workup_training.methods.papers.kernels import fit_modes
from workup_training.methods.papers.vae import LATENT, VARIANCE, PartialVae, fit_vae

_DRAWS = 64
_TINY = 1e-12
_PATIENTS_AT_ONCE = 32
_VALIDATED = 400
# Candidate rates: the nats of information that a test must give per error price of its cost. The
# strictest comes first.
_RATES = (32.0, 16.0, 8.0, 4.0, 2.0, 1.0, 0.5)


@dataclass(frozen=True)
class VaeClassifier:
    """The draws are made once, so a patient gets the same answer alone or in a batch."""

    kind: ClassVar[str] = "partial_vae"

    modes: tuple[Modes, ...]
    owner: Ints  # the test that each score comes from
    vae: PartialVae
    code_noise: Floats  # (draws, latent)
    input_noise: Floats  # (draws, D)
    # A cache, since the same states recur for every rate and error price.
    _remembered: dict[bytes, Floats] = field(default_factory=dict)

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        return encode_modes(self.modes, values)

    def predict(self, scores: Floats) -> Floats:
        guesses: Floats = self.vae.decode_draws(scores, self.code_noise)[1].mean(axis=1)
        return guesses

    def information(self, scores: Floats) -> Floats:
        """(n, T): the nats that each test is expected to bring about the diagnosis."""
        keys = [row.tobytes() for row in np.nan_to_num(scores, nan=np.inf)]
        fresh = list({key: n for n, key in enumerate(keys) if key not in self._remembered}.values())
        for start in range(0, len(fresh), _PATIENTS_AT_ONCE):
            rows = fresh[start : start + _PATIENTS_AT_ONCE]
            found = self._information(scores[rows])
            self._remembered.update(zip((keys[row] for row in rows), found, strict=True))
        return np.array([self._remembered[key] for key in keys])

    def _information(self, scores: Floats) -> Floats:
        """The mean divergence of the diagnosis's probabilities after a result from those before.

        Each drawn latent code yields one result, and the other codes are weighed by how well they
        explain it. Ma et al. approximate this through the encoder, which suits a continuous
        target; for a few diagnoses the direct sum is both cheaper and far less noisy.
        """
        means, guesses = self.vae.decode_draws(scores, self.code_noise)
        means = (means / VARIANCE**0.5).astype(np.float32)
        drawn, guesses = means + self.input_noise.astype(np.float32), guesses.astype(np.float32)
        others = 1 - np.eye(_DRAWS, dtype=np.float32)
        before = others @ guesses / (_DRAWS - 1) + _TINY
        information = np.zeros((len(scores), len(self.modes)))
        for test in range(len(self.modes)):
            expected, result = means[..., self.owner == test], drawn[..., self.owner == test]
            fit = _log_likelihoods(result, expected)
            after = (np.exp(fit) * others) @ guesses + _TINY * before
            after /= after.sum(axis=2, keepdims=True)
            information[:, test] = (after * np.log(after / before)).sum(axis=2).mean(axis=1)
        return information


def _log_likelihoods(results: Floats, means: Floats) -> Floats:
    """[patient, result, code], up to a constant, for inputs of unit variance."""
    gaps = (results[:, :, None, d] - means[:, None, :, d] for d in range(means.shape[2]))
    fit: Floats = np.maximum(-0.5 * sum(gap * gap for gap in gaps), -30)
    return fit


@dataclass(frozen=True)
class InformationPolicy(Unexplained):
    kind: ClassVar[str] = "information"

    classifier: VaeClassifier
    rate: float

    def choose(self, options: Options) -> Choice:
        worth = self.classifier.information(options.scores) - self.rate * options.prices
        return Choice(worth, np.full(len(worth), -1))


def fit_classifier(cohort: Cohort, seed: int) -> VaeClassifier:
    rng, modes = np.random.default_rng(seed), fit_modes(cohort)
    owner = np.repeat(np.arange(len(modes)), [part.axes.shape[1] for part in modes])
    diagnosis = np.eye(len(cohort.catalogue.labels))[cohort.labels]
    with threadpool_limits(1):
        vae = fit_vae(encode_modes(modes, cohort.values), owner, diagnosis, rng)
    # Evenly spread draws estimate a mean better than independent ones.
    draws = qmc.Sobol(LATENT + len(owner), seed=rng).random(_DRAWS)
    normal = norm.ppf(draws.clip(1e-3, 1 - 1e-3))
    return VaeClassifier(modes, owner, vae, normal[:, :LATENT], normal[:, LATENT:])


def fit_eddi(task: Task) -> Fitted:
    """Choose the rate on validation patients whom the autoencoder has not seen, then refit."""
    held = validation_rows(task)
    task.progress("Fitting the partial autoencoder")
    trial = fit_classifier(task.cohort.take(~held), task.seed)
    rows = np.random.default_rng(task.seed).permutation(np.flatnonzero(held))[:_VALIDATED]
    validation = task.cohort.take(rows)
    rates = [_best_rate(trial, validation, target, task.max_tests) for target in task.targets]
    classifier = fit_classifier(task.cohort, task.seed)
    return Fitted(classifier, tuple(map(partial(_point, classifier), task.targets, rates)))


def _point(classifier: VaeClassifier, target: Target, rate: float) -> OperatingPoint:
    policy = InformationPolicy(classifier, rate)
    return OperatingPoint(target.error_price, target.losses, policy, {"rate": rate})


def _best_rate(
    classifier: VaeClassifier, validation: Cohort, target: Target, max_tests: int | None
) -> float:
    model = Model(validation.catalogue, classifier, (), target.error_price, max_tests)

    def cost(rate: float) -> float:
        episodes = play_blind(model, _point(classifier, target, rate), validation)
        return -float(
            patient_returns(validation, episodes, target.error_price, target.losses).mean()
        )

    return min(_RATES, key=cost)
