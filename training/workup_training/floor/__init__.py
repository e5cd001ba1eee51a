"""Chooses operating points that miss few ill patients: to meet a floor, or match today's care."""

from workup_training.floor.floor import Floor, fit_to_floor, floored, prove_again, within_mean_cost
from workup_training.floor.matching import matched_to_present, refuse_useless_match
