"""How a work-up is scored: the one formula for return, and what counts as a miss."""

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import loss_matrix, referral_for
from workup.decision import REFER, Episodes
from workup_training.fitting.cohort import Cohort


def patient_returns(
    cohort: Cohort, episodes: Episodes, error_price: float, losses: Floats | None = None
) -> Floats:
    """1 − the cost of an error or a referral − (spend + the price of waiting) ÷ error price.

    By default the catalogue weighs the errors.
    """
    catalogue = cohort.catalogue
    losses = loss_matrix(catalogue) if losses is None else losses
    errors = losses[cohort.labels, episodes.diagnosis]
    if referral := referral_for(catalogue, losses, error_price):
        errors = np.where(episodes.disposition == REFER, referral.costs[cohort.labels], errors)
    waiting = episodes.minutes * (catalogue.waiting_price or 0) / 60
    returns: Floats = 1 - errors - (episodes.spend + waiting) / error_price
    return returns


def calls(episodes: Episodes, label: int) -> tuple[Bools, Bools]:
    """Two masks: the patients told that they have the diagnosis, and those told they do not.

    A referred patient is told neither. Any other inconclusive answer counts as its best guess.
    """
    answered = episodes.disposition != REFER
    return answered & (episodes.diagnosis == label), answered & (episodes.diagnosis != label)
