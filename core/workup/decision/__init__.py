"""Decides each patient's next tests or answer, and replays tables of patients through a model."""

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
