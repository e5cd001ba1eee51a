"""Who had a test or a confirmed diagnosis, and which kinds of patient never did."""

import numpy as np

from workup.adjustment.regression import logistic, most_related, standardised, with_bends
from workup.arrays import Bools, Floats

# With fewer records than this, nothing is assumed about anyone who lacks one. Chosen by hand.
FEWEST_RECORDS = 10
# A group with no record is no accident if as many patients beside it have this many records. Where
# selection merely fades away, its tail seldom passes this test: see benchmarks/routine.
_RECORDS_BESIDE = 30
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
        for place in np.flatnonzero(beyond.sum(axis=0) >= _RECORDS_BESIDE):
            trait, group = ends[:, place], beyond[:, place]
            size = int(group.sum())
            # All who tie with the last neighbour count, in proportion.
            limit = np.quantile(trait, min(2 * size / len(trait), 1), method="lower")
            beside = selected[~group & (trait <= limit)]
            if size > len(trait) / 2 or beside.mean() * size >= _RECORDS_BESIDE:
                never |= group
    return never
