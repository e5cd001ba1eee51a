"""The safety floor: operating points that are proved to miss few of the ill."""

from workup_training.floor.floor import Floor, fit_to_floor, floored, prove_again, within_mean_cost
