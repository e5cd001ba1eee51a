"""Finds the answers of a protocol that the classifier's probabilities contradict."""

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints
from workup.catalogue import Referral

# An answer is disputed if its expected error cost is this many times that of the best answer. The
# factor was chosen by hand, so that a near tie is not disputed.
_CLEARLY_WORSE = 1.5


def probabilities_disagree(
    probabilities: Floats, answers: Ints, losses: Floats, referral: Referral | None
) -> Bools:
    """(n,): another answer is clearly better, or the catalogue's limits would allow none."""
    risks = probabilities @ losses
    against: Bools = risks[np.arange(len(risks)), answers] > _CLEARLY_WORSE * risks.min(axis=1)
    return against if referral is None else against | referral.answers(probabilities)[1]


def thresholds_forbid(probabilities: Floats, answers: Ints, referral: Referral) -> Bools:
    """(n,): the answer's own threshold, or `min_confidence`, is not reached."""
    own = probabilities[np.arange(len(answers)), answers]
    forbidden = own < (referral.min_confidence or 0) - TIE
    if referral.rule_out is not None and referral.rule_in is not None:
        risk = probabilities[:, referral.positive]
        too_low, too_high = risk < referral.rule_in - TIE, risk > referral.rule_out + TIE
        forbidden |= np.where(answers == referral.positive, too_low, too_high)
    return np.asarray(forbidden)
