"""What a test is worth for carrying a patient past a threshold, as terms for a regression.

The question is reduced to one diagnosis against the rest, and the test to normal evidence whose
mean differs by `separation` standard deviations between the two. That gives each term the right
shape, with its peaks at the thresholds. The regression finds the size.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Referral, worst_guess_cost

# How far a test separates the ill from the well, from a weak sign to a nearly decisive test. Chosen
# by hand.
SEPARATIONS = np.array([0.5, 1.0, 2.0, 4.0])
# The evidence is normal, with a mean of +separation/2 if ill and -separation/2 if well. These signs
# subtract that mean, for (ill, well) at each of the two thresholds.
_SHIFTS = np.array([-0.5, 0.5, -0.5, 0.5])[:, None, None]


def separation_of(share: Floats) -> Floats:
    """The separation of a test that removes this share of the Brier score.

    The curve was fitted by hand to the exact figures for a patient at even odds.
    """
    separation: Floats = np.sqrt(4.4 * share * (1 + 2 * share**2) + 1e-6)
    return separation


def referral_gains(referral: Referral, probabilities: Floats, separation: Floats) -> Floats:
    """(n, m): the expected fall in the cost of the answer, for (n, m) or (m,) separations.

    It is multiplied by `term_scale`.
    """
    question = _two_way(referral)
    chance = probabilities.max(axis=1) if question.one is None else probabilities[:, question.one]
    chance = np.minimum(np.maximum(chance, 1e-7, dtype=float), 1 - 1e-7)[:, None]
    # Along the first axis: (ill, well) at the lower threshold, then at the upper one.
    distance = question.limits - np.log(chance / (1 - chance))
    below = _normal_cdf(distance / separation + _SHIFTS * separation)
    if_ill, if_well = question.above + (question.steps * below).reshape(2, 2, *below.shape[1:]).sum(
        0
    )
    now_ill, now_well = question.above + (question.steps * (distance >= 0)).reshape(
        2, 2, -1, 1
    ).sum(0)
    gains: Floats = chance * (now_ill - if_ill) + (1 - chance) * (now_well - if_well)
    return gains


def term_scale(referral: Referral) -> float:
    """A factor that gives these gains the size of the doubt terms, so ridge shrinks both alike."""
    return _two_way(referral).scale


@dataclass(frozen=True)
class _TwoWay:
    """The answer's cost, if ill and if well, as a step function of one diagnosis's log odds."""

    one: int | None  # the diagnosis in question; None means whichever is likeliest
    limits: Floats  # (4, 1, 1): the log odds of the steps
    steps: Floats  # (4, 1, 1): the cost that is added below each limit
    above: Floats  # (2, 1, 1): the cost above both thresholds
    scale: float


@lru_cache(maxsize=256)
def _two_way(referral: Referral) -> _TwoWay:
    losses, costs, count = referral.losses, referral.costs, len(referral.costs)
    confidence = float(np.clip(referral.min_confidence or 0, 1e-6, 1 - 1e-6))
    if referral.rule_out is None and count > 2:
        one, low, high = None, min(1 - confidence, confidence), confidence
        miss = alarm = losses.sum() / (count * (count - 1))
        refer_ill = refer_well = costs.mean()
    else:
        one = referral.positive or 0
        others = np.arange(count) != one
        miss, alarm = losses[one, others].mean(), losses[others, one].mean()
        tie = float(np.clip(alarm / (miss + alarm + 1e-12), 1e-6, 1 - 1e-6))
        low = min(referral.rule_out or tie, 1 - confidence)
        high = max(referral.rule_in or tie, confidence)
        refer_ill, refer_well = costs[one], costs[others].mean()
    guess = worst_guess_cost(losses)
    scale = 2 * guess / float(np.clip(costs.mean(), guess / 50, guess))
    limits = np.array([low, low, high, high])[:, None, None]
    steps = np.array([miss - refer_ill, -refer_well, refer_ill, refer_well - alarm])[:, None, None]
    above = np.array([0, alarm])[:, None, None]
    return _TwoWay(one, np.log(limits / (1 - limits)), scale * steps, scale * above, scale)


def _normal_cdf(x: Floats) -> Floats:
    """The usual tanh approximation, since serving does not import SciPy."""
    cdf: Floats = (1 + np.tanh(0.7978846 * x * (1 + 0.044715 * x * x))) / 2
    return cdf
