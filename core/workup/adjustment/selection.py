"""Who had a test or a confirmed diagnosis, and which kinds of patient never did."""

import numpy as np

from workup.adjustment.regression import logistic, most_related, standardised, with_bends
from workup.arrays import Bools, Floats

# With fewer patients tested or confirmed than this, all the others count as never selected, so
# their figures are given as a range. Chosen by hand.
FEWEST_RECORDS = 10
# A subgroup counts as never selected if chance cannot explain that nobody in it was: at its
# neighbours' rate, the probability must be below exp(-_SURPRISE). The limit is strict, so that a
# gradual decline in selection does not count.
_SURPRISE = 30
_PENALTY = 3.0
_MOST_ROWS = 20_000  # the regression is fitted on at most this many rows, for speed


def propensity(findings: Floats, risk: Floats, selected: Bools) -> Floats:
    """The log odds of being selected, standardised. `risk` is an index of how ill each looked."""
    outcome = selected.astype(float)
    related = findings[:, most_related(findings, outcome[:, None])]
    inputs = np.column_stack([np.ones(len(risk)), with_bends(risk), related])
    penalties = np.r_[0.01, np.full(inputs.shape[1] - 1, _PENALTY)]
    weights = np.zeros(len(risk))
    weights[:: 1 + len(risk) // _MOST_ROWS] = 1
    return standardised(logistic(inputs, outcome, weights, penalties, offset=0 * weights))


def never_selected(traits: Floats, selected: Bools) -> Bools:
    """Marks groups at an extreme of any of the (n, m) `traits` in which nobody was selected."""
    if selected.sum() < FEWEST_RECORDS:
        return ~selected
    never = np.zeros(len(selected), bool)
    for ends in (traits, -traits):
        beyond = ends < ends[selected].min(axis=0)
        for place in np.flatnonzero(beyond.sum(axis=0) >= FEWEST_RECORDS):
            trait, group = ends[:, place], beyond[:, place]
            size = int(group.sum())
            # The neighbours are the next `size` patients by this trait, including any ties.
            limit = np.quantile(trait, min(2 * size / len(trait), 1), method="lower")
            beside = selected[~group & (trait <= limit)]
            surprise = -size * np.log(1 - beside.sum() / (len(beside) + 1))
            if size > len(trait) / 2 or surprise >= _SURPRISE:
                never |= group
    return never
