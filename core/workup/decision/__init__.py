"""The one decision step, and playing a table of patients through it."""

from workup.decision.begun_round import decide_in_round
from workup.decision.replays import Episodes, play
from workup.decision.state import (
    AWAITED,
    BUDGET,
    DIAGNOSIS_REQUIRES,
    DISPOSITIONS,
    ELIGIBILITY,
    EXHAUSTED,
    FREE,
    IN_PLACE_OF_BARRED,
    INCOMPLETE,
    MAX_TESTS,
    MUST_ORDER,
    RED_FLAG,
    RED_FLAG_CHECK,
    REFER,
    RULE_IN,
    RULE_OUT,
    SAME_ROUND,
    STOP_REASONS,
    UNAVAILABLE,
    WORTH_IT,
    Decisions,
    Disposition,
    State,
    StopReason,
)
from workup.decision.step import ENGINE_VERSION, decide
