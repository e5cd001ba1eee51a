"""The one decision step, and playing a table of patients through it."""

from workup.decision.replays import Episodes, play
from workup.decision.step import (
    AWAITED,
    BUDGET,
    ELIGIBILITY,
    EXHAUSTED,
    FREE,
    INCOMPLETE,
    MAX_TESTS,
    MUST_ORDER,
    STOP_REASONS,
    UNAVAILABLE,
    WORTH_IT,
    Decisions,
    State,
    StopReason,
    decide,
)
