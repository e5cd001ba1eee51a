"""When the probabilities speak against an answer that a protocol has reached."""

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Referral

# An answer is in doubt if its expected error cost is this many times the least. Chosen by hand,
# so that a near tie is not.
_CLEARLY_WORSE = 1.5


def probabilities_disagree(
    probabilities: Floats, answers: Ints, losses: Floats, referral: Referral | None
) -> Bools:
    """(n,): another answer is clearly better, or the catalogue's limits would allow none."""
    risks = probabilities @ losses
    against: Bools = risks[np.arange(len(risks)), answers] > _CLEARLY_WORSE * risks.min(axis=1)
    return against if referral is None else against | referral.answers(probabilities)[1]
