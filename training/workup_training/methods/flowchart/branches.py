"""The best branches for one step: up to three runs of bands, and what to do in each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workup.arrays import Floats, Ints
from workup_training.methods.flowchart.scales import Scale


@dataclass(frozen=True, eq=False)
class Branches:
    """An action is a column of the costs that the branches were fitted to."""

    scale: Scale
    stops: tuple[int, ...]  # where each run of bands ends
    actions: tuple[int, ...]  # neighbours differ
    if_missing: int
    # What the step gains merely from who was tested, which will not hold once it does the ordering.
    selection_gain: float

    @cached_property
    def run(self) -> Ints:
        """(n,): each patient's run, or one past the last for those whose branch is left open."""
        runs = np.searchsorted(self.stops, np.arange(self.scale.size), side="right")
        low = runs[self.scale.low]
        return np.where(low == runs[self.scale.high], low, len(self.stops))

    @cached_property
    def action(self) -> Ints:
        action: Ints = np.array([*self.actions, self.if_missing])[self.run]
        return action


def best_branches(scale: Scale, costs: Floats, per_cut: float, onward: int | None) -> Branches:
    """`costs` (n, actions) is weighted by who gets to the step. `onward` goes to the next one."""
    sums = scale.by_band @ costs
    stops, actions = _best_runs(sums[: scale.size], per_cut)
    blank, untested = sums[scale.size :]
    # A test that was not done says nothing of the patient, who therefore goes on if possible.
    if_missing = int((blank + untested).argmin())
    if onward is not None and np.abs(blank).sum() <= np.abs(untested).sum():
        if_missing = onward
    everyone = sums.sum(axis=0)
    gain = everyone.min() - (everyone - untested).min() - untested[if_missing]
    return Branches(scale, stops, actions, if_missing, max(float(gain), 0.0))


def _best_runs(sums: Floats, per_cut: float) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """By dynamic programming over the (bands, actions) costs."""
    total = np.zeros((len(sums) + 1, sums.shape[1]))
    np.cumsum(sums, axis=0, out=total[1:])
    # tables[r][j, a]: the least cost of the first j bands in r + 1 runs, of which the last takes a.
    tables, openings = [total], []
    for _ in range(2):
        openings.append(tables[-1].min(axis=1, keepdims=True) + per_cut - total)
        tables.append(total + np.minimum.accumulate(openings[-1]))
    last = int(np.argmin([table[-1].min() for table in tables]))
    stops, actions = [len(sums)], [int(tables[last][-1].argmin())]
    for run in range(last - 1, -1, -1):
        opening = openings[run][: stops[0] + 1, actions[0]]
        # Where no patient lies between two cut-offs, the one in the middle is the safest.
        ties = np.flatnonzero(opening == opening.min())
        stops.insert(0, int(ties[len(ties) // 2]))
        actions.insert(0, int(tables[run][stops[0]].argmin()))
    return tuple(stops), tuple(actions)
