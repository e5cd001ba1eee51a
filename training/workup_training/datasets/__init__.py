"""The public cohorts behind the demonstration and the shipped model."""

from workup_training.datasets.demo import demo_cohorts
from workup_training.datasets.heart import CREDIT, URL, heart_csv
