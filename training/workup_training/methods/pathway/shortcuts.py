"""Adds shortcuts to a pathway: copies of its routes with one test left out.

A grown chain reaches a good test only through those before it, however useless they are.
"""

from workup_training.fitting import TestSet
from workup_training.methods.pathway.solve import Solution, Solver

_NEW_NODES = 40  # in each round


def with_shortcuts(solver: Solver, solution: Solution) -> Solution:
    sets = set(solution)
    for tests, child in _least_useful_first(solver, solution):
        if len(sets) < len(solution) + _NEW_NODES:
            _copy_routes(solver, solution, child, tests, sets, copied=set())
    return solver.solve(sets, earlier=solution)


def _least_useful_first(solver: Solver, solution: Solution) -> list[tuple[TestSet, TestSet]]:
    """The edges in use, sorted by price per unit of change in the probabilities, highest first."""
    edges = []
    for tests, visitors in solver.visitors(solution).items():
        node, step = solver.node(tests), solution[tests]
        for test in step.tests:
            if len(rows := visitors[step.action[visitors] == test]):
                child = node.children[test]
                moves = solver.node(child).probabilities[rows] - node.probabilities[rows]
                price_per_move = node.prices[test] / ((moves**2).sum() / len(rows) + 1e-6)
                edges.append((price_per_move, tests, child))
    return [(tests, child) for _, tests, child in sorted(edges, reverse=True)]


def _copy_routes(
    solver: Solver,
    solution: Solution,
    source: TestSet,
    start: TestSet,
    sets: set[TestSet],
    copied: set[TestSet],
) -> None:
    """Add to `sets` the routes that leave `source`, as if they left `start`."""
    for test in solution[source].tests:
        onward = solver.node(start).children.get(test)
        if onward is not None and onward not in copied:
            copied.add(onward)
            solver.include(sets, onward)
            _copy_routes(solver, solution, solver.node(source).children[test], onward, sets, copied)
