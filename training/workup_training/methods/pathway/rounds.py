"""Searches for a pathway whose edges may order several tests, for when waiting has a price.

The candidate nodes come from pathways that order one test at a time. If node B has all of node A's
tests, the extra ones form a candidate round from A. Backward induction then chooses among them.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import round_prices
from workup_training.fitting import Target, TestSet, as_set
from workup_training.methods.pathway.prune import trimmed
from workup_training.methods.pathway.sample import Sample
from workup_training.methods.pathway.solve import SearchNode, Solution, Solver

# All three were chosen by hand. With at most this many tests, every subset is a candidate.
_FEW_TESTS = 6
_BUSIEST = 24  # nodes of each one-at-a-time pathway that become candidates
_RARE_EDGE = 0.02  # a round that a smaller share of patients take was most likely chosen by noise


class RoundNode(SearchNode):
    """A node whose edges are rounds. Each edge's key is the solver's number for its child."""

    def __init__(self, solver: "RoundSolver", tests: TestSet) -> None:
        self._solver = solver
        super().__init__(solver.sample, solver.target, tests)

    def ordered(self, edges: Sequence[int]) -> Bools:
        masks = [self._sample.mask(self._solver.sets[edge]) for edge in edges]
        added = np.array(masks, bool).reshape(len(edges), len(self._done)) & ~self._done
        ordered: Bools = added & ~self._sample.rules.free
        return ordered

    def charges(self, edges: list[int]) -> Floats:
        rules, done = self._sample.rules, self._done[None]
        nothing = np.zeros_like(done)
        prices = round_prices(rules, rules.prices(done), nothing, nothing, self._error_price)
        cost: Floats = prices.of(self.ordered(edges))[0]
        return cost

    def _find_edges(self, tests: TestSet, due: Bools | None) -> None:
        sample, solver, rules = self._sample, self._solver, self._sample.rules
        wider = [each for each in solver.candidates if each & tests == tests and each != tests]
        edges = np.array([solver.number(each) for each in wider], int)
        added = np.array([sample.mask(each & ~tests) for each in wider], bool).reshape(
            -1, len(rules.cost)
        )
        legal: Bools = ~(added @ rules.apart & added & ~rules.free).any(axis=1)
        legal &= rules.room(added | self._done, sample.max_tests) >= 0
        self.children = {int(edge): solver.sets[edge] for edge in edges[legal]}
        steps = self.stop.steps
        if due is not None:
            self.due = due
            steps = due if steps is None else np.where(due.any(axis=1, keepdims=True), due, steps)
        if steps is not None:
            self.instead_of_stopping = self._edges_for(steps)

    def _edges_for(self, rounds: Bools) -> Ints:
        """(n,): the edge that orders exactly each patient's round, or -1 if that is empty."""
        distinct, place = np.unique(rounds, axis=0, return_inverse=True)
        edges = np.full(len(distinct), -1)
        for row in np.flatnonzero(distinct.any(axis=1)):
            child = as_set(self._sample.rules.with_free(self._done | distinct[row]))
            edges[row] = self._solver.number(child)
            self.children[int(edges[row])] = child
        return edges[place.ravel()]


class RoundSolver(Solver):
    def __init__(self, sample: Sample, target: Target, candidates: Iterable[TestSet]) -> None:
        super().__init__(sample, target)
        self.candidates = sorted(candidates)
        self.sets: list[TestSet] = []
        self._numbers: dict[TestSet, int] = {}

    def number(self, tests: TestSet) -> int:
        if tests not in self._numbers:
            self._numbers[tests] = len(self.sets)
            self.sets.append(tests)
        return self._numbers[tests]

    def _new_node(self, tests: TestSet) -> SearchNode:
        return RoundNode(self, tests)


def in_rounds(
    sample: Sample, target: Target, busiest: Iterable[dict[TestSet, float]]
) -> tuple[Solver, Solution]:
    """Solve a graph of rounds, whose candidate nodes are the busiest of other pathways."""
    solver = RoundSolver(sample, target, _candidates(sample, busiest))
    sets: set[TestSet] = set()
    for tests in solver.candidates:
        solver.include(sets, tests)
    return solver, trimmed(solver, solver.solve(sets))


def without_rare_rounds(solver: Solver, solution: Solution) -> Solution:
    """Remove the edges that few patients take, the rarest half first, so the rest can gain them."""
    while True:
        rare = sorted(
            (takers, tests, edge)
            for tests, rows in solver.visitors(solution).items()
            for edge in solution[tests].tests
            if edge not in solver.node(tests).forced_tests
            and (takers := (solution[tests].action[rows] == edge).sum())
            < _RARE_EDGE * len(solver.sample)
        )
        if not rare:
            return solution
        for _, tests, edge in rare[: (len(rare) + 1) // 2]:
            del solver.node(tests).children[edge]
        solution = trimmed(solver, solver.solve(solution, earlier=solution))


def _candidates(sample: Sample, busiest: Iterable[dict[TestSet, float]]) -> set[TestSet]:
    """The most visited nodes, those with their tests' groups added, and unions of top pairs."""
    rules, found = sample.rules, {sample.root}
    priced = np.flatnonzero(~rules.root & ~rules.free)
    if len(priced) <= _FEW_TESTS:
        subsets = (some for size in range(len(priced) + 1) for some in combinations(priced, size))
        found |= {sample.root | sum(1 << int(test) for test in some) for some in subsets}
    else:
        ranked = [sorted(shares, key=shares.__getitem__)[::-1][:_BUSIEST] for shares in busiest]
        found |= {tests for nodes in ranked for tests in nodes}
        used = np.any([sample.mask(tests) for tests in found], axis=0)
        found |= {tests | as_set(sample.mask(tests) @ rules.same_group & used) for tests in found}
        leading = {tests for nodes in ranked for tests in nodes[: _BUSIEST // 4]}
        found |= {a | b for a, b in combinations(leading, 2)} | {as_set(used)}
    masks = np.array([sample.mask(tests) for tests in found])
    masks = rules.with_free(rules.with_prerequisites(masks, np.zeros_like(masks)))
    return {sample.root} | {
        as_set(mask) for mask in masks[rules.room(masks, sample.max_tests) >= 0]
    }
