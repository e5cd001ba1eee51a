"""The first stage of a decision: what may be ordered, at what price, and why the rest may not."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, Rows, take_rows
from workup.catalogue import Catalogue, Rules
from workup.predictors.interfaces import Classifier
from workup.predictors.prerequisites import PrerequisiteChains, prerequisite_chains
from workup.predictors.round_costs import RoundPrices


@dataclass(frozen=True)
class RemainingBudget:
    """What is left of each patient's budget, in the catalogue's currency."""

    left: Floats  # (n,), less the price of the tests on order
    bills: Floats  # (n, T): what each test would take from it

    @property
    def affords(self) -> Bools:
        return self.bills <= self.left[:, None] + TIE

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Everything that a policy may read about n patients: their findings, options and prices."""

    # The same for every patient.
    catalogue: Catalogue
    rules: Rules
    classifier: Classifier
    losses: Floats  # (K, K), [true, predicted], in error prices
    error_price: float
    explain: bool  # whether to compute the plan's `Outlook`, which takes longer

    # What is known.
    values: Floats  # (n, F)
    bounds: Ints | None  # (n, F)
    scores: Floats  # (n, D), from `classifier.encode`
    probabilities: Floats  # (n, K)
    last: Ints  # (n,): the test done most recently, or -1

    # Where each test stands. All are (n, T).
    done: Bools  # has a result
    incomplete: Bools | None  # done, with findings still to report
    paid: Bools
    pending: Bools | None  # on order
    unavailable: Bools  # refused, or gave no result
    mandated: Bools  # a `must_order` rule calls for it
    contraindicated: Bools
    barred: Bools  # unavailable or contraindicated, or requires a test that is
    lost: Bools  # not done, and barred or over the budget
    allowed: Bools  # neither done nor lost, and waits for no other test

    # What each test costs.
    bills: Floats  # (n, T), in the catalogue's currency
    prices: Floats  # (n, T): price, burden and wait, in error prices; 0 if a rule demands it
    room: Ints | None  # (n,): how many more priced tests `max_tests` allows
    chains: PrerequisiteChains | None  # only if some test waits for another
    budget: RemainingBudget | None  # only under a budget
    rounds: RoundPrices | None  # only if waiting has a price

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows, shared=("catalogue", "rules", "classifier", "losses"))

    def without_budget(self, closed: Bools) -> Self:
        """The options with no budget, and with only the `closed` tests barred."""
        lost = closed & ~self.done
        chains = self.chains and prerequisite_chains(
            self.rules, self.done | closed, self.bills, self.pending, self.room, self.error_price
        )
        allowed = self.rules.ready(self.done, closed) & ~lost
        return replace(self, lost=lost, allowed=allowed, chains=chains, budget=None, explain=False)

    def only_contraindicated(self) -> Self:
        """The options if only the contraindicated tests could be ordered, with their prerequisites.

        Each test is priced with its whole chain of prerequisites, so that wanting a cheap
        prerequisite is not mistaken for wanting the test. A test that costs more than the remaining
        expected error cost stays closed.
        """
        chains = self.rules.with_prerequisites(self.barred_by_rule, self.done)
        opened = self.without_budget(~chains)
        prices = self.prices if opened.chains is None else opened.chains.prices
        risk = np.min(self.probabilities @ self.losses, axis=1, keepdims=True)
        return replace(
            opened,
            done=self.done | chains & ~self.barred_by_rule,
            allowed=self.barred_by_rule & (risk > prices + TIE),
            prices=prices,
            chains=None,
        )

    @property
    def barred_by_rule(self) -> Bools:
        """(n, T): the tests barred by a contraindication, or by an unobtainable prerequisite."""
        return self.barred & ~self.unavailable & ~self.done
