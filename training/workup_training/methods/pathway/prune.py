"""Shrinks a grown graph to a pathway, and writes it down as a policy."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from workup.predictors import Navigator, Pathway, general_terms
from workup_training.fitting import TestSet, build_graph, regularise
from workup_training.methods.pathway.solve import Solution, Solver

_ALPHA, _Q = 0.002, 0.5  # a node that a share μ of patients visit is charged α·μ^q, in error prices
# Explanations say that a test follows, if this share of a node's patients go on to have it.
_NEARLY_ALL = 0.9
# Up to this size, every removal is tried. A larger graph drops its least visited nodes, for speed.
_COMPARED_NODES = 14


def regularised(solver: Solver, grown: Solution) -> Solution:
    def solve(penalties: Mapping[TestSet, float]) -> Mapping[TestSet, float]:
        return solver.shares(solver.solve(penalties, penalties))

    alpha = _ALPHA * solver.scale
    kept = regularise(solve, solver.shares(grown), alpha, _Q, relative=True)
    return trimmed(solver, solver.solve(kept))


def trimmed(solver: Solver, solution: Solution) -> Solution:
    """Drop the nodes that nobody visits, until everyone's route is stable."""
    while len(visited := solver.visitors(solution)) < len(solution):
        solution = solver.solve(visited, earlier=solution)
    return solution


def within(solver: Solver, solution: Solution, max_nodes: int) -> Solution:
    """Remove the nodes whose loss costs least, until the pathway fits."""
    while len(solution) > max_nodes:
        # If only nodes that a clinical rule needs are left, `max_nodes` wins and one of them goes.
        # Its patients then leave the pathway.
        optional = _optional(solver, solution) or [t for t in solution if t != solver.root]
        solution = _smaller(solver, solution, optional, max_nodes)
    return solution


def ever_smaller(solver: Solver, solution: Solution) -> Iterator[Solution]:
    """Yield the solution, then ever smaller ones, until only the nodes that rules need are left."""
    yield solution
    while optional := _optional(solver, solution):
        yield (solution := _smaller(solver, solution, optional, 1))


def _optional(solver: Solver, solution: Solution) -> list[TestSet]:
    """The nodes that no clinical rule needs, the least visited first."""
    nodes = map(solver.node, solution)
    needed = {solver.root, *(node.children[test] for node in nodes for test in node.forced_tests)}
    shares = solver.shares(solution)
    return sorted(shares.keys() - needed, key=lambda tests: (shares[tests], -tests))


def _smaller(solver: Solver, solution: Solution, optional: list[TestSet], least: int) -> Solution:
    def without(removed: Collection[TestSet]) -> Solution:
        return trimmed(solver, solver.solve(solution.keys() - removed, earlier=solution))

    cost, size = solution[solver.root].cost.mean(), len(solution)
    if size > _COMPARED_NODES:
        return without(optional[: min(size // 8, size - least)])
    smaller = [without([tests]) for tests in optional]
    # Removing one node can strand others, so compare the cost per node removed.
    return min(
        smaller,
        key=lambda left: (left[solver.root].cost.mean() - cost) / (size - max(len(left), least)),
    )


def as_pathway(solver: Solver, solution: Solution, navigator: Navigator) -> Pathway:
    sample, visitors = solver.sample, solver.visitors(solution)
    edges = [
        (tests, test, solver.node(tests).children[test])
        for tests, step in solution.items()
        for test in step.tests
    ]
    graph, nodes, edges = build_graph(solution, edges, len(sample.rules.cost))
    root = solver.node(solver.root)
    general = general_terms(root.probabilities[:1], solver.target.losses, root.referral).shape[1]
    gains, changes = np.zeros((2, len(edges), general + sample.fit.filled.shape[1]))
    for edge, (tests, test, child) in enumerate(edges):
        node, step = solver.node(tests), solution[tests]
        columns, slot = np.r_[:general, general + node.columns], step.tests.index(test)
        gains[edge, columns] = step.weights[slot]
        changes[edge, columns] = node.regress((solution[child].diagnosis != node.guess)[None])[0]
    reached = np.zeros((len(sample), graph.sets.shape[1]), bool)
    for tests, done in zip(nodes, graph.sets, strict=True):
        reached[visitors[tests]] |= done
    needed = np.array([reached[visitors[tests]].mean(axis=0) for tests in nodes])
    rules = gains, changes, (needed >= _NEARLY_ALL) & ~graph.sets, navigator
    if sample.rules.has_waiting:
        rounds = graph.sets[graph.child] & ~graph.sets[graph.parent] & ~sample.rules.free
        first = (rounds & sample.rules.ready(graph.sets[graph.parent])).argmax(axis=1)
        graph = replace(graph, test=first, rounds=rounds)
    return Pathway(graph, *rules, confirms_prerequisites=True)
