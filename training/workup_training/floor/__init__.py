"""Operating points chosen for missing few of the ill: by a floor, or by today's practice."""

from workup_training.floor.floor import Floor, fit_to_floor, floored, prove_again, within_mean_cost
from workup_training.floor.matching import matched_to_present, refuse_useless_match
