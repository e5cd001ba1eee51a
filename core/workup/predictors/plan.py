"""The second stage of a decision: the tests that a policy wants to order, or why it stops."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows, take_rows
from workup.protocol import Route


class Stop(IntEnum):
    """Why a work-up stops. A reply's `stop_reason` is the name in lower case."""

    NOT_WORTH_COST = 0
    BUDGET = 1
    UNAVAILABLE = 2
    MAX_TESTS = 3
    EXHAUSTED = 4
    RED_FLAG = 5
    PROTOCOL = 6
    RESULTS_DISAGREE = 7
    UNREADABLE_RESULT = 8


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """What each patient can expect of the planned test and of its runners-up."""

    gain: Floats  # (n, T): expected fall in error cost, in error prices; NaN if not estimated
    change: Floats  # (n, T): the chance that the answer ends up different; NaN likewise
    # Each row of `sequels` is a set of tests that nearly always follows some test.
    sequel: Ints | None = None  # (n, T): the row of `sequels` that follows each test, or -1
    sequels: Bools | None = None  # (any number, T)

    def usually_after(self, patient: int, test: int) -> Bools:
        if self.sequel is None or self.sequels is None or self.sequel[patient, test] < 0:
            return np.zeros(self.gain.shape[1], bool)
        tests: Bools = self.sequels[self.sequel[patient, test]]
        return tests

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows, shared=("sequels",))


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the policy would do for n patients, if the catalogue demanded nothing."""

    round: Bools  # (n, T): the tests to order together. A single test is a round of one.
    test: Ints  # (n,): the first of them, or -1 to stop
    node: Ints  # (n,): the node whose rule was followed exactly, or -1 off the pathway
    stop_reason: Ints  # (n,): a `Stop`
    missed: Ints  # (n,): the test that the policy wanted and could not order, or -1
    # (n,): the chance that a test missed for the budget would have changed the answer, or NaN.
    missed_change: Floats
    outlook: Outlook | None  # only if asked for, and if the policy's scores are expected gains
    # Only from a policy that gives the answer itself, in place of the probabilities.
    route: Route | None = None

    @property
    def final(self) -> Bools:
        """(n,): the policy has given its own answer or referral, which no result can change."""
        return np.zeros(len(self.test), bool) if self.route is None else self.route.ended

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows)
