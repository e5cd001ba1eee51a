"""The public cohorts behind the shipped models and the demonstration."""

from workup_training.datasets.heart import HEART_CREDIT, HEART_URL, heart_csv
from workup_training.datasets.thyroid import THYROID_CREDIT, thyroid_cohort, thyroid_csv
