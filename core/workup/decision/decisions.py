"""The output of the decision step: each patient's next tests or answer, with the reason."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self, get_args

from workup.arrays import Bools, Ints, Rows, take_rows
from workup.catalogue import FinalChecks
from workup.predictors import Options, Plan


class Reason(IntEnum):
    """Why a test is asked for. `WORTH_IT` is the policy's choice, and the rest come from rules."""

    # These numbers do not overlap those of `Stop`, so that the two cannot be confused.
    WORTH_IT = 20
    ELIGIBILITY = 21
    INCOMPLETE = 22
    FREE = 23
    MUST_ORDER = 24
    AWAITED = 25
    RED_FLAG_CHECK = 26
    DIAGNOSIS_REQUIRES = 27
    SAME_ROUND = 28
    IN_PLACE_OF_BARRED = 29


# In arrays, a disposition is its index in `DISPOSITIONS`.
Disposition = Literal["rule_out", "rule_in", "refer"]
DISPOSITIONS: tuple[Disposition, ...] = get_args(Disposition)
RULE_OUT, RULE_IN, REFER = range(3)


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """One answer per patient, with the options and the policy's plan that it came from."""

    options: Options
    plan: Plan
    checks: FinalChecks | None  # only if the catalogue has red flags, or a diagnosis has `requires`
    eligible: Bools  # false for a patient who fails `eligibility`, or cannot be shown to meet it
    diagnosis: Ints  # the best guess, if the answer is not conclusive
    doubtful: Bools  # between the thresholds, below `min_confidence`, or unanswered by a protocol

    round: Bools  # (n, T): every test that is asked for now
    test: Ints  # the first of them, or -1
    reason: Ints  # a `Reason`, for that test

    # These apply where `test` is -1.
    stop_reason: Ints  # a `Stop`
    conclusive: Bools
    missed: Ints  # a test that was called for and could not be had, or -1
    disposition: Ints  # -1 if the catalogue has no thresholds or red flags

    @property
    def node(self) -> Ints:
        """The index of the pathway's node, or -1 off the pathway."""
        return self.plan.node

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows)
