"""Kernel ridge regression on the tests of one node (Bernardino et al. 2026, section 3.2)."""

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup_training.fitting import Target, TestSet, as_mask
from workup_training.methods.papers.evidence import Logits

_RIDGES = np.array([0.1, 0.3, 1, 3, 10, 30, 100])


class Regressor:
    """Fits one regression, or head, on the patients marked in each row of `heads`.

    Double-Q has two heads. Weights are (heads, 1 + the node's scores, targets), the intercept
    first.
    """

    def __init__(self, evidence: Logits, target: Target, heads: Bools) -> None:
        self.evidence, self._target = evidence, target
        self._heads = heads.astype(float)
        self._sizes = self._heads.sum(axis=1)
        self._grams = np.array([(evidence.scores * head) @ evidence.scores.T for head in heads])
        self._ridges: dict[TestSet, float] = {}

    def finishing(self, node: TestSet) -> Floats:
        """(n,): each patient's reward for diagnosing at the node."""
        mask = as_mask(node, self.evidence.space.tests)
        return self.evidence.finishing_at(mask, self._target)

    def fit(self, node: TestSet, targets: Floats) -> Floats:
        """Fit the node's ridge regression to the (m, n) `targets`, and return the weights."""
        columns = self._columns(node)
        means = self._heads @ targets.T / self._sizes[:, None]
        centred = (targets - means[:, :, None]) * self._heads[:, None]
        grams = self._grams[:, columns[:, None], columns]
        scores = self.evidence.scores[columns]
        if node not in self._ridges:
            self._ridges[node] = self._best_ridge(node, grams[0], scores)
        grams += self._ridges[node] * np.eye(len(columns))
        weights = np.linalg.solve(grams, scores @ centred.transpose(0, 2, 1))
        return np.concatenate([means[:, None], weights], axis=1)

    def predict(self, node: TestSet, weights: Floats) -> Floats:
        """(heads, m, n): each head's prediction of the m targets for the n patients."""
        turned = weights.transpose(0, 2, 1)
        return turned[:, :, 1:] @ self.evidence.scores[self._columns(node)] + turned[:, :, :1]

    def _columns(self, node: TestSet) -> Ints:
        mask = as_mask(node, self.evidence.space.tests)
        return np.flatnonzero(mask[self.evidence.classifier.owner])

    def _best_ridge(self, node: TestSet, gram: Floats, scores: Floats) -> float:
        """Choose the ridge penalty by generalised cross-validation on the reward for stopping.

        All of the node's actions share that penalty.
        """
        head, count, target = self._heads[0], self._sizes[0], self.finishing(node)
        target = (target - head @ target / count) * head
        sizes, turns = np.linalg.eigh(gram)
        along, shrunk = turns.T @ (scores @ target), sizes + _RIDGES[:, None]
        residual = target @ target - (along**2 * (shrunk + _RIDGES[:, None]) / shrunk**2).sum(1)
        freedom = np.maximum(count - 1 - (sizes / shrunk).sum(axis=1), 1e-9)
        return float(_RIDGES[(residual / freedom**2).argmin()])
