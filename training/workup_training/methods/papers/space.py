"""The sets of tests that the catalogue and `max_tests` allow, and the price of each step."""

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

    @property
    def root(self) -> Bools:
        return self.rules.root

    @cached_property
    def tariff(self) -> Tariff:
        rules = self.rules
        premium = rules.cost - rules.discounted
        return Tariff(
            rules.discounted + rules.burden + rules.waiting, premium, rules.earlier_in_group
        )

    def closed(self, sets: Bools) -> Bools:
        """The sets of tests, extended by all their prerequisites."""
        return self.rules.with_prerequisites(sets, np.zeros_like(sets))

    def room(self, sets: Bools) -> Floats:
        return self.rules.room(sets, self.max_tests)

    def next_tests(self, sets: Bools) -> Bools:
        return self.rules.next_tests(sets, self.max_tests)

    def prices(self, sets: Bools) -> Floats:
        """Price, burden and wait of each test after each set, in the currency."""
        return self.rules.prices(sets) + self.rules.burden + self.rules.waiting
