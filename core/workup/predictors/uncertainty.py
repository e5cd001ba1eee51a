"""Terms that describe how unsure the current diagnosis is. All are zero at certainty."""

import numpy as np

from workup.arrays import Floats

_POWERS = np.array([1.0, 2.0, 3.0, 0.5])  # the powers to which doubt is raised
# Each term is scaled, since its scale sets how hard the ridge penalty shrinks its weight.
_SCALES, _PROBABILITY_SCALE = np.array([1.0, 1.0, 1.0, 0.5]), 0.7


def doubt(probabilities: Floats, losses: Floats) -> tuple[Floats, Floats, Floats]:
    """Per patient: doubt from 0 to 1, the cost at stake, and the cost-weighted probabilities.

    With equal error costs, doubt is the chance of being wrong, over its largest possible value.
    Weighting makes unequal costs look the same: doubt is 1 where two diagnoses tie.
    """
    cost_of_missing = np.maximum(losses.sum(axis=1) / (len(losses) - 1), 1e-9)
    weighted = probabilities * cost_of_missing
    stake = weighted.sum(axis=1, keepdims=True)
    risk = (probabilities @ losses).min(axis=1, keepdims=True)
    return risk / (stake * (1 - 1 / len(losses))), stake, weighted / stake


def doubt_terms(probabilities: Floats, losses: Floats) -> Floats:
    """(n, terms), in error prices. The first is doubt itself."""
    unsure, stake, weighted = doubt(probabilities, losses)
    terms = [
        unsure**_POWERS * _SCALES,
        (_PROBABILITY_SCALE * unsure) * (weighted - 1 / len(losses)),
    ]
    if len(losses) > 2:
        terms.append(unsure * np.sqrt(weighted))
    joined: Floats = np.concatenate(terms, axis=1)
    return joined * stake


def impurity(probabilities: Floats) -> Floats:
    """(n, 1): the expected Brier score, which is the most that any test can remove."""
    purity: Floats = (probabilities * probabilities).sum(axis=1, keepdims=True)
    return np.maximum(1 - purity, 1e-9)
