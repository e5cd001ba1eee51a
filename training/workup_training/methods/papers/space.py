"""The sets of tests that a catalogue and a cap allow, and what a step between them costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Rules
from workup.predictors.papers import Tariff


@dataclass(frozen=True)
class Space:
    rules: Rules
    max_tests: int | None

    @property
    def tests(self) -> int:
        return len(self.rules.cost)

    @cached_property
    def root(self) -> Bools:
        """What the decision step asks of everyone: eligibility's tests, and the free ones."""
        root = np.zeros(self.tests, bool)
        root[[check.test for check in self.rules.eligibility]] = True
        root = self.closed(root)
        while (more := self.rules.free & ~root & ~(~root @ self.rules.precedes)).any():
            root = root | more
        return root

    @cached_property
    def tariff(self) -> Tariff:
        rules = self.rules
        premium = rules.cost - rules.discounted
        return Tariff(rules.discounted + rules.burden, premium, np.triu(rules.same_group, 1))

    def closed(self, sets: Bools) -> Bools:
        """The sets with every test that they wait for."""
        return self.rules.with_prerequisites(sets, np.zeros_like(sets))

    def room(self, sets: Bools) -> Floats:
        """How many more priced tests each set may take."""
        cap = np.inf if self.max_tests is None else float(self.max_tests)
        room: Floats = cap - (sets & ~self.rules.free).sum(axis=-1)
        return room

    def next_tests(self, sets: Bools) -> Bools:
        """The tests that may follow each set."""
        allowed = ~sets & (self.rules.free | (self.room(sets) > 0)[..., None])
        return allowed & ~(~sets @ self.rules.precedes) if self.rules.has_order else allowed

    def prices(self, sets: Bools) -> Floats:
        """Price and burden of each test after each set, in the catalogue's currency."""
        return self.rules.prices(sets) + self.rules.burden
