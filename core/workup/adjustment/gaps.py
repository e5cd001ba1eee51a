"""Finds the missing tests and diagnoses in routine records, and imputes (draws) them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workup.adjustment.diagnoses import MissingDiagnoses
from workup.adjustment.regression import most_related, ridge
from workup.adjustment.results import Matching, MissingResult
from workup.adjustment.scores import Scores
from workup.adjustment.selection import FEWEST_RECORDS, never_selected, propensity
from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue, Rules

# A second imputation pass lets a drawn result agree with the rarer tests too. More only add noise.
# For speed, these limit the tests for which a second pass is made, and the donors sampled.
_MOST_FOR_TWO_PASSES, _ENOUGH_DONORS = 40, 5000
_RANDOM_FOLDS, _MOST_GROUPS = 5, 30
# A diagnosis with this many donors takes half of its imputed results from donors of any diagnosis.
_POOLING = 3


@dataclass(frozen=True)
class Draw:
    """One imputation of the table, with its missing tests and diagnoses filled in."""

    labels: Ints
    rows: Ints  # (n, F): the patient from whom each cell is copied

    def cells(self, table: NDArray[Any]) -> NDArray[Any]:
        """Fill the gaps in any (n, F) array, such as the values, from the donors."""
        return np.take_along_axis(table, self.rows, axis=0)


@dataclass(frozen=True)
class Unseen:
    """Masks of the patients whose gaps cannot be imputed from similar patients.

    `never_confirmed` (n,) marks subgroups in which no diagnosis was confirmed. `never_tested` (n,
    T) marks subgroups in which nobody had the test.
    """

    never_confirmed: Bools
    never_tested: Bools

    def take(self, rows: Ints | Bools) -> "Unseen":
        return Unseen(self.never_confirmed[rows], self.never_tested[rows])


@dataclass(frozen=True, eq=False)
class Gaps:
    """The missing tests and diagnoses of a table, and the means to impute them.

    It assumes that the recorded findings explain who was tested and whose diagnosis was confirmed.

    Who was tested may also depend on a confirmed diagnosis. A free test is never drawn: everyone
    is asked it, so a gap in it will recur in service. Nor is a test that nobody had.
    """

    catalogue: Catalogue
    rules: Rules
    values: Floats
    labels: Ints  # -1 if unconfirmed
    # (n, K), from all recorded findings, by a classifier that was not fitted to these patients.
    # Needed only if a diagnosis is unconfirmed.
    probabilities: Floats | None = None
    folds: Ints | None = None
    patients: Ints | None = None
    # (n,) each: whatever else was recorded that bears on the diagnosis, such as the site or the
    # doctors' own answer. Each distinct value is a group.
    context: Sequence[NDArray[Any]] = ()
    unseen: Unseen | None = None  # as found in a larger table that these rows are part of
    # If true, also impute free tests and tests that nobody had. In stored sessions, such results
    # are missing only because nobody entered them.
    every_test: bool = False
    wanted: Bools | None = None  # (n, T): if given, only these tests are imputed

    @cached_property
    def had(self) -> Bools:
        """(n, T): the tests for which each patient has a result."""
        return self.rules.tests_with(~np.isnan(self.values))

    @cached_property
    def lacking(self) -> Bools:
        """(n, T): the missing tests to impute, since a live work-up could obtain them."""
        return self._undone if self.wanted is None else self._undone & self.wanted

    @property
    def exist(self) -> bool:
        return bool(self.lacking.any() or (self.labels < 0).any())

    @property
    def never_confirmed(self) -> Bools:
        """(n,): the patients in subgroups where nobody's diagnosis was confirmed."""
        never = self.labels < 0 if self._diagnoses is None else self._diagnoses.never_confirmed
        return never if self.unseen is None else never | self.unseen.never_confirmed

    def never_tested(self, labels: Ints) -> Bools:
        """(n, T): the patients in subgroups where nobody had the test, given imputed `labels`."""
        never = self.lacking.copy()
        for test, result in self._results.items():
            no_donor = np.bincount(labels[result.had], minlength=labels.max() + 1) == 0
            never[:, test] = result.never | no_donor[labels]
        return (never if self.unseen is None else never | self.unseen.never_tested) & self.lacking

    def draw(
        self, rng: np.random.Generator, *, resample: bool = True, cautious: bool = False
    ) -> Draw:
        """Impute the table once.

        With `resample`, patients are bootstrapped, so that draws reflect the uncertainty of the
        imputation model (Rubin 1987).

        A `cautious` draw is for training. Where a diagnosis has few donors, it mixes in other
        patients' results, so that chance differences among those few count for less.
        """
        count = len(self.labels)
        weights = np.ones(count)
        if resample:
            patients = np.arange(count) if self.patients is None else self.patients
            weights = 1.0 * rng.poisson(1.0, patients.max() + 1)[patients]
        labels = self.diagnoses(rng, weights)
        own = np.broadcast_to(np.arange(count)[:, None], self.values.shape)
        if not self._results:
            return Draw(labels, own)
        folds = rng.integers(_RANDOM_FOLDS, size=count) if self.folds is None else self.folds
        sought = {
            test: _pooled(labels, result.had, rng) if cautious else labels
            for test, result in self._results.items()
        }
        rows, table = own.copy(), self._scores.table.copy()
        usable = self.lacking.sum(axis=0)[self._test_of_score] == 0
        for _ in range(2 if 1 < len(sought) <= _MOST_FOR_TWO_PASSES else 1):
            for test, result in self._results.items():
                lacking, its = self.lacking[:, test], self._test_of_score == test
                involved = np.flatnonzero(lacking | _some_donors(result.had, lacking, rng))
                matching = Matching(sought[test][involved], folds[involved], weights[involved], rng)
                others = table[np.ix_(involved, usable & ~its)]
                copied, scores = result.among(involved).draw(others, matching)
                rows[np.ix_(lacking, result.findings)] = involved[copied]
                table[np.ix_(lacking, its)] = scores
                usable |= its
        return Draw(labels, rows)

    def diagnoses(self, rng: np.random.Generator, weights: Floats) -> Ints:
        """The confirmed diagnoses, and an imputed one for every other patient."""
        return self.labels if self._diagnoses is None else self._diagnoses.draw(weights, rng)

    @cached_property
    def _undone(self) -> Bools:
        undone: Bools = ~self.had & (self.every_test | self.had.any(axis=0) & ~self.rules.free)
        return undone

    @cached_property
    def _scores(self) -> Scores:
        return Scores.of(self.catalogue, self.values)

    @cached_property
    def _test_of_score(self) -> Ints:
        tests: Ints = self.rules.test_of_column[self._scores.finding]
        return tests

    @cached_property
    def _diagnoses(self) -> MissingDiagnoses | None:
        if (self.labels >= 0).all():
            return None
        assert self.probabilities is not None
        sometimes = self.had[:, self.had.any(axis=0) & ~self.had.all(axis=0)]
        findings = np.hstack([self._scores.table, 2 * (sometimes - sometimes.mean(axis=0))])
        context = np.hstack([np.zeros((len(findings), 0)), *map(_indicators, self.context)])
        return MissingDiagnoses.of(findings, context, self.labels, self.probabilities)

    @cached_property
    def _results(self) -> dict[int, MissingResult]:
        """An imputer for each test, the commonest first, since rarer tests usually come later."""
        missing, results = self._undone.sum(axis=0), {}
        for test in np.argsort(missing, kind="stable").tolist():
            if not (self.lacking[:, test].any() and self.had[:, test].any()):
                continue
            earlier, risk = self._known_before(test)
            findings, had = np.flatnonzero(self.rules.test_of_column == test), self.had[:, test]
            chance = propensity(earlier, risk, had)
            its = self._test_of_score == test
            results[test] = MissingResult(
                had=had,
                findings=findings,
                scores=self._scores.table[:, its],
                number=np.where(
                    self._scores.is_number[its],
                    findings.searchsorted(self._scores.finding[its]),
                    -1,
                ),
                known=~np.isnan(self.values[:, findings]),
                propensity=chance,
                never=never_selected(np.column_stack([earlier, risk, chance]), had),
            )
        return results

    def _known_before(self, test: int) -> tuple[Floats, Floats]:
        """The scores of the commoner tests, and an index of how ill they make a patient look."""
        missing = self._undone.sum(axis=0)
        scores = self._scores.table[:, missing[self._test_of_score] < missing[test]]
        confirmed = self.labels >= 0
        if confirmed.sum() < FEWEST_RECORDS or not scores.size:
            return scores, np.zeros(len(scores))
        ill = 1.0 * (self.labels != np.bincount(self.labels[confirmed]).argmax())[confirmed, None]
        inputs = scores[:, most_related(scores[confirmed], ill)]
        centred = inputs[confirmed] - inputs[confirmed].mean(axis=0)
        return scores, inputs @ ridge(centred, ill - ill.mean(), np.ones(len(ill)))[0][:, 0]


def _indicators(groups: NDArray[Any]) -> Floats:
    names, counts = np.unique(groups, return_counts=True)
    members = 1.0 * (groups[:, None] == names[np.argsort(-counts, kind="stable")[:_MOST_GROUPS]])
    centred: Floats = members - members.mean(axis=0)
    return centred


def _some_donors(had: Bools, lacking: Bools, rng: np.random.Generator) -> Bools:
    share = max(_ENOUGH_DONORS, lacking.sum()) / had.sum()
    return had if share >= 1 else had & (rng.random(len(had)) < share)


def _pooled(labels: Ints, had: Bools, rng: np.random.Generator) -> Ints:
    """The diagnosis whose donors each patient uses. With few donors, it may be a random one."""
    donors = np.bincount(labels[had], minlength=labels.max() + 1)[labels]
    strays = ~had & (rng.random(len(labels)) < _POOLING / (_POOLING + donors))
    return np.where(strays, rng.choice(labels[had], len(labels)), labels)
