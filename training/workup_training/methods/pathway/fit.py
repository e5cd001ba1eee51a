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
from workup_training.methods.pathway.navigator import Stage, fit_navigator, fit_scout, journeys
from workup_training.methods.pathway.prune import as_pathway, regularised, trimmed, within
from workup_training.methods.pathway.sample import Sample
from workup_training.methods.pathway.shortcuts import with_shortcuts
from workup_training.methods.pathway.solve import Solver

# The search needs only to find good nodes; the rules at the nodes kept deserve more patients.
_SEARCH_PATIENTS, _FINAL_PATIENTS = 8000, 40_000
_SHORTCUT_PATIENTS = 1000


@dataclass(frozen=True)
class _Groundwork:
    """All that the error prices share."""

    search: Sample
    final: Sample
    scout: InformationModel
    stages: list[Stage]
    seed: int
    max_nodes: int | None


def fit_pathway(task: Task) -> Fitted:
    return fit_policies(task, fit_classifier(task))


def fit_policies(task: Task, fit: CrossFit) -> Fitted:
    """A pathway for each target, on a classifier that was fitted to the same task."""
    return Fitted(fit.served, tuple(after for _, after in fit_stages(task, fit)))


def fit_stages(task: Task, fit: CrossFit) -> list[tuple[OperatingPoint, OperatingPoint]]:
    """Each target's pathway before and after regularisation."""
    task.progress("Training the navigator")
    rng = np.random.default_rng([task.seed, 2])
    order = rng.permutation(len(task.cohort))
    search = final = Sample.of(task.cohort, fit, np.sort(order[:_SEARCH_PATIENTS]), task.max_tests)
    if len(order) > _SEARCH_PATIENTS:
        final = Sample.of(task.cohort, fit, np.sort(order[:_FINAL_PATIENTS]), task.max_tests)
    with threadpool_limits(1):
        scout = fit_scout(final, rng)
        stages = journeys(final, scout, min(4 * len(final), 4000), rng)
    work = partial(_fit_point, _Groundwork(search, final, scout, stages, task.seed, task.max_nodes))
    task.progress("Growing the pathways")
    return list(task.runner.map(work, task.targets))


def _fit_point(shared: _Groundwork, target: Target) -> tuple[OperatingPoint, OperatingPoint]:
    solver = Solver(shared.search, target)
    # In a small cohort, choosing among more routes only fits its noise.
    nodes, shortenings = (150, 2) if len(shared.search) >= _SHORTCUT_PATIENTS else (200, 0)
    grower = Grower(solver, shared.scout, np.random.default_rng([shared.seed, 3]))
    before = solution = trimmed(solver, grower.grow(nodes))
    for _ in range(shortenings):
        solution = trimmed(solver, with_shortcuts(solver, regularised(solver, solution)))
    if shared.final is not shared.search:
        solver = Solver(shared.final, target)
        before, solution = (trimmed(solver, solver.solve(sets)) for sets in (before, solution))
    solution = regularised(solver, solution)
    if shared.max_nodes is not None:
        solution = within(solver, solution, shared.max_nodes)
    navigator = fit_navigator(shared.final, shared.scout, shared.stages, target)
    summary = {"nodes_before": len(before), "nodes_after": len(solution)}
    point = partial(OperatingPoint, target.error_price, target.losses)
    return (
        point(as_pathway(solver, before, navigator)),
        point(as_pathway(solver, solution, navigator), summary),
    )
