"""`wang`: a few groups of tests, each ordered whole (Wang, Trapeznikov and Saligrama 2015).

As in Bernardino et al. 2026, it runs on their estimators in place of decision trees.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, first_best
from workup.model import OperatingPoint
from workup.predictors import Choice, Options, Unexplained
from workup.predictors.papers import KernelGains
from workup_training.fitting import Fitted, Target, Task, TestSet, as_mask, as_set
from workup_training.methods.papers import options
from workup_training.methods.papers.evidence import Logits, learn_evidence, validation_rows
from workup_training.methods.papers.induction import Induction, Move
from workup_training.methods.papers.regression import Regressor
from workup_training.methods.papers.space import Space

_GROUP_COUNTS = (1, 2, 4)
_MOST_ADDITIONS = 20


@dataclass(frozen=True)
class GroupPolicy(Unexplained):
    """Orders tests in groups.

    It retraces its choices from the root, and asks for the remaining tests of the first group that
    is unfinished.
    """

    kind: ClassVar[str] = "groups"

    gains: KernelGains  # an edge's `test` is the number of its group
    prices: Floats  # per edge, in error prices

    def choose(self, offered: Options) -> Choice:
        graph = self.gains.graph
        worth, node = np.full(offered.done.shape, -np.inf), np.zeros(len(offered.done), int)
        for here in np.unique(graph.parent):
            rows, edges = np.flatnonzero(node == here), graph.edges_of(here)
            net = self.gains.at(here, offered.scores[rows]) - self.prices[edges]
            going = net.max(axis=1) > TIE
            rows, child = rows[going], graph.child[edges][first_best(net)[going]]
            wanted = graph.sets[child] & offered.allowed[rows]
            worth[rows] = np.where(wanted, 1.0, -np.inf)
            node[rows] = np.where(wanted.any(axis=1), -1, child)
        return Choice(worth, np.full(len(node), -1))


def grow_groups(evidence: Logits, losses: Floats, rows: Bools, count: int) -> Iterator[Bools]:
    """The (count, T) groups after each greedy addition, so each result has a larger budget.

    The aim is that at least one group diagnoses every patient correctly. Each step adds the test,
    to any group, that does most for this aim per unit of price.
    """
    space = evidence.space
    groups = np.tile(space.root, (count, 1))
    rewards = np.full((count, rows.sum()), 1 - losses.max())
    for _ in range(_MOST_ADDITIONS):
        best, aim = (TIE, -1, groups[0], rewards[0]), rewards.max(axis=0).mean()
        for number, group in enumerate(groups):
            trials = space.closed(group | np.eye(space.tests, dtype=bool))[~group]
            trials = trials[space.room(trials) >= 0]
            if len(trials):
                tried = evidence.rewards(trials, losses)[rows]
                others = np.delete(rewards, number, axis=0).max(axis=0, initial=1 - losses.max())
                gain = np.maximum(tried, others[:, None]).mean(axis=0) - aim
                merit = gain / (space.tariff.share(trials) - space.tariff.share(group[None]) + TIE)
                if merit[pick := merit.argmax()] > best[0]:
                    best = merit[pick], number, trials[pick], tried[:, pick]
        if best[1] < 0:
            return
        groups[best[1]], rewards[best[1]] = best[2:]
        yield groups.copy()


def unions(space: Space, groups: Bools) -> dict[TestSet, dict[int, Move]]:
    """The search graph: a node for each union of groups, and a move for each group to add."""
    graph: dict[TestSet, dict[int, Move]] = {}
    waiting = [as_set(space.root)]
    while waiting:
        if (node := waiting.pop()) not in graph:
            mask = as_mask(node, space.tests)
            wider = groups | mask
            prices = space.tariff.total(wider) - space.tariff.total(mask[None])
            usable = np.flatnonzero((wider != mask).any(axis=1) & (space.room(wider) >= 0))
            graph[node] = {int(g): Move(as_set(wider[g]), prices[g]) for g in usable}
            waiting += [move.child for move in graph[node].values()]
    return graph


def fit_wang(task: Task) -> Fitted:
    fixed = options.GROUPS.given(task.options)
    evidence, held = learn_evidence(task), validation_rows(task)
    task.progress("Grouping the tests")
    counts = _GROUP_COUNTS if fixed is None else (int(fixed),)
    candidates = {
        key: [groups for count in counts for groups in grow_groups(evidence, losses, ~held, count)]
        for key, losses in {t.losses.tobytes(): t.losses for t in task.targets}.items()
    }
    points = task.runner.map(partial(_point, evidence, held, candidates), task.targets)
    return Fitted(evidence.classifier, tuple(points))


def _point(
    evidence: Logits, held: Bools, candidates: dict[bytes, list[Bools]], target: Target
) -> OperatingPoint:
    """Choose the number of groups and their budget on `held`, then solve on everyone."""
    space = evidence.space
    trial = Induction(Regressor(evidence, target, ~held[None]), target.error_price)

    def validation_return(groups: Bools) -> float:
        trial.solve(unions(space, groups))
        return float(trial.returns()[held].mean())

    groups = max([space.root[None], *candidates[target.losses.tobytes()]], key=validation_return)
    everyone = np.ones_like(held)[None]
    final = Induction(Regressor(evidence, target, everyone), target.error_price)
    final.solve(unions(space, groups))
    gains = final.gains(travelled=False)
    totals = space.tariff.total(gains.graph.sets) / target.error_price
    policy = GroupPolicy(gains, totals[gains.graph.child] - totals[gains.graph.parent])
    return OperatingPoint(target.error_price, target.losses, policy)
