"""Backward induction over sets of tests: Algorithms 1 and 3 of Bernardino et al. 2026."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from workup.arrays import Floats, Ints, first_best
from workup.predictors.papers import KernelGains
from workup_training.fitting import Edge, TestSet, as_mask, build_graph, parents_first
from workup_training.methods.papers.regression import Regressor
from workup_training.methods.papers.space import Space

STOP = -1
_UNCHANGED = 1e-13


@dataclass(frozen=True)
class Move:
    child: TestSet
    price: float  # in the catalogue's currency


def single_tests(space: Space, node: TestSet) -> dict[int, Move]:
    """The moves of the paper's graph, by test."""
    mask = as_mask(node, space.tests)
    prices = space.prices(mask).tolist()
    tests = np.flatnonzero(space.next_tests(mask)).tolist()
    return {test: Move(node | 1 << test, prices[test]) for test in tests}


@dataclass
class ValueNode:
    moves: dict[int, Move]  # to opened nodes only
    # For each move or STOP, the regression weights of its value, before the move's price.
    weights: dict[int, Floats] = field(default_factory=dict)
    value: Floats = field(default_factory=lambda: np.array(np.nan))  # (n,)
    action: Ints = field(default_factory=lambda: np.array(STOP))  # (n,)


class Induction:
    """Solves for the best policy on the opened nodes. Values exclude costs already paid."""

    def __init__(self, regressor: Regressor, error_price: float) -> None:
        self.regressor, self.error_price = regressor, error_price
        self.space = regressor.evidence.space
        self.nodes: dict[TestSet, ValueNode] = {}
        self._penalties: Mapping[TestSet, float] = {}

    def solve(
        self,
        graph: Mapping[TestSet, Mapping[int, Move]],
        penalties: Mapping[TestSet, float] | None = None,
    ) -> None:
        """Algorithm 1, from the largest set to the smallest. A penalty is charged on entry."""
        self.nodes, self._penalties = {}, penalties or {}
        for tests in reversed(parents_first(graph)):
            moves = {step: move for step, move in graph[tests].items() if move.child in graph}
            self.nodes[tests] = ValueNode(moves)
            self._update(tests, [STOP, *moves])

    def open(self, new: TestSet) -> None:
        """Algorithm 3: add one node, and update its ancestors for as long as values change."""
        onward = single_tests(self.space, new).items()
        self.nodes[new] = ValueNode(
            {test: move for test, move in onward if move.child in self.nodes}
        )
        for parent, test in self._parents(new):
            if move := single_tests(self.space, parent).get(test):
                self.nodes[parent].moves[test] = move
        stale = {new: [STOP, *self.nodes[new].moves]}
        # Largest first, so that no node is updated twice.
        queue = [(-new.bit_count(), new)]
        while queue:
            tests = heapq.heappop(queue)[1]
            if not self._update(tests, stale.pop(tests)):
                continue
            for parent, test in self._parents(tests):
                if test in self.nodes[parent].moves:
                    if parent not in stale:
                        heapq.heappush(queue, (-parent.bit_count(), parent))
                    stale.setdefault(parent, []).append(test)

    def _parents(self, tests: TestSet) -> list[tuple[TestSet, int]]:
        held = np.flatnonzero(as_mask(tests, self.space.tests)).tolist()
        return [(tests ^ 1 << test, test) for test in held if tests ^ 1 << test in self.nodes]

    def _update(self, tests: TestSet, stale: list[int]) -> bool:
        """Refit the stale actions, and say whether the node's value changed."""
        node = self.nodes[tests]
        fitted = self.regressor.fit(tests, np.array([self._target(tests, step) for step in stale]))
        node.weights.update(zip(stale, fitted.transpose(2, 0, 1), strict=True))
        steps = [STOP, *sorted(node.moves)]
        weights = np.stack([node.weights[step] for step in steps], axis=2)
        weights[:, 0, 1:] -= [node.moves[step].price / self.error_price for step in steps[1:]]
        q = self.regressor.predict(tests, weights)
        before, node.value = node.value, _value(q)
        node.action = np.array(steps, np.int16)[first_best(q.mean(axis=0).T)]
        return not np.abs(node.value - before).max() < _UNCHANGED

    def _target(self, tests: TestSet, step: int) -> Floats:
        if step == STOP:
            return self.regressor.finishing(tests)
        child = self.nodes[tests].moves[step].child
        return self.nodes[child].value - self._penalties.get(child, 0.0)

    def visitors(self) -> dict[TestSet, Ints]:
        """The patients who reach each node, for the nodes that any reach."""
        order = parents_first(self.nodes)
        arriving = defaultdict(list, {order[0]: [np.arange(len(self.regressor.evidence.labels))]})
        visitors = {}
        for tests in order:
            if tests in arriving:
                node = self.nodes[tests]
                rows = visitors[tests] = np.concatenate(arriving[tests])
                for step in set(node.action[rows].tolist()) - {STOP}:
                    arriving[node.moves[step].child].append(rows[node.action[rows] == step])
        return visitors

    def returns(self) -> Floats:
        """(n,): what each patient really earns, from the root on."""
        earned = np.zeros(len(self.regressor.evidence.labels))
        for tests, rows in self.visitors().items():
            node = self.nodes[tests]
            action = node.action[rows]
            earned[rows[action == STOP]] += self.regressor.finishing(tests)[rows[action == STOP]]
            for step, move in node.moves.items():
                earned[rows[action == step]] -= move.price / self.error_price
        return earned

    def gains(self, *, travelled: bool) -> KernelGains:
        """The decision rules to serve, for the edges that patients took or for all edges."""
        steps: dict[TestSet, Iterable[int]] = {t: node.moves for t, node in self.nodes.items()}
        if travelled:
            taken = ((t, self.nodes[t].action[rows]) for t, rows in self.visitors().items())
            steps = {tests: set(actions.tolist()) - {STOP} for tests, actions in taken}
        edges: list[Edge] = [
            (tests, step, self.nodes[tests].moves[step].child)
            for tests in steps
            for step in steps[tests]
        ]
        graph, order, _ = build_graph(steps, edges, self.space.tests)
        blocks = [self._block(tests, sorted(steps[tests])) for tests in order]
        starts = np.cumsum([0, *map(len, blocks)])
        owner = self.regressor.evidence.classifier.owner
        return KernelGains(graph, owner, starts, np.concatenate(blocks))

    def _block(self, tests: TestSet, steps: list[int]) -> Floats:
        weights = np.stack([self.nodes[tests].weights[s] for s in (STOP, *steps)], 2).mean(axis=0)
        block: Floats = (weights[:, 1:] - weights[:, :1]).ravel()
        return block


def _value(q: Floats) -> Floats:
    """The best action's value. In double Q-learning, each head values the other's choice."""
    chosen = q.max(axis=1) if len(q) == 1 else np.take_along_axis(q[::-1], _best(q), 1)[:, 0]
    value: Floats = chosen.mean(axis=0)
    return value


def _best(q: Floats) -> Ints:
    return np.array([first_best(head.T) for head in q])[:, None]
