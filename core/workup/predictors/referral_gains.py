"""What a test is worth for carrying a patient past a threshold, as terms for a regression.

The question is reduced to one diagnosis against the rest, and the test to normal evidence whose
mean differs by `separation` standard deviations between the two. That gives each term the right
shape, with its peaks at the thresholds. The regression finds the size.
"""

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Referral, worst_guess_cost

# From a weak sign to a nearly decisive test. Chosen by hand.
SEPARATIONS = np.array([0.5, 1.0, 2.0, 4.0])


def separation_of(share: Floats) -> Floats:
    """The separation of a test that removes this share of the Brier score.

    The curve was fitted by hand to the exact figures for a patient at even odds.
    """
    separation: Floats = np.sqrt(4.4 * share * (1 + 2 * share**2) + 1e-6)
    return separation


def referral_gains(referral: Referral, probabilities: Floats, separation: Floats) -> Floats:
    """(n, m): the expected fall in the cost of the answer, for (n, m) or (m,) separations."""
    chance, (low, high), (miss, alarm), (refer_ill, refer_well) = _two_way(referral, probabilities)
    chance = np.clip(chance, 1e-7, 1 - 1e-7)[:, None].astype(float)
    ends = np.stack([_logit(low) - _logit(chance), _logit(high) - _logit(chance)]) / separation
    ill_out, ill_not_in = _normal_cdf(ends - separation / 2)
    well_out, well_not_in = _normal_cdf(ends + separation / 2)
    if_ill = miss * ill_out + refer_ill * (ill_not_in - ill_out)
    if_well = alarm * (1 - well_not_in) + refer_well * (well_not_in - well_out)
    referred = chance * refer_ill + (1 - chance) * refer_well
    now = np.where(
        chance <= low, chance * miss, np.where(chance >= high, (1 - chance) * alarm, referred)
    )
    gains: Floats = now - chance * if_ill - (1 - chance) * if_well
    return gains


def term_scale(referral: Referral) -> float:
    """Brings these gains to the size of the doubt terms, so that a ridge shrinks them alike."""
    guess = worst_guess_cost(referral.losses)
    return 2 * guess / float(np.clip(referral.costs.mean(), guess / 50, guess))


def _two_way(
    referral: Referral, probabilities: Floats
) -> tuple[Floats, tuple[float, float], tuple[float, float], tuple[float, float]]:
    """One diagnosis's probability, its two thresholds, its two errors, and its referral costs."""
    losses, costs, count = referral.losses, referral.costs, len(referral.costs)
    confidence = min(referral.min_confidence or 0, 1 - 1e-6)
    if referral.rule_out is None and count > 2:
        error = losses.sum() / (count * (count - 1))
        limits = min(1 - confidence, max(confidence, 1e-6)), max(confidence, 1e-6)
        return probabilities.max(axis=1), limits, (error, error), (costs.mean(), costs.mean())
    one = referral.positive or 0
    others = np.arange(count) != one
    miss, alarm = losses[one, others].mean(), losses[others, one].mean()
    tie = float(np.clip(alarm / (miss + alarm + 1e-12), 1e-6, 1 - 1e-6))
    limits = min(referral.rule_out or tie, 1 - confidence), max(referral.rule_in or tie, confidence)
    return probabilities[:, one], limits, (miss, alarm), (costs[one], costs[others].mean())


def _logit(chance: Floats | float) -> Floats:
    odds: Floats = np.log(chance / (1 - chance))
    return odds


def _normal_cdf(x: Floats) -> Floats:
    """The usual tanh approximation, since serving does not import SciPy."""
    cdf: Floats = (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))) / 2
    return cdf
