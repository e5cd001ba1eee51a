"""Backward induction: what each edge gains, and where the training patients then go."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.decision import Clock
from workup.predictors import RoundPrices, doubt, general_terms, round_prices
from workup_training.fitting import Target, TestSet, parents_first
from workup_training.methods.pathway.sample import Sample

# Ridge penalties. The doubt terms always matter, but most findings do not, so they are shrunk hard.
_DOUBT_RIDGE, _FINDING_RIDGE = 1.0, 44.0
# The cost of diagnosing with no tests, in error prices: the lowest among the tuning data sets.
_USUAL_STAKE = 0.07


class SearchNode:
    """The data for one set of tests that does not depend on the rest of the graph."""

    def __init__(self, sample: Sample, target: Target, tests: TestSet) -> None:
        self._sample, self._losses, self._done = sample, target.losses, sample.mask(tests)
        self._error_price = target.error_price
        self.probabilities = sample.probabilities(tests)
        referral = sample.referral(target)
        self.referral = referral if referral and referral.by_probability else None
        self.stop = sample.stop(tests, target.losses.astype(np.float32), referral)
        self.guess = self.stop.answer
        # (n, answers): the cost of each answer if the work-up ended here.
        self.errors: Floats = (
            sample.blended_truth(self.probabilities, slice(None)) @ self.stop.losses
        )
        self.at_guess = np.arange(len(sample)) * self.errors.shape[1] + self.guess
        self.prices = sample.prices(self._done) / target.error_price
        common = sample.fit.layout.common_columns
        self.columns = common[sample.fit.layout.revealed(self._done)[common]]
        self.barred, due = sample.obstacles(tests)
        if (flagged := self.stop.flagged) is not None:
            self.barred = flagged[:, None] | (
                np.zeros_like(self._done) if self.barred is None else self.barred
            )
            due = None if due is None else due & ~flagged[:, None]
        # (n,) each, or None: the edge that a clinical rule forces, and the edge that it requires
        # before the patient may stop.
        self.forced: Ints | None = None
        self.instead_of_stopping: Ints | None = None
        self.due: Bools | None = None  # (n, T): tests that every round from here must hold
        self.children: dict[int, TestSet] = {}
        self._find_edges(tests, due)
        self.stop_cost: Floats = self.errors.take(self.at_guess)
        if len(self._owing):
            self.stop_cost[self._owing] += self._owed.of(self._owed.owed[:, None])[:, 0]

    def _find_edges(self, tests: TestSet, due: Bools | None) -> None:
        """Find the edges. Each orders one test, and has that test's index as its key."""
        self.forced, self.instead_of_stopping = _first_of(due), _first_of(self.stop.steps)
        edges = (*self._sample.next_tests(tests), *self.forced_tests)
        self.children = {int(test): self._sample.after(tests, test) for test in edges}

    def ordered(self, edges: Sequence[int]) -> Bools:
        """(edges, T): a mask of the tests that each edge orders."""
        single: Bools = np.array(edges, int)[:, None] == np.arange(len(self._done))
        return single

    def charges(self, edges: list[int]) -> Floats:
        return self.prices[edges]

    @cached_property
    def forced_tests(self) -> list[int]:
        """The edges that a clinical rule forces at least one patient to take."""
        imposed = [each for each in (self.forced, self.instead_of_stopping) if each is not None]
        return [edge for edge in np.unique(imposed).tolist() if edge >= 0]

    def owed_beside(self, edges: list[int]) -> tuple[Floats | int, Floats | int]:
        """Two (edges, n) arrays: the cost of required tests left after each edge, and its saving.

        Both are known exactly, so they are kept out of the regression.
        """
        if not len(rows := self._owing):
            return 0, 0
        prices, ordered = self._owed, self.ordered(edges)
        left, saved = np.zeros((2, len(edges), len(self.guess)), np.float32)
        left[:, rows] = prices.of(prices.owed[:, None] & ~ordered).T
        saved[:, rows] = (prices.of(ordered) - prices.beyond_owed(ordered)).T
        return left, saved

    @cached_property
    def _owing(self) -> Ints:
        owed = [each.any(axis=1) for each in (self.stop.owed, self.due) if each is not None]
        return np.flatnonzero(np.any(owed, axis=0))

    @cached_property
    def _owed(self) -> RoundPrices:
        """The prices of the tests that rules require, for the patients in `_owing`."""
        nothing = np.zeros((len(self._owing), len(self._done)), bool)
        due, owed = (
            nothing if each is None else each[self._owing] for each in (self.due, self.stop.owed)
        )
        rules = self._sample.rules
        prices = round_prices(
            rules, rules.prices(nothing | self._done), due, owed, self._error_price
        )
        return replace(prices, waits=self._sample.waiting / self._error_price)

    @cached_property
    def risk(self) -> Floats:
        """(n,): the expected cost of the answer here."""
        if self.referral is None:
            risk: Floats = (self.probabilities @ self._losses).min(axis=1)
        else:
            risk = (self.probabilities @ self.stop.losses).take(self.at_guess)
        return risk

    @cached_property
    def regression(self) -> tuple[Floats, Floats, Floats]:
        """The (terms, n) rule terms, patient weights, and their ridge Gram matrix, inverted."""
        sample = self._sample
        general = general_terms(self.probabilities, self._losses, self.referral).T
        scores = sample.fit.filled[:, self.columns][sample.rows].T
        terms = np.vstack([general, scores * general[0]]).astype(np.float32)
        unsure, stake, _ = doubt(self.probabilities, self._losses)
        # Inverse-variance weights: the noise in a patient's gain grows with the doubt.
        wrong = unsure * (1 - 1 / len(self._losses))
        weights = (0.25 / (wrong + 0.05) / stake**2)[:, 0].astype(np.float32)
        ridge = np.r_[np.full(len(general), _DOUBT_RIDGE), np.full(len(scores), _FINDING_RIDGE)]
        gram = ((terms * weights) @ terms.T).astype(float)
        return terms, weights, np.linalg.inv(gram + np.diag(ridge))

    def regress(self, targets: Floats) -> Floats:
        """(edges, terms) weights that predict (edges, n) targets."""
        terms, weights, inverse = self.regression
        fitted: Floats = ((targets * weights) @ terms.T) @ inverse
        return fitted


