"""The policy of Bernardino et al. 2026: a kernel regression for each step of a graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.predictors.interfaces import Graph
from workup.predictors.options import Options
from workup.predictors.papers.kernel import averaged
from workup.predictors.plan import Outlook
from workup.predictors.scoring_policy import Choice, ScoringPolicy


@dataclass(frozen=True)
class KernelGains:
    """Predicts each edge's gain over stopping, before its price, from its parent node's tests."""

    kind: ClassVar[str] = "kernel_gains"

    graph: Graph
    owner: Ints  # (D,): the test that each score comes from
    starts: Ints  # (N + 1,): where each node's weights begin
    weights: Floats  # node by node, (1 + its scores, its edges), the intercepts first

    def at(self, node: int, scores: Floats) -> Floats:
        """(n, the node's edges)."""
        read = averaged(scores[:, self.graph.sets[node][self.owner]])
        block = self.weights[self.starts[node] : self.starts[node + 1]]
        block = block.reshape(read.shape[1] + 1, len(block) // (read.shape[1] + 1))
        gains: Floats = read @ block[1:] + block[0]
        return gains


@dataclass(frozen=True)
class KernelPolicy(ScoringPolicy):
    """Follows `pathway`. A patient who is off it is walked through every set that was searched."""

    kind: ClassVar[str] = "kernel_policy"

    pathway: KernelGains
    searched: KernelGains
    # Nodes of `searched` where a walk may begin: the root, and those that offer every test.
    entries: Ints

    @property
    def graph(self) -> Graph:
        return self.pathway.graph

    def choose(self, options: Options) -> Choice:
        worth = np.full(options.done.shape, -np.inf)
        node = _largest_within(self.graph.sets, options.done)
        node[(self.graph.sets[node] != options.done).any(axis=1)] = -1
        for here in np.unique(node[node >= 0]):
            rows = np.flatnonzero(node == here)
            cells = np.ix_(rows, self.graph.test[self.graph.edges_of(here)])
            worth[cells] = self.pathway.at(here, options.scores[rows]) - options.prices[cells]
        blocked = ~options.allowed[np.arange(len(node)), first_best(worth)]
        node[blocked & (worth.max(axis=1) > TIE)] = -1
        if len(rows := np.flatnonzero(node < 0)):
            worth[rows] = self._walk(options.take(rows))
        if not options.explain:
            return Choice(worth, node)
        gain = np.where(np.isfinite(worth), worth + options.prices, np.nan)
        return Choice(worth, node, outlook=Outlook(gain=gain, change=np.full(gain.shape, np.nan)))

    def _walk(self, options: Options) -> Floats:
        """Follow the rules to a test to order, skipping at no price those that are done.

        A test that cannot be had is skipped too, but only if no other edge is worth taking.
        """
        graph = self.searched.graph
        worth = np.full(options.done.shape, -np.inf)
        # A rule ignores results outside its node, so cap its gain at the patient's true remaining
        # risk.
        doubt = (options.probabilities @ options.losses).min(axis=1, keepdims=True)
        node = self.entries[_largest_within(graph.sets[self.entries], options.done)]
        while (node >= 0).any():
            here = node[node >= 0].min()
            rows, edges = np.flatnonzero(node == here), graph.edges_of(here)
            node[rows] = -1
            if edges.start == edges.stop:
                continue
            cells = np.ix_(rows, graph.test[edges])
            done, gains = options.done[cells], self.searched.at(here, options.scores[rows])
            net = gains - np.where(done, 0.0, options.prices[cells])
            step = _best_of(net, done | options.allowed[cells])
            step = np.where(step < 0, _best_of(net, options.lost[cells]), step)
            passes = (step >= 0) & ~options.allowed[rows, graph.test[edges][step]]
            node[rows[passes]] = graph.child[edges][step[passes]]
            bounded = np.minimum(gains, doubt[rows]) - options.prices[cells]
            worth[cells] = np.where(passes[:, None] | done, -np.inf, bounded)
        return worth


def _largest_within(sets: Bools, done: Bools) -> Ints:
    """Per patient, the index of the last set whose tests are all done, or 0 if there is none."""
    within = (~done).astype(np.float32) @ sets.T.astype(np.float32) == 0
    within[:, 0] = True
    last: Ints = len(sets) - 1 - within[:, ::-1].argmax(axis=1)
    return last


def _best_of(worth: Floats, among: Bools) -> Ints:
    """Per row, the best of the marked columns, or -1 if none is above zero."""
    worth = np.where(among, worth, -np.inf)
    return np.where(worth.max(axis=1) > TIE, first_best(worth), -1)
