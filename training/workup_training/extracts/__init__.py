"""Builds a cohort, with one row per work-up, from a hospital's visits and its list of results."""

from workup_training.extracts.account import Account
from workup_training.extracts.build import Extract
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.outputs import provisional_catalogue, write_table
