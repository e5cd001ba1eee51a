"""Hides results at random, so that members learn to answer from whatever a patient has had."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Rules
from workup.predictors import Discriminant
from workup_training.methods.classifier.layout import Layout

# The shares of masks that have few tests, that favour useful tests, and that include the tests
# which everyone is asked first.
_SMALL, _WEIGHTED, _WITH_ROOT = 0.8, 0.6, 0.9
_RANKED_TESTS = 30


@dataclass(frozen=True)
class Masks:
    """Draws the sets of tests that a policy is likely to meet."""

    weights: Floats  # (T,): how likely a policy is to want each test
    root: Bools  # (T,)

    def draw(self, count: int, rng: np.random.Generator) -> Bools:
        """(count, T): random sets of tests, mostly small, that favour tests with a high weight."""
        tests = np.flatnonzero(~self.root)
        small, weighted, rooted, place = rng.random((4, count, 1))
        # If there are free tests, also draw masks with no paid test, as at the start of a work-up.
        few = (len(tests) + 1 + self.root.any()) ** place - self.root.any()
        sizes = np.where(small < _SMALL, few, place * (len(tests) + 1))
        weights = np.where(weighted < _WEIGHTED, self.weights[tests], 1.0)
        keys = rng.exponential(size=weights.shape) / weights
        masks = np.where(rooted < _WITH_ROOT, True, rng.random((count, len(self.root))) < 0.5)
        masks[:, tests] = keys.argsort(axis=1).argsort(axis=1) < np.floor(sizes)
        return masks


def likely_masks(rules: Rules, layout: Layout, discriminant: Discriminant, prior: Floats) -> Masks:
    """Favours the tests that forward selection with a linear model picks early."""
    owner, cost = layout.test[discriminant.columns], rules.cost
    means = (discriminant.means - (discriminant.means @ prior)[:, None]) * np.sqrt(prior)
    covariance = discriminant.covariance.copy()
    order: list[int] = []
    for _ in range(min(len(cost), _RANKED_TESTS)):
        separation = (means**2).sum(axis=1) / np.maximum(np.diag(covariance), 1e-9)
        merit = np.bincount(owner, separation, len(cost)) / np.sqrt(cost + cost.mean() / 10 + 1e-9)
        merit[rules.root] = np.inf
        merit[order] = -1
        order.append(int(merit.argmax()))
        for column in np.flatnonzero(owner == order[-1]):
            slope = covariance[:, column] / covariance[column, column]
            means = means - np.outer(slope, means[column])
            covariance -= np.outer(slope, covariance[column])
    rank = np.full(len(cost), 2.0 * len(order))
    rank[order] = np.arange(len(order))
    return Masks((rank + 3) ** -1.5, rules.root)
