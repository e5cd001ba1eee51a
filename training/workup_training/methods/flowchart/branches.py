"""Finds the best branches for one step of a flowchart.

A step's finding or score is cut into ordered ranges, called bands. Adjacent bands are merged into
at most three runs, and each run is a branch with its own action.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from workup.arrays import TIE, Floats, Ints
from workup_training.methods.flowchart.scales import Scale


@dataclass(frozen=True, eq=False)
class Branches:
    """One step's branches. Each action is a column index in the costs that they were fitted to."""

    scale: Scale
    stops: tuple[int, ...]  # where each run of bands ends
    actions: tuple[int, ...]  # one for each run; adjacent runs have different actions
    if_missing: int
    # The gain that comes only from which patients happened to be tested. It vanishes once the step
    # orders the test for everyone.
    selection_gain: float

    @cached_property
    def run(self) -> Ints:
        """(n,): each patient's run of bands, or the number of runs if their branch is undecided."""
        runs = np.searchsorted(self.stops, np.arange(self.scale.size), side="right")
        low = runs[self.scale.low]
        return np.where(low == runs[self.scale.high], low, len(self.stops))

    @cached_property
    def action(self) -> Ints:
        action: Ints = np.array([*self.actions, self.if_missing])[self.run]
        return action


@dataclass(frozen=True)
class Actions:
    """What a step may do, as columns of its costs."""

    for_bands: Ints  # the actions that a run of bands may take
    refer: int
    onward: int
    rule_outs: Ints
    tests_further: bool  # the next step reads only tests that have not been ordered yet


def best_branches(scale: Scale, costs: Floats, per_cut: float, actions: Actions) -> Branches:
    """The cheapest branches, given (n, actions) `costs` weighted by who reaches the step."""
    sums = scale.by_band @ costs
    # A patient whose branch cannot be decided is referred, so costs are relative to a referral.
    beyond_referral = costs[:, actions.for_bands] - costs[:, [actions.refer]]
    stops, chosen = _best_runs(scale.run_totals(beyond_referral), per_cut)
    taken = actions.for_bands[list(chosen)]
    # A patient with a missing result is never given an answer. They go on to the next test only if
    # this step could at most have ruled them out, since later steps were fitted for no one else.
    harmless = np.isin(taken, [actions.onward, *actions.rule_outs]).all()
    goes_on = actions.tests_further and harmless and actions.onward in taken
    if_missing = actions.onward if goes_on else actions.refer
    untested, everyone = sums[-1], sums.sum(axis=0)
    best_for_all, best_for_tested = (
        each[actions.for_bands].min() for each in (everyone, everyone - untested)
    )
    gain = best_for_all - best_for_tested - untested[if_missing]
    return Branches(scale, stops, tuple(taken.tolist()), if_missing, max(float(gain), 0.0))


def _best_runs(totals: Floats, per_cut: float) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The cheapest split into runs, by dynamic programming over (start, stop, actions) costs."""
    least = totals.min(axis=2)
    least[np.tril_indices(len(least))] = np.inf
    # tables[r][j]: the least cost of the first j bands in r + 1 runs.
    tables = [least[0]]
    for _ in range(2):
        tables.append((tables[-1][:, None] + least).min(axis=0) + per_cut)
    stops = [len(least) - 1]
    for table in reversed(tables[: int(np.argmin([table[-1] for table in tables]))]):
        costs = table + least[:, stops[0]]
        # Where no patient lies between two cut-offs, the one in the middle is the safest.
        ties = np.flatnonzero(costs <= costs.min() + TIE)
        stops.insert(0, int(ties[len(ties) // 2]))
    return tuple(stops), tuple(int(totals[run].argmin()) for run in pairwise((0, *stops)))
