"""Fits the default method: the classifier, the navigator, and a pathway for each error price."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from workup.model import OperatingPoint, PointSummary
from workup.predictors import AnyInformation
from workup_training.fitting import Fitted, Target, Task, TestSet
from workup_training.methods.classifier import CrossFit, fit_classifier, has_many_diagnoses
from workup_training.methods.pathway.grow import Grower
from workup_training.methods.pathway.navigator import (
    RolloutStep,
    fit_information_model,
    fit_navigator,
    roll_out,
)
from workup_training.methods.pathway.prune import as_pathway, regularised, trimmed, within
from workup_training.methods.pathway.rounds import in_rounds, without_rare_rounds
from workup_training.methods.pathway.sample import Sample
from workup_training.methods.pathway.select import selected
from workup_training.methods.pathway.shortcuts import with_shortcuts
from workup_training.methods.pathway.solve import Solution, Solver

# Few patients suffice to find good nodes, but the kept nodes' rules are refitted on more.
_SEARCH_PATIENTS, _FINAL_PATIENTS = 8000, 40_000
# In a smaller cohort, choosing among shortcuts only fits noise, so more nodes are grown instead.
_SHORTCUT_PATIENTS = 1000
_NODES, _SHORTCUT_ROUNDS, _NODES_WITHOUT_SHORTCUTS = 64, 1, 100
_ROLLOUTS = 4000
# Every node holds a few numbers for each patient and diagnosis. These bound the memory.
_SEARCH_CELLS, _FINAL_CELLS = 200_000, 400_000
# An interview or many diagnoses would need too large a graph, so only the first steps are grown.
_MANY_DIAGNOSES, _FIRST_STEPS_NODES = 20, 40


@dataclass(frozen=True)
class _Shared:
    """The data and models that are shared by the fits at every error price."""

    search: Sample
    final: Sample
    information: AnyInformation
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
    diagnoses = len(fit.served.log_prior)
    searched = order[: min(_SEARCH_PATIENTS, _SEARCH_CELLS // diagnoses)]
    search = final = Sample.of(task, fit, np.sort(searched))
    if len(order) > len(searched):
        fitted = order[: min(_FINAL_PATIENTS, _FINAL_CELLS // diagnoses)]
        final = Sample.of(task, fit, np.sort(fitted))
    with threadpool_limits(1):
        information = fit.counted or fit_information_model(final, rng)
        rollouts = roll_out(final, information, min(4 * len(final), _ROLLOUTS), rng)
    work = partial(
        _fit_point, _Shared(search, final, information, rollouts, task.seed, task.max_nodes)
    )
    task.progress("Growing the pathways")
    runner = task.runner.for_one_fit(len(task.cohort))
    points = []
    for point in runner.map(work, task.targets):
        points.append(point)
        task.progress(f"Growing the pathways: {len(points)} of {len(task.targets)}")
    return Fitted(fit.served, tuple(points))


def _fit_point(shared: _Shared, target: Target) -> OperatingPoint:
    if shared.final.rules.has_waiting:
        solver, before = in_rounds(shared.final, target, _one_at_a_time(shared, target))
        solution = without_rare_rounds(solver, regularised(solver, before))
    else:
        solver, before, solution = _search(shared, target)
    navigator = fit_navigator(shared.final, shared.information, shared.rollouts, target)
    if shared.max_nodes is None:
        pathway = selected(solver, solution, navigator)
    else:
        pathway = as_pathway(solver, within(solver, solution, shared.max_nodes), navigator)
    summary: PointSummary = {
        "nodes_before": len(before),
        "nodes_best": len(solution),
        "nodes_after": len(pathway.graph.sets),
        "navigator": pathway.hands_over is not None,
    }
    return OperatingPoint(target.error_price, target.losses, pathway, summary)


def _search(shared: _Shared, target: Target) -> tuple[Solver, Solution, Solution]:
    """The graph of single tests, as grown and as regularised."""
    solver = Solver(shared.search, target)
    nodes, shortcut_rounds = _effort(shared)
    grower = Grower(solver, shared.information, np.random.default_rng([shared.seed, 3]))
    before = solution = trimmed(solver, grower.grow(nodes))
    for _ in range(shortcut_rounds):
        solution = trimmed(solver, with_shortcuts(solver, regularised(solver, solution)))
    if shared.final is not shared.search:
        solver = Solver(shared.final, target)
        before, solution = (trimmed(solver, solver.solve(sets)) for sets in (before, solution))
    return solver, before, regularised(solver, solution)


def _one_at_a_time(shared: _Shared, target: Target) -> Iterator[dict[TestSet, float]]:
    """Each node's share of patients, in two single-test pathways: with free and with paid waits.

    A pathway in rounds lies between the two.
    """
    for waiting in (np.zeros_like(shared.search.waiting), shared.search.waiting):
        sample = replace(shared.search, waiting=waiting)
        solver, _, solution = _search(replace(shared, search=sample, final=sample), target)
        yield solver.shares(solution)


def _effort(shared: _Shared) -> tuple[int, int]:
    """How many nodes to grow, and how often to offer shortcuts."""
    fit = shared.search.fit
    if fit.counted is not None or len(fit.served.log_prior) > _MANY_DIAGNOSES:
        return max(_FIRST_STEPS_NODES, min(2 * (shared.max_nodes or 0), 2 * _NODES)), 0
    if len(shared.search) < _SHORTCUT_PATIENTS:
        return _NODES_WITHOUT_SHORTCUTS, 0
    # Each of several diagnoses needs branches of its own.
    effort = 2 if has_many_diagnoses(fit.served.log_prior) else 1
    return effort * _NODES, effort * _SHORTCUT_ROUNDS
