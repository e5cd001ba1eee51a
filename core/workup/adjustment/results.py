"""Draws the result of one test for the patients who did not have it.

Each takes the result of the most similar patient with the same diagnosis, who is called the donor.
Numbers are then moved by as much as the two patients' other findings predict. This is predictive
mean matching, with the bias correction of Abadie and Imbens (2011).
"""

from dataclasses import dataclass

import numpy as np

from workup.adjustment.regression import most_related, ridge
from workup.arrays import Bools, Floats, Ints, one_hot, take_rows

# All chosen by hand.
_OWN_SLOPES = 20  # a diagnosis with this many donors gets its own regression slopes
_TAIL_WEIGHT = 4.0
_DIRECTIONS = 3  # patients are matched on this many principal components of predicted results
_PROPENSITY_WEIGHT, _RANDOM_WEIGHT = 0.5, 0.2  # weights in the match, relative to the components
_BLOCK = 400  # patients matched at once, against a random sample of as many donors


@dataclass(frozen=True)
class Matching:
    """Matches patients who lack a test to donors who had it, in one imputation."""

    labels: Ints
    folds: Ints  # a donor comes from the patient's own fold, which their model has not seen
    weights: Floats  # how often each patient counts in this imputation
    rng: np.random.Generator

    def donors(self, had: Bools, position: Floats) -> Ints:
        """For each patient who lacks the test, in order, the nearest donor by `position`."""
        nearest, group = np.arange(len(had)), self.labels * (self.folds.max() + 1) + self.folds
        for each in np.unique(group[~had]):
            rows = np.flatnonzero(~had & (group == each))
            alike = had & (self.labels == self.labels[rows[0]])
            pool = np.flatnonzero(next(p for p in (had & (group == each), alike, had) if p.any()))
            if self.weights[pool].any():
                pool = pool.repeat(self.weights[pool].astype(int))
            for start in range(0, len(rows), _BLOCK):
                some, offered = rows[start : start + _BLOCK], self.rng.permutation(pool)[:_BLOCK]
                ours, theirs = self._jittered(position[some]), self._jittered(position[offered])
                distances = (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
                nearest[some] = offered[distances.argmin(axis=1)]
        return nearest[~had]

    def _jittered(self, position: Floats) -> Floats:
        """Add a random coordinate, so that identical patients do not all share one donor."""
        noise = self.rng.uniform(-_RANDOM_WEIGHT, _RANDOM_WEIGHT, len(position))
        return np.column_stack([position, noise]).astype(np.float32)


@dataclass(frozen=True)
class MissingResult:
    """Imputes one test that some patients had, and others did not."""

    had: Bools
    findings: Ints  # the columns of this test's findings
    scores: Floats  # (n, its scores)
    number: Ints  # each score's index in `findings`, or -1 if the finding is a category
    known: Bools  # (n, findings)
    propensity: Floats
    never: Bools  # marks patients in a subgroup where nobody had this test

    def among(self, rows: Ints) -> "MissingResult":
        return take_rows(self, rows, shared=("findings", "number"))

    def draw(self, others: Floats, matching: Matching) -> tuple[Ints, Floats]:
        """Impute the test for the patients who lack it.

        Returns the donor row that each finding is copied from, and the imputed scores.
        """
        had, results = self.had, self.scores
        # Match donors on the tails too, since another finding can make extreme results likelier
        # without moving their mean.
        tails = _TAIL_WEIGHT * np.maximum(np.hstack([results, -results]) - 1, 0)
        expected, extremes = (_expected(others, part, had, matching) for part in (results, tails))
        alike = _leading(np.hstack([expected, extremes]))
        position = np.column_stack([alike, _PROPENSITY_WEIGHT * self.propensity])
        donors = matching.donors(had, position)
        rows, drawn = np.tile(donors[:, None], len(self.findings)), results[donors]
        # Shifting a donor's value adds noise, so scale the shift by the regression's R².
        reliable = _explained(results, expected, had, matching)
        moved = drawn + reliable * (expected[~had] - expected[donors])
        for place in np.flatnonzero(self.number >= 0):
            finding = self.number[place]
            known = self.known[:, finding]
            nearest = _nearest_recorded(
                results[:, place], known, matching.labels, moved[:, place], donors
            )
            rows[:, finding] = np.where(known[donors], nearest, donors)
            drawn[:, place] = results[rows[:, finding], place]
        return rows, drawn


def _expected(others: Floats, results: Floats, had: Bools, matching: Matching) -> Floats:
    """Each result's deviation from its diagnosis's mean, as predicted by the other findings."""
    labels, weights = matching.labels, matching.weights * had
    if not (others.size and results.size and weights.any()):
        return np.zeros_like(results)
    members = np.eye(labels.max() + 1)[labels] * weights[:, None]
    members /= np.maximum(members.sum(axis=0), 1)
    results = results - (members.T @ results)[labels]
    inputs = others[:, most_related(others[had], results[had])]
    inputs = inputs - (members.T @ inputs)[labels]
    common = np.flatnonzero(np.bincount(labels[had]) >= _OWN_SLOPES)
    expected = np.zeros_like(results)
    for group in (labels >= 0, *(labels == label for label in common if len(common) > 1)):
        if len(fitted := np.flatnonzero(group & (weights > 0))):
            before = expected[fitted]
            slopes, left_out = ridge(inputs[fitted], results[fitted] - before, weights[fitted])
            expected[group] += inputs[group] @ slopes
            expected[fitted] = before + left_out
    return expected


def _explained(results: Floats, expected: Floats, had: Bools, matching: Matching) -> Floats:
    """For each score, the share of its variance within a diagnosis that `expected` explains."""
    labels = matching.labels[had]
    members = one_hot(labels, labels.max() + 1).astype(float)
    centred = (
        results[had] - (members.T @ results[had] / members.sum(axis=0).clip(1)[:, None])[labels]
    )
    left = ((centred - expected[had]) ** 2).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-9)
    share: Floats = (1 - left).clip(0)
    return share


def _leading(expected: Floats) -> Floats:
    """The principal components of the predicted results, scaled to a total variance of 1."""
    leading = expected @ np.linalg.eigh(expected.T @ expected)[1][:, -_DIRECTIONS:]
    scaled: Floats = leading / (np.sqrt(leading.var(axis=0).sum()) + 1e-9)
    return scaled


def _nearest_recorded(
    scores: Floats, known: Bools, labels: Ints, wanted: Floats, donors: Ints
) -> Ints:
    """The rows whose scores are nearest to `wanted`, so that every drawn value is a real one.

    A value stays within the range seen with the donor's diagnosis, which a cut-off may define.
    """
    rows = np.flatnonzero(known)
    rows = rows[np.argsort(scores[rows], kind="stable")]
    ordered = scores[rows]
    low, high = np.full((2, labels.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, labels[rows], ordered)
    np.maximum.at(high, labels[rows], ordered)
    wanted = np.clip(wanted, low[labels[donors]], high[labels[donors]])
    nearest: Ints = rows[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)]
    return nearest
