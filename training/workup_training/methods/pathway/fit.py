"""The default method from end to end."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from workup.model import OperatingPoint
from workup.predictors import InformationModel
from workup_training.fitting import Fitted, Target, Task
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway.grow import Grower
from workup_training.methods.pathway.navigator import (
    RolloutStep,
    fit_information_model,
    fit_navigator,
    roll_out,
)
from workup_training.methods.pathway.prune import as_pathway, regularised, trimmed, within
from workup_training.methods.pathway.sample import Sample
from workup_training.methods.pathway.shortcuts import with_shortcuts
from workup_training.methods.pathway.solve import Solver

# The search needs only to find good nodes; the rules at the nodes kept deserve more patients.
_SEARCH_PATIENTS, _FINAL_PATIENTS = 8000, 40_000
# In a smaller cohort, choosing among shortcuts only fits noise, so more nodes are grown instead.
_SHORTCUT_PATIENTS = 1000
_NODES, _SHORTCUT_ROUNDS, _NODES_WITHOUT_SHORTCUTS = 150, 2, 200
_ROLLOUTS = 4000


@dataclass(frozen=True)
class _Shared:
    """All that the error prices share."""

    search: Sample
    final: Sample
    information: InformationModel
    rollouts: list[RolloutStep]
    seed: int
    max_nodes: int | None


def fit_pathway(task: Task) -> Fitted:
    return fit_policies(task, fit_classifier(task))


def fit_policies(task: Task, fit: CrossFit) -> Fitted:
    """A pathway for each target, on a classifier that was fitted to the same task."""
    task.progress("Training the navigator")
    rng = np.random.default_rng([task.seed, 2])
    order = rng.permutation(len(task.cohort))
    search = final = Sample.of(task.cohort, fit, np.sort(order[:_SEARCH_PATIENTS]), task.max_tests)
    if len(order) > _SEARCH_PATIENTS:
        final = Sample.of(task.cohort, fit, np.sort(order[:_FINAL_PATIENTS]), task.max_tests)
    with threadpool_limits(1):
        information = fit_information_model(final, rng)
        rollouts = roll_out(final, information, min(4 * len(final), _ROLLOUTS), rng)
    work = partial(
        _fit_point, _Shared(search, final, information, rollouts, task.seed, task.max_nodes)
    )
    task.progress("Growing the pathways")
    return Fitted(fit.served, tuple(task.runner.map(work, task.targets)))


def _fit_point(shared: _Shared, target: Target) -> OperatingPoint:
    solver = Solver(shared.search, target)
    large = len(shared.search) >= _SHORTCUT_PATIENTS
    grower = Grower(solver, shared.information, np.random.default_rng([shared.seed, 3]))
    before = solution = trimmed(solver, grower.grow(_NODES if large else _NODES_WITHOUT_SHORTCUTS))
    for _ in range(_SHORTCUT_ROUNDS * large):
        solution = trimmed(solver, with_shortcuts(solver, regularised(solver, solution)))
    if shared.final is not shared.search:
        solver = Solver(shared.final, target)
        before, solution = (trimmed(solver, solver.solve(sets)) for sets in (before, solution))
    solution = regularised(solver, solution)
    if shared.max_nodes is not None:
        solution = within(solver, solution, shared.max_nodes)
    navigator = fit_navigator(shared.final, shared.information, shared.rollouts, target)
    summary = {"nodes_before": len(before), "nodes_after": len(solution)}
    pathway = as_pathway(solver, solution, navigator)
    return OperatingPoint(target.error_price, target.losses, pathway, summary)