@dataclass(frozen=True)
class NodeRule:
    """One node's fitted decision rule, with each training patient's action and final cost."""

    tests: list[int]  # the edges, by their keys in the node's `children`
    weights: Floats  # (edges, terms)
    action: Ints  # (n,): the edge taken, or -1
    errors: Floats  # (n, answers): each answer's cost, by the probabilities at the final node
    cost: Floats  # (n,): the final error cost, plus the prices paid on the way
    diagnosis: Ints


Solution = dict[TestSet, NodeRule]


class Solver:
    def __init__(self, sample: Sample, target: Target) -> None:
        self.sample, self.target, self.root = sample, target, sample.root
        self._nodes: dict[TestSet, SearchNode] = {}

    def node(self, tests: TestSet) -> SearchNode:
        if tests not in self._nodes:
            self._nodes[tests] = self._new_node(tests)
        return self._nodes[tests]

    @cached_property
    def scale(self) -> float:
        """A factor from 0 to 1 that shrinks the penalties when errors cost less than in tuning.

        With a rare diagnosis, all the errors together may cost less than one usual penalty.
        """
        return min(1.0, float(self.node(self.root).risk.mean()) / _USUAL_STAKE)

    def _new_node(self, tests: TestSet) -> SearchNode:
        return SearchNode(self.sample, self.target, tests)

    def include(self, sets: set[TestSet], tests: TestSet) -> None:
        """Add a node to `sets`, with those to which a clinical rule sends its patients."""
        if tests not in sets:
            sets.add(tests)
            node = self.node(tests)
            for test in node.forced_tests:
                self.include(sets, node.children[test])

    def solve(
        self,
        sets: Collection[TestSet],
        penalties: Mapping[TestSet, float] | None = None,
        earlier: Solution | None = None,
    ) -> Solution:
        """Solve the graph on `sets`, reusing the rules of `earlier` that still hold."""
        closed: set[tuple[TestSet, int]] = set()
        solution = self._induce(sets, penalties, earlier, closed)
        while self.sample.rules.has_repeats and (late := self._late_edges(solution)):
            closed |= late
            solution = self._induce(sets, penalties, solution, closed)
        return solution

    def _late_edges(self, solution: Solution) -> set[tuple[TestSet, int]]:
        """The edges on which some patient would ask for a repeat after its window has closed."""
        rules, late = self.sample.rules, set()
        clock = Clock(rules, np.tile(rules.root, (len(self.sample), 1)))
        for tests, here in self.visitors(solution).items():
            node, rule = self.node(tests), solution[tests]
            for edge, ordered in zip(rule.tests, node.ordered(rule.tests), strict=True):
                takers = here[rule.action[here] == edge]
                if (clock.lapsed(takers) & ordered).any() and edge not in node.forced_tests:
                    late.add((tests, edge))
                clock.wait_for(takers, ordered)
        return late

    def _induce(
        self,
        sets: Collection[TestSet],
        penalties: Mapping[TestSet, float] | None,
        earlier: Solution | None,
        closed: Collection[tuple[TestSet, int]],
    ) -> Solution:
        """Backward induction from the largest set to the smallest, without the `closed` edges."""
        solution: Solution = {}
        for tests in reversed(parents_first(sets)):
            node = self.node(tests)
            edges = {
                test: child
                for test, child in node.children.items()
                if child in solution and (tests, test) not in closed
            }
            if earlier and _still_holds(tests, edges, earlier, solution):
                solution[tests] = earlier[tests]
                continue
            charges = node.charges(list(edges)) + [
                (penalties or {}).get(b, 0) for b in edges.values()
            ]
            onward = [solution[child] for child in edges.values()]
            solution[tests] = _fit_rule(node, list(edges), onward, charges.astype(np.float32))
        return solution

    def visitors(self, solution: Solution) -> dict[TestSet, Ints]:
        arrived = {self.root: [np.arange(len(self.sample))]}
        visitors = {}
        for tests in parents_first(solution):
            if tests not in arrived:
                continue
            here = visitors[tests] = np.concatenate(arrived[tests])
            actions = solution[tests].action[here]
            for test in solution[tests].tests:
                if len(going := here[actions == test]):
                    arrived.setdefault(self.node(tests).children[test], []).append(going)
        return visitors

    def shares(self, solution: Solution) -> dict[TestSet, float]:
        visitors = self.visitors(solution)
        return {tests: len(rows) / len(self.sample) for tests, rows in visitors.items()}


