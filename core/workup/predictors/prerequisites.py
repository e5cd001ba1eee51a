"""The chain of prerequisites that leads to each test.

A prerequisite may say nothing itself, so it is valued and budgeted with the test that needs it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue import Rules


@dataclass(frozen=True)
class PrerequisiteChains:
    """Per patient and test, the steps still to take: its prerequisites, then the test."""

    leads: Bools  # (T, T): [a, b] is true if b waits for a, directly or not
    first: Ints  # (n, T): the step to take now
    prices: Floats  # (n, T): the price and burden of all the steps, in error prices
    unordered: Floats  # (n, T): the bill for the steps not yet ordered, in the currency
    fits: Bools  # (n, T): `max_tests` leaves room for all the steps

    def take(self, rows: Rows) -> Self:
        return type(self)(
            self.leads, self.first[rows], self.prices[rows], self.unordered[rows], self.fits[rows]
        )


def prerequisite_chains(
    rules: Rules,
    passed: Bools,
    prices: Floats,
    pending: Bools | None,
    room: Ints | None,
    error_price: float,
) -> PrerequisiteChains:
    """`passed` marks the tests that are done or barred, which no other test need wait for.

    `prices` is in the currency, and `room` is how many more tests each patient may have.
    """
    due = np.ones_like(passed) if pending is None else ~pending
    first = np.tile(np.arange(passed.shape[1]), (len(passed), 1))
    whole, unordered = prices + rules.burden + rules.waiting, prices * due
    fits = np.ones_like(passed)
    for test, steps in rules.steps_to.items():
        among = np.ix_(steps, steps)
        waits, needed = rules.precedes[among], ~passed[:, steps]
        needed[:, -1] = True
        for place in reversed(range(len(steps) - 1)):
            needed[:, place] &= needed @ waits[place]
        shared = needed @ np.triu(rules.same_group[among], 1)
        bills = needed * np.minimum(
            prices[:, steps], np.where(shared, rules.discounted[steps], np.inf)
        )
        first[:, test] = steps[needed.argmax(axis=1)]
        whole[:, test] = bills.sum(axis=1) + needed @ (rules.burden + rules.waiting)[steps]
        unordered[:, test] = (bills * due[:, steps]).sum(axis=1)
        if room is not None:
            # With no room at all, the decision step still asks what the policy would have wanted.
            fits[:, test] = (needed & ~rules.free[steps]).sum(axis=1) <= np.maximum(room, 1)
    return PrerequisiteChains(rules.leads, first, whole / error_price, unordered, fits)
