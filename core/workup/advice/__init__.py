"""One patient's answer in names and words: the next test or diagnosis, why, and any warnings."""

from workup.advice.advice import advise
from workup.advice.answer import (
    Answer,
    Case,
    Caution,
    Conclusion,
    Explanation,
    Guess,
    NextTest,
    Obstacle,
    StopReason,
)
from workup.advice.cases import case_state
from workup.advice.other_results import still_acknowledged
from workup.advice.protocol_words import exit_words, order_words
from workup.advice.words import condition_words
