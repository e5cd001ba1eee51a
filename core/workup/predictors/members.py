"""The default classifier: calibrated probabilities from any subset of the findings."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints, group_rows, softmax
from workup.predictors.encoder import Encoder
from workup.predictors.network import Network

# A subset that fewer patients share is cheaper to solve row by row, in one batch.
_SHARED = 12
_REMEMBERED_SUBSETS = 1024


@dataclass(frozen=True)
class Discriminant:
    """Normal scores with one covariance for all diagnoses, solved exactly for each subset."""

    kind: ClassVar[str] = "discriminant"

    columns: Ints  # the scores that it reads
    means: Floats  # (columns, K)
    covariance: Floats

    def evidence(self, filled: Floats, known: Bools) -> Floats:
        """(n, K) log likelihoods, up to a constant per patient."""
        filled, known = filled.take(self.columns, axis=1), known.take(self.columns, axis=1)
        if len(known) == 1 or (known == known[0]).all():
            return self._alike(filled, known[0])
        if len(known) < _SHARED:
            return np.array(list(map(self._alike, filled, known)), filled.dtype)
        evidence = np.zeros((len(known), self.means.shape[1]), filled.dtype)
        alone = np.ones(len(known), bool)
        for rows in group_rows(known, at_least=_SHARED):
            evidence[rows] = self._alike(filled[rows], known[rows[0]])
            alone[rows] = False
        sizes = known.sum(axis=1) * alone
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            evidence[rows] = self._each(filled[rows], known[rows])
        return evidence

    def _alike(self, filled: Floats, known: Bools) -> Floats:
        key = known.tobytes()
        if (solved := self._solved.get(key)) is None:
            if len(self._solved) >= _REMEMBERED_SUBSETS:
                self._solved.clear()
            weights = np.zeros_like(self.means)
            weights[known] = np.linalg.solve(self.covariance[known][:, known], self.means[known])
            solved = self._solved[key] = weights, (weights * self.means).sum(axis=0) / 2
        evidence: Floats = filled @ solved[0] - solved[1]
        return evidence

    def _each(self, filled: Floats, known: Bools) -> Floats:
        columns = np.nonzero(known)[1].reshape(len(known), -1)
        means = self.means[columns]
        weights = np.linalg.solve(self.covariance[columns[:, :, None], columns[:, None]], means)
        values = filled[known].reshape(len(known), -1, 1)
        evidence: Floats = np.einsum("ndk,ndk->nk", weights, values - means / 2)
        return evidence

    @cached_property
    def _solved(self) -> dict[bytes, tuple[Floats, Floats]]:
        return {}


@dataclass(frozen=True)
class Mixture:
    """Each diagnosis as a few clusters of independent normal scores. Unknown ones drop out."""

    kind: ClassVar[str] = "mixture"

    # (3D, clusters × K): the log density's terms in each score, its being known, and its square.
    terms: Floats
    log_shares: Floats  # (clusters, K)

    def evidence(self, inputs: Floats) -> Floats:
        """(n, K) log likelihoods from the scores, which are known, and their squares."""
        clusters, diagnoses = self.log_shares.shape
        densities = (self.terms.T @ inputs.T).reshape(clusters, diagnoses, -1)
        densities += self.log_shares[:, :, None]
        top = densities.max(axis=0)
        densities -= top
        np.exp(np.maximum(densities, -60, out=densities), out=densities)
        evidence: Floats = np.log(densities.sum(axis=0)) + top
        # A cluster model is too sure of itself far from its data, so its say is limited.
        limited: Floats = np.log(softmax(evidence.T) + 1e-3)
        return limited


@dataclass(frozen=True)
class Blend:
    """Weighs three members' evidence. The weights vary with the number of known scores."""

    kind: ClassVar[str] = "blend"

    encoder: Encoder
    log_prior: Floats
    discriminant: Discriminant
    mixture: Mixture
    networks: Network
    mask_columns: Ints  # one score of each finding, which tells the networks that it is known
    weights: Floats  # (D + 1, 3): by the number of known scores

    def encode(self, values: Floats) -> Floats:
        return self.encoder.encode(values)

    def predict(self, scores: Floats) -> Floats:
        known = scores == scores
        filled = np.where(known, scores, 0)
        return self.combine(self.members(filled, known), known.sum(axis=1))

    def members(self, filled: Floats, known: Bools) -> tuple[Floats, Floats, Floats]:
        """Each member's (n, K) evidence, without the prior."""
        width = filled.shape[1] + len(self.mask_columns)
        marks = known.take(self.mask_columns, axis=1).astype(filled.dtype)
        inputs = np.concatenate([filled, marks, filled * filled], axis=1)
        heard = self.networks.forward(inputs[:, :width])
        return (
            self.discriminant.evidence(filled, known),
            self.mixture.evidence(inputs),
            heard.sum(axis=0) / len(heard),
        )

    def combine(self, members: tuple[Floats, ...], counts: Ints) -> Floats:
        weights = self.weights[counts]
        logits = self.log_prior + weights[:, :1] * members[0]
        logits += weights[:, 1:2] * members[1]
        logits += weights[:, 2:] * members[2]
        return softmax(logits)
