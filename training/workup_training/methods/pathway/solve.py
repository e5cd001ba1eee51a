"""Backward induction: what each edge gains, and where the training patients then go."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workup.arrays import Floats, Ints
from workup.predictors import doubt, doubt_terms
from workup_training.fitting import Target, TestSet, parents_first
from workup_training.methods.pathway.sample import Sample

# Ridge penalties. The doubt terms always matter, but most findings do not, so they are shrunk hard.
_DOUBT_RIDGE, _FINDING_RIDGE = 1.0, 44.0


class SearchNode:
    """What holds at one set of tests, whichever other nodes the graph has."""

    def __init__(self, sample: Sample, target: Target, tests: TestSet) -> None:
        self._sample, self._losses, self._done = sample, target.losses, sample.mask(tests)
        self.probabilities = sample.probabilities(tests)
        losses = target.losses.astype(np.float32)
        self.guess: Ints = (self.probabilities @ losses).argmin(axis=1)
        # (n, K): what each diagnosis would cost if the work-up ended here.
        self.errors: Floats = sample.blended_truth(self.probabilities, slice(None)) @ losses
        self.at_guess = np.arange(len(sample)) * len(losses) + self.guess
        self.stop_cost: Floats = self.errors.take(self.at_guess)
        self.prices = sample.prices(self._done) / target.error_price
        self.barred, self.forced = sample.obstacles(tests)
        forced = np.zeros(0, int) if self.forced is None else self.forced
        self.forced_tests: list[int] = np.unique(forced[forced >= 0]).tolist()
        self.children = {
            int(test): sample.after(tests, test)
            for test in (*sample.next_tests(tests), *self.forced_tests)
        }
        self.columns = np.flatnonzero(self._done[sample.fit.layout.test])

    @cached_property
    def risk(self) -> Floats:
        risk: Floats = (self.probabilities @ self._losses).min(axis=1)
        return risk

    @cached_property
    def regression(self) -> tuple[Floats, Floats, Floats]:
        """The (terms, n) rule terms, patient weights, and their ridge Gram matrix, inverted."""
        sample = self._sample
        general = doubt_terms(self.probabilities, self._losses).T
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
    """The solved rule at one node, and what follows from it for each patient."""

    tests: list[int]
    weights: Floats  # (edges, terms)
    action: Ints  # (n,): the test ordered, or -1
    errors: Floats  # (n, K): the cost of each diagnosis, judged where the patient stops
    cost: Floats  # (n,): the error cost there, plus the prices on the way
    diagnosis: Ints


Solution = dict[TestSet, NodeRule]


class Solver:
    def __init__(self, sample: Sample, target: Target) -> None:
        self.sample, self.target, self.root = sample, target, sample.root
        self._nodes: dict[TestSet, SearchNode] = {}

    def node(self, tests: TestSet) -> SearchNode:
        if tests not in self._nodes:
            self._nodes[tests] = SearchNode(self.sample, self.target, tests)
        return self._nodes[tests]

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
        """From the largest set to the smallest. Rules of `earlier` that still hold are kept."""
        solution: Solution = {}
        for tests in reversed(parents_first(sets)):
            node = self.node(tests)
            edges = {test: child for test, child in node.children.items() if child in solution}
            if earlier and _still_holds(tests, edges, earlier, solution):
                solution[tests] = earlier[tests]
                continue
            charges = [node.prices[a] + (penalties or {}).get(b, 0) for a, b in edges.items()]
            onward = [solution[child] for child in edges.values()]
            solution[tests] = _fit_rule(node, list(edges), onward, np.array(charges, np.float32))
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
    # Both diagnoses are judged where the patient stops, so a test that changes nothing scores 0.
    gains = np.stack([step.errors.take(node.at_guess) - step.cost for step in onward])
    weights = node.regress(gains)
    worth = weights.astype(np.float32) @ node.regression[0] - charges[:, None]
    if node.barred is not None:
        worth[node.barred[:, tests].T] = -np.inf
    best = np.zeros(len(action), np.float32)
    for test, edge in zip(tests, worth, strict=True):
        action[edge > best] = test
        np.maximum(best, edge, out=best)
    if node.forced is not None:
        action = np.where(np.isin(node.forced, tests), node.forced, action)
    errors, cost, diagnosis = node.errors.copy(), node.stop_cost.copy(), node.guess.copy()
    for test, step, charge in zip(tests, onward, charges, strict=True):
        rows = np.flatnonzero(action == test)
        errors[rows] = step.errors.take(rows, axis=0)
        cost[rows] = step.cost[rows] + charge
        diagnosis[rows] = step.diagnosis[rows]
    return NodeRule(tests, weights, action, errors, cost, diagnosis)
