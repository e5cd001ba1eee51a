"""What the decision step is told about each patient, and what it answers."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue import FinalChecks
from workup.predictors import View

StopReason = Literal[
    "not_worth_cost", "budget", "unavailable", "max_tests", "exhausted", "red_flag", "protocol"
]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)
NOT_WORTH_COST, BUDGET, UNAVAILABLE, MAX_TESTS, EXHAUSTED, RED_FLAG, PROTOCOL = range(7)

Disposition = Literal["rule_out", "rule_in", "refer"]
DISPOSITIONS: tuple[Disposition, ...] = get_args(Disposition)
RULE_OUT, RULE_IN, REFER = range(3)

# Why a test is asked for. The first is the policy's choice, and the others are rules.
WORTH_IT, ELIGIBILITY, INCOMPLETE, FREE, MUST_ORDER, AWAITED = range(6)
RED_FLAG_CHECK, DIAGNOSIS_REQUIRES, SAME_ROUND, IN_PLACE_OF_BARRED = range(6, 10)


@dataclass
class State:
    """What is known of n patients, over F findings and T tests."""

    values: Floats  # (n, F): NaN where not known
    unavailable: Bools  # (n, T)
    paid: Bools  # (n, T): charged in this work-up; earns discounts and counts towards max_tests
    last: Ints  # (n,): the test done most recently, or -1
    bounds: Ints | None = None  # (n, F): see BOUND_CODES
    incomplete: Bools | None = None  # (n, T): started, with findings still to report
    unreported: Bools | None = None  # (n, F): still to come, or not measured: these are no blanks
    settled: Bools | None = None  # (n, T): costs nothing more, though it was never paid for
    pending: Bools | None = None  # (n, T): ordered, so its price is set aside from the budget
    budget: Floats | None = None  # (n,): what is left to spend
    begun: Bools | None = None  # (n, T): the tests of a round of which only a part is back

    def take(self, rows: Rows) -> Self:
        parts: list[Any] = [part if part is None else part[rows] for part in vars(self).values()]
        return type(self)(*parts)


@dataclass
class Decisions:
    """One answer per patient. The fields from `stop_reason` on apply where `test` is -1."""

    view: View
    barred: Bools  # (n, T): tests that no money could buy
    checks: FinalChecks | None  # only if the catalogue has red flags, or a diagnosis has `requires`
    prices: Floats  # (n, T), in the catalogue's currency
    eligible: Bools  # false for a patient who fails `eligibility`, or cannot be shown to meet it
    test: Ints
    together: Bools | None  # (n, T): the rest of the round; only if the catalogue has turnarounds
    reason: Ints  # why that test
    node: Ints  # the place on the pathway, or -1
    diagnosis: Ints  # or the best guess
    doubtful: Bools  # between the thresholds, or below `min_confidence`; by a protocol, unanswered
    stop_reason: Ints
    conclusive: Bools
    missed: Ints  # a test that was called for and could not be had, or -1
    disposition: Ints  # -1 if the catalogue has no thresholds or red flags

    @property
    def round(self) -> Bools:
        """(n, T): every test that is asked for now."""
        first: Bools = self.test[:, None] == np.arange(self.prices.shape[1])
        return first if self.together is None else first | self.together

    def take(self, rows: Rows) -> Self:
        parts: list[Any] = [
            part[rows] if isinstance(part, np.ndarray) else part and part.take(rows)
            for part in vars(self).values()
        ]
        return type(self)(*parts)
