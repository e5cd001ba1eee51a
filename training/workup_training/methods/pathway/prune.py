"""Shrinks a grown graph to a pathway, and writes it down as a policy."""

from collections.abc import Mapping

import numpy as np

from workup.predictors import Navigator, Pathway, doubt_terms
from workup_training.fitting import TestSet, build_graph, regularise
from workup_training.methods.pathway.solve import Solution, Solver

_ALPHA, _Q = 0.002, 0.5  # a node that a share μ of patients visit is charged α·μ^q, in error prices
_NEARLY_ALL = (
    0.9  # explanations say that a test follows, if this share of a node's patients have it
)


def regularised(solver: Solver, grown: Solution) -> Solution:
    def solve(penalties: Mapping[TestSet, float]) -> Mapping[TestSet, float]:
        return solver.shares(solver.solve(penalties, penalties))

    # If every error costs less than one error price, the penalty shrinks in proportion.
    alpha = _ALPHA * min(1.0, solver.target.losses.max())
    kept = regularise(solve, solver.shares(grown), alpha, _Q, relative=True)
    return trimmed(solver, solver.solve(kept))


def trimmed(solver: Solver, solution: Solution) -> Solution:
    """Drop the nodes that nobody visits, until everyone's route is stable."""
    while len(visited := solver.visitors(solution)) < len(solution):
        solution = solver.solve(visited, earlier=solution)
    return solution


def within(solver: Solver, solution: Solution, max_nodes: int) -> Solution:
    """Remove the node whose loss costs least, until the pathway fits."""
    while len(solution) > max_nodes:
        visitors = solver.visitors(solution)
        optional = [tests for tests in visitors if tests != solver.root]
        without = (
            trimmed(solver, solver.solve(solution.keys() - {tests}, earlier=solution))
            for tests in optional
        )
        cost, size = solution[solver.root].cost.mean(), len(solution)
        # Removing one node can strand others, so the loss is shared among those that must go.
        solution = min(
            without,
            key=lambda smaller: (
                (smaller[solver.root].cost.mean() - cost) / (size - max(len(smaller), max_nodes))
            ),
        )
    return solution


def as_pathway(solver: Solver, solution: Solution, navigator: Navigator) -> Pathway:
    sample, visitors = solver.sample, solver.visitors(solution)
    edges = [
        (tests, test, solver.node(tests).children[test])
        for tests, step in solution.items()
        for test in step.tests
    ]
    graph, nodes, edges = build_graph(solution, edges, len(sample.rules.cost))
    general = doubt_terms(solver.node(solver.root).probabilities[:1], solver.target.losses).shape[1]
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
    return Pathway(graph, gains, changes, (needed >= _NEARLY_ALL) & ~graph.sets, navigator)
