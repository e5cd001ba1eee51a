"""Adjusts for tests that were not done and diagnoses that were not confirmed.

Training, evaluation and monitoring all use this. docs/routine-records.md describes the method.
"""

from workup.adjustment.cases import Case, World
from workup.adjustment.gaps import Draw, Gaps, Unseen
from workup.adjustment.pooling import adjusted
