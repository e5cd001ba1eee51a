"""What it costs to order several tests together: one wait, and one sample for each group."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Rows
from workup.catalogue import Rules


@dataclass(frozen=True)
class RoundPrices:
    """For n patients, in error prices. Training and serving price a round by this one rule."""

    prices: Floats  # (n, T): price and burden, without the wait
    savings: Floats  # (n, T): each test's discount when ordered with another of its group
    waits: Floats  # (T,)
    earlier: Bools  # (T, T): [a, b] is true if a is listed before b in the same group
    due: Bools  # (n, T): tests that a rule puts in this round
    owed: Bools  # (n, T): the `due` tests, and those that a rule demands before stopping

    def take(self, rows: Rows) -> Self:
        prices, savings = self.prices[rows], self.savings[rows]
        due, owed = self.due[rows], self.owed[rows]
        return type(self)(prices, savings, self.waits, self.earlier, due, owed)

    def of(self, rounds: Bools) -> Floats:
        """(n, S): the cost of each of the (n, S, T) or (S, T) rounds."""
        shared = rounds & (rounds @ self.earlier)
        bills = rounds @ self.prices[..., None] - shared @ self.savings[..., None]
        cost: Floats = bills[..., 0] + (rounds * self.waits).max(axis=-1)
        return cost

    def beyond_owed(self, rounds: Bools) -> Floats:
        """(n, S): what each round adds to the cost of the owed tests, which are paid anyway.

        It is infinite for a round that leaves out a test that is due.
        """
        cost = self.of(rounds)
        if not self.owed.any():
            return cost
        owed = self.owed[:, None]
        cost = cost + self.of(owed & ~rounds) - self.of(owed)
        return np.where((self.due[:, None] & ~rounds).any(axis=-1), np.inf, cost)


def round_prices(
    rules: Rules, prices: Floats, due: Bools, owed: Bools, error_price: float
) -> RoundPrices:
    """`prices` is (n, T), in the catalogue's currency."""
    return RoundPrices(
        (prices + rules.burden) / error_price,
        np.maximum(prices - rules.discounted, 0) / error_price,
        rules.waiting / error_price,
        rules.earlier_in_group,
        due,
        due | owed,
    )
