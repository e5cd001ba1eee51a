"""One patient's answer in names and words: the next test or diagnosis, why, and any warnings."""

from workup.advice.advice import advise, case_state
from workup.advice.answer import Answer, Case, Caution, Conclusion, Explanation, NextTest
from workup.advice.explanation import condition_words
