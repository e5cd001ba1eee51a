"""Terms that describe how unsure today's diagnosis is. All of them vanish with certainty."""

import numpy as np

from workup.arrays import Floats

_POWERS = np.array([1.0, 2.0, 3.0, 0.5])
_SIZES = np.array([1.0, 1.0, 1.0, 0.5])


def stakes(losses: Floats) -> Floats:
    """(K,): the mean cost of missing each diagnosis."""
    costs: Floats = np.maximum(losses.sum(axis=1) / (len(losses) - 1), 1e-9)
    return costs


def doubt(probabilities: Floats, losses: Floats) -> tuple[Floats, Floats, Floats]:
    """Per patient: doubt from 0 to 1, what is at stake, and the probabilities weighted by stake.

    With equal error costs, doubt is the chance of being wrong, over its largest possible value.
    Weighting makes unequal costs look the same: doubt is 1 where two diagnoses tie.
    """
    weighted = probabilities * stakes(losses)
    stake = weighted.sum(axis=1, keepdims=True)
    risk = (probabilities @ losses).min(axis=1, keepdims=True)
    return risk / (stake * (1 - 1 / len(losses))), stake, weighted / stake


def doubt_terms(probabilities: Floats, losses: Floats) -> Floats:
    """(n, terms), in error prices. The first is doubt itself."""
    unsure, stake, weighted = doubt(probabilities, losses)
    terms = [unsure**_POWERS * _SIZES, (0.7 * unsure) * (weighted - 1 / len(losses))]
    if len(losses) > 2:
        terms.append(unsure * np.sqrt(weighted))
    joined: Floats = np.concatenate(terms, axis=1)
    return joined * stake
