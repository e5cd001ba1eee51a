"""The estimators of Bernardino et al. 2026 (section 3.2): one RBF kernel for each test."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints, softmax

_WIDEST = 5.0  # outliers are clipped to so many standard deviations; chosen by hand


@dataclass(frozen=True)
class Modes:
    """One test's findings as a short vector: standardised, one-hot, then projected on `axes`."""

    kind: ClassVar[str] = "modes"

    source: Ints  # the finding that each input reads
    level: Ints  # the category that it stands for, or -1 for a number
    centre: Floats
    spread: Floats
    axes: Floats  # (inputs, modes)

    def encode(self, values: Floats) -> Floats:
        """The test's modes. A gap takes the average, and a test with nothing known is NaN."""
        read = values[:, self.source]
        unknown = np.isnan(read)
        inputs = np.where(self.level < 0, read, read == self.level) - self.centre
        limit = _WIDEST * self.spread
        modes: Floats = np.where(unknown, 0, inputs.clip(-limit, limit) / self.spread) @ self.axes
        modes[unknown.all(axis=1)] = np.nan
        return modes


@dataclass(frozen=True)
class Kernel:
    """Nyström features of one test. They average zero, so an unknown test adds nothing."""

    kind: ClassVar[str] = "kernel"

    modes: Modes
    landmarks: Floats  # (L, modes): each is the mean of several patients
    gamma: float
    whitening: Floats  # (L, features)
    centre: Floats

    def encode(self, values: Floats) -> Floats:
        near = similarity(self.modes.encode(values), self.landmarks, self.gamma)
        return near @ self.whitening - self.centre


def similarity(points: Floats, landmarks: Floats, gamma: float) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] + (landmarks**2).sum(axis=1)
    near: Floats = np.exp(-gamma * (squares - 2 * points @ landmarks.T))
    return near


@dataclass(frozen=True)
class KernelClassifier:
    """Kernel logistic regression, with one set of weights for every subset of the tests."""

    kind: ClassVar[str] = "kernel_logistic"

    kernels: tuple[Kernel, ...]
    weights: Floats  # (D, K)
    bias: Floats

    @cached_property
    def owner(self) -> Ints:
        """(D,): the test that each score comes from."""
        return np.repeat(np.arange(len(self.kernels)), [len(k.centre) for k in self.kernels])

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        scores = np.full((len(values), len(self.owner)), np.nan)
        for test, kernel in enumerate(self.kernels):
            if not np.isnan(values[:, kernel.modes.source]).all():
                scores[:, self.owner == test] = kernel.encode(values)
        return scores

    def predict(self, scores: Floats) -> Floats:
        return softmax(averaged(scores) @ self.weights + self.bias)


def averaged(scores: Floats) -> Floats:
    """Centred scores, with the population's average in place of what is not known."""
    return np.where(np.isnan(scores), 0.0, scores)


def encode_modes(tests: tuple[Modes, ...], values: Floats) -> Floats:
    return np.hstack([modes.encode(values) for modes in tests])
