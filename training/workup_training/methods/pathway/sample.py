"""A sample of training patients, with their probabilities and rules after any set of tests."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue, Referral, Rules, referral_for
from workup_training.fitting import (
    Stop,
    Target,
    Task,
    TestSet,
    as_mask,
    as_set,
    known_after,
    stop_after,
)
from workup_training.methods.classifier import CrossFit

_CACHED_NUMBERS = 60_000_000  # 240 MB of probabilities
_FEW = 1000  # a sample of at most this many patients is always scored whole
_TRUTH_SHARE = 0.3  # the weight of the true label in `blended_truth`


@dataclass(frozen=True)
class Sample:
    """A subset of the cohort. It does not depend on the error price, so all prices share it."""

    fit: CrossFit
    catalogue: Catalogue
    rules: Rules
    rows: Ints
    labels: Ints
    values: Floats
    bounds: Ints | None
    unreported: Bools | None
    max_tests: int | None
    waiting: Floats  # (T,): the price of each test's wait, if it is ordered alone
    _probabilities: dict[TestSet, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, fit: CrossFit, rows: Ints) -> "Sample":
        part, rules = fit.cohort_for(task).take(rows), task.cohort.rules
        patients = rows, part.labels, part.values, part.bounds, part.unreported
        return cls(fit, part.catalogue, rules, *patients, task.max_tests, rules.waiting)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def root(self) -> TestSet:
        return as_set(self.rules.root)

    def referral(self, target: Target) -> Referral | None:
        return referral_for(self.catalogue, target.losses, target.error_price)

    def mask(self, tests: TestSet) -> Bools:
        return as_mask(tests, len(self.rules.cost))

    def after(self, tests: TestSet, test: int) -> TestSet:
        """The node reached by ordering `test`, with any free tests that it unlocks."""
        tests |= 1 << int(test)
        return as_set(self.rules.with_free(self.mask(tests))) if self.rules.has_free else tests

    def ready(self, done: Bools) -> Bools:
        return self.rules.ready(done)

    def next_tests(self, tests: TestSet) -> Ints:
        return np.flatnonzero(self.rules.next_tests(self.mask(tests), self.max_tests))

    def route(self, tests: TestSet, test: int) -> tuple[list[TestSet], float]:
        """The nodes through a test's prerequisites, and their price. Empty if over `max_tests`."""
        done, nodes, price = self.mask(tests), [], 0.0
        wanted = self.rules.with_prerequisites(self.mask(1 << test)[None], done)[0]
        for step in self.rules.steps_to[test]:
            if wanted[step] and not done[step]:
                if step not in self.next_tests(tests):
                    return [], 0.0
                price += self.prices(done)[step]
                tests = self.after(tests, step)
                nodes.append(tests)
                done = self.mask(tests)
        return nodes, price

    def prices(self, done: Bools) -> Floats:
        """Price, burden and wait, in the catalogue's currency, for (T,) or (n, T) tests done."""
        prices: Floats = self.rules.prices(done) + self.rules.burden + self.waiting
        return prices

    def probabilities(self, tests: TestSet) -> Floats:
        if tests not in self._probabilities:
            size = len(self) * len(self.fit.served.log_prior)
            if len(self._probabilities) * size > _CACHED_NUMBERS:
                self._probabilities.clear()
            self._probabilities[tests] = self.fit.probabilities(self.rows, self.mask(tests))
        return self._probabilities[tests]

    def probabilities_at(self, sets: list[TestSet], some: Ints) -> Floats:
        """(sets, some, K), for a few patients."""
        if len(self) <= _FEW:
            # Scoring everyone costs little more, and serves the other nodes and prices too.
            return np.stack([self.probabilities(tests)[some] for tests in sets])
        masks = np.repeat([self.mask(tests) for tests in sets], len(some), axis=0)
        scored = self.fit.probabilities(np.tile(self.rows[some], len(sets)), masks)
        return scored.reshape(len(sets), len(some), -1)

    def blended_truth(self, probabilities: Floats, patients: Ints | slice) -> Floats:
        """(n, K): a mix of the probabilities (less noisy) and the true labels (unbiased).

        The pattern of missing results also predicts the label, and that part is subtracted.
        Otherwise a test would seem useful merely because of which patients had it.
        """
        expected = probabilities * self._gap_odds[patients]
        blend: Floats = probabilities - expected * (_TRUTH_SHARE / expected.sum(axis=1))[:, None]
        blend[np.arange(len(blend)), self.labels[patients]] += _TRUTH_SHARE
        return blend

    @cached_property
    def _gap_odds(self) -> Floats:
        return np.exp(self.fit.gap_evidence[self.rows])

    def stop(self, tests: TestSet, losses: Floats, referral: Referral | None) -> Stop:
        known = self.values, self.bounds, self.mask(tests), self.probabilities(tests)
        return stop_after(self.rules, *known, losses, referral)

    def obstacles(self, tests: TestSet) -> tuple[Bools | None, Bools | None]:
        """(n, T) each: the tests that a rule bars here, and those that `must_order` calls for."""
        rules, asked = self.rules, self.mask(tests)
        if not (rules.contraindications or rules.must_order or rules.has_order):
            return None, None
        values, _, barred = known_after(rules, self.values, self.bounds, asked)
        if not rules.must_order:
            return barred, None
        called = rules.mandated(values, self.bounds) & ~barred
        return barred, rules.steps_towards(called, asked, rules.ready(asked) & ~barred)
