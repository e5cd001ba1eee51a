"""The one decision step, and playing a table of patients through it."""

from workup.decision.clock import Clock
from workup.decision.decisions import (
    DISPOSITIONS,
    REFER,
    RULE_IN,
    RULE_OUT,
    Decisions,
    Disposition,
    Reason,
)
from workup.decision.open_round import decide_in_round
from workup.decision.replays import Episodes, blank_episodes, play
from workup.decision.state import State
from workup.decision.step import ENGINE_VERSION, decide
from workup.predictors import Stop
