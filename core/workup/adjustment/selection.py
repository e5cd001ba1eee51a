"""Who had a test or a confirmed diagnosis, and which kinds of patient never did."""

import numpy as np

from workup.adjustment.regression import logistic, most_related, standardised, with_bends
from workup.arrays import Bools, Floats

# With fewer records than this, nothing is assumed about anyone who lacks one. Chosen by hand.
FEWEST_RECORDS = 10
# A group with no record is no accident if its neighbours' rate makes that as unlikely as e to the
# minus this. It is strict, since selection that merely fades away must not pass for such a group.
_SURPRISE = 30
_PENALTY = 3.0
_MOST_ROWS = 20_000  # that the regression is fitted on, for speed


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
    """The patients at either end of any of the (n, m) `traits`, where nobody was selected."""
    if selected.sum() < FEWEST_RECORDS:
        return ~selected
    never = np.zeros(len(selected), bool)
    for ends in (traits, -traits):
        beyond = ends < ends[selected].min(axis=0)
        for place in np.flatnonzero(beyond.sum(axis=0) >= FEWEST_RECORDS):
            trait, group = ends[:, place], beyond[:, place]
            size = int(group.sum())
            # All who tie with the last neighbour count, in proportion.
            limit = np.quantile(trait, min(2 * size / len(trait), 1), method="lower")
            beside = selected[~group & (trait <= limit)]
            surprise = -size * np.log(1 - beside.sum() / (len(beside) + 1))
            if size > len(trait) / 2 or surprise >= _SURPRISE:
                never |= group
    return never