def _first_of(tests: Bools | None) -> Ints | None:
    return None if tests is None else np.where(tests.any(axis=1), tests.argmax(axis=1), -1)


def _still_holds(
    tests: TestSet, edges: dict[int, TestSet], earlier: Solution, solution: Solution
) -> bool:
    return (
        tests in earlier
        and earlier[tests].tests == list(edges)
        and all(solution[child] is earlier.get(child) for child in edges.values())
    )


def _fit_rule(
    node: SearchNode, tests: list[int], onward: list[NodeRule], charges: Floats
) -> NodeRule:
    action = np.full(len(node.guess), -1, np.int16)
    if not tests:
        return NodeRule([], np.zeros((0, 0)), action, node.errors, node.stop_cost, node.guess)
    # Judge both the current and the final answer by the probabilities where the patient stops, so
    # that a test which changes nothing gains exactly 0.
    gains = np.stack([step.errors.take(node.at_guess) - step.cost for step in onward])
    still_owed, saved = node.owed_beside(tests)
    weights = node.regress(gains + still_owed)
    worth = weights.astype(np.float32) @ node.regression[0] - charges[:, None] + saved
    if node.barred is not None:
        worth[node.ordered(tests) @ node.barred.T] = -np.inf
    best = np.zeros(len(action), np.float32)
    for test, edge in zip(tests, worth, strict=True):
        action[edge > best] = test
        np.maximum(best, edge, out=best)
    if (instead := node.instead_of_stopping) is not None:
        action = np.where((action < 0) & np.isin(instead, tests), instead, action)
    if node.forced is not None:
        action = np.where(np.isin(node.forced, tests), node.forced, action)
    errors, cost, diagnosis = node.errors.copy(), node.stop_cost.copy(), node.guess.copy()
    for test, step, charge in zip(tests, onward, charges, strict=True):
        rows = np.flatnonzero(action == test)
        errors[rows] = step.errors.take(rows, axis=0)
        cost[rows] = step.cost[rows] + charge
        diagnosis[rows] = step.diagnosis[rows]
    return NodeRule(tests, weights, action, errors, cost, diagnosis)
