"""The models that the default classifier combines, called its members.

Each gives log likelihoods of the diagnoses from any subset of the encoded findings (scores).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, cast

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows, group_rows, softmax
from workup.predictors.network import Network

# These three affect speed only, and were chosen by hand.
_FEW_PATIENTS = 200  # below this many patients, sorting them by known scores is not worth it
_SHARED_SUBSET = 12  # this many patients with the same known scores share one linear solve
_CACHED_SUBSETS = 1024
# A mixture is overconfident far from its data, so this is added to each diagnosis's probability.
_LEAST_PROBABILITY = 1e-3


@dataclass
class Scores:
    """The D scores of n patients, in the forms that members read."""

    filled: Floats  # (n, D), zero where not known
    known: Bools
    mask_columns: Ints
    common: Ints | None = None

    @cached_property
    def anyone_has(self) -> Bools:
        """(D,): the scores that any patient has. The rest can be skipped, which saves time."""
        return np.asarray(self.known.any(axis=0))

    @cached_property
    def stacked(self) -> tuple[Floats, Rows]:
        """The common scores, then a 0/1 flag for each known finding, then the squared scores.

        Columns that are zero for the whole batch are dropped. Also returns the indices of those
        kept.
        """
        columns = np.arange(self.known.shape[1]) if self.common is None else self.common
        marked, places = self.mask_columns, cast(Rows, slice(None))
        if len(self.known) > 1:
            scored, known = self.anyone_has[columns], self.anyone_has[marked]
            columns, marked = columns[scored], marked[known]
            places = np.flatnonzero(np.concatenate([scored, known, scored]))
        filled = self.filled.take(columns, axis=1)
        marks = self.known.take(marked, axis=1).astype(filled.dtype)
        return np.concatenate([filled, marks, filled * filled], axis=1), places


class Member(Protocol):
    kind: ClassVar[str]

    def evidence(self, scores: Scores) -> Floats:
        """(n, K) log likelihoods of the diagnoses, up to a constant per patient."""


@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis, solved exactly for each subset of known scores."""

    kind: ClassVar[str] = "discriminant"

    columns: Ints  # the scores that it reads
    means: Floats  # (columns, K)
    covariance: Floats

    def evidence(self, scores: Scores) -> Floats:
        filled = scores.filled.take(self.columns, axis=1)
        known = scores.known.take(self.columns, axis=1)
        if len(known) == 1 or (known == known[0]).all():
            return self._same_subset(filled, known[0])
        if len(known) < _FEW_PATIENTS:
            return np.array(list(map(self._same_subset, filled, known)), filled.dtype)
        evidence = np.zeros((len(known), self.means.shape[1]), filled.dtype)
        alone = np.ones(len(known), bool)
        for rows in group_rows(known, at_least=_SHARED_SUBSET):
            evidence[rows] = self._same_subset(filled[rows], known[rows[0]])
            alone[rows] = False
        sizes = known.sum(axis=1) * alone
        for size in np.unique(sizes[sizes > 0]):
            rows = np.flatnonzero(sizes == size)
            evidence[rows] = self._same_size(filled[rows], known[rows])
        return evidence

    def _same_subset(self, filled: Floats, known: Bools) -> Floats:
        key = known.tobytes()
        if (solved := self._solved.get(key)) is None:
            if len(self._solved) >= _CACHED_SUBSETS:
                self._solved.clear()
            weights = np.zeros_like(self.means)
            weights[known] = np.linalg.solve(self.covariance[known][:, known], self.means[known])
            solved = self._solved[key] = weights, (weights * self.means).sum(axis=0) / 2
        evidence: Floats = filled @ solved[0] - solved[1]
        return evidence

    def _same_size(self, filled: Floats, known: Bools) -> Floats:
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
    """A diagonal Gaussian mixture for each diagnosis. Unknown scores are marginalised out."""

    kind: ClassVar[str] = "mixture"

    terms: Floats  # (·, clusters × K): each log density, as a linear function of `Scores.stacked`
    log_shares: Floats  # (clusters, K)

    def evidence(self, scores: Scores) -> Floats:
        clusters, diagnoses = self.log_shares.shape
        stacked, places = scores.stacked
        densities = (self.terms[places].T @ stacked.T).reshape(clusters, diagnoses, -1)
        densities += self.log_shares[:, :, None]
        top = densities.max(axis=0)
        densities -= top
        np.exp(np.maximum(densities, -60, out=densities), out=densities)
        evidence: Floats = np.log(densities.sum(axis=0)) + top
        limited: Floats = np.log(softmax(evidence.T) + _LEAST_PROBABILITY)
        return limited


@dataclass(frozen=True)
class NetworkAverage:
    """The mean logits of a few networks, each trained on random subsets of the tests."""

    kind: ClassVar[str] = "network_average"

    networks: Network  # several networks, stacked along a leading axis

    def evidence(self, scores: Scores) -> Floats:
        (stacked, places), width = scores.stacked, self.networks.weights[0].shape[1]
        # The networks do not read the squares.
        if not isinstance(places, slice):
            places = places[places < width]
            width = len(places)
        logits = self.networks.forward(stacked[:, :width], places)
        mean: Floats = logits.sum(axis=0) / len(logits)
        return mean
