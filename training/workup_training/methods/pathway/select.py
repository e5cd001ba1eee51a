"""Chooses what to ship: the smallest pathway within noise of the best, or the navigator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workup.arrays import Floats
from workup.decision import REFER, play
from workup.model import Model, OperatingPoint
from workup.predictors import Navigator, Pathway
from workup_training.fitting import answers
from workup_training.methods.pathway.prune import as_pathway, ever_smaller
from workup_training.methods.pathway.solve import Solution, Solver

# Larger graphs did no better on new patients than their first steps followed by the navigator. The
# limit is _SMALL_NODES, or _MORE_NODES in a cohort of at least _MORE_NODES_PATIENTS.
_SMALL_NODES, _MORE_NODES, _MORE_NODES_PATIENTS = 8, 12, 1000
_PLAYED_PATIENTS = 2000
# Noise, in standard errors of the paired difference. The larger graph was fitted to the patients
# who judge it, so it must beat the navigator by more.
_NOISE, _NOISE_OF_LARGE = 0.5, 3.0
# A graph that needs no navigator is preferred unless it loses this many error prices per patient.
_NEGLIGIBLE = 0.001


def selected(solver: Solver, best: Solution, navigator: Navigator) -> Pathway:
    """The first candidate whose cost on the training patients is within noise of the best.

    In order: a small graph alone, a small graph and then the navigator, the navigator alone, and a
    large graph.
    """
    solutions = list(ever_smaller(solver, best))[::-1]
    most = _SMALL_NODES if len(solver.sample) < _MORE_NODES_PATIENTS else _MORE_NODES
    first_steps = [s for s in solutions if len(s) <= max(most, len(solutions[0]))]
    small, large = (
        among[_first_within_noise([s[solver.root].cost for s in among], _NOISE)]
        for among in (first_steps, solutions)
    )
    closed = as_pathway(solver, small, navigator)
    candidates = [closed]
    for solution in (first_steps[-1], first_steps[0]):
        pathway = as_pathway(solver, solution, navigator)
        candidates.append(replace(pathway, hands_over=np.ones(len(solution), bool)))
    costs = [_played_costs(solver, candidate) for candidate in candidates]
    costs[0] -= _NEGLIGIBLE * solver.scale
    place = _first_within_noise(costs, _NOISE)
    if len(large) > len(first_steps[-1]):
        whole = as_pathway(solver, large, navigator)
        if _first_within_noise([costs[place], _played_costs(solver, whole)], _NOISE_OF_LARGE):
            return whole
    return candidates[place]


def _first_within_noise(costs: Sequence[Floats], errors: float) -> int:
    """The first candidate whose mean cost is within `errors` standard errors of the best."""
    excess = np.array(costs) - min(costs, key=np.mean)
    noise = errors * excess.std(axis=1) / np.sqrt(excess.shape[1])
    return int((excess.mean(axis=1) <= noise).argmax())


def _played_costs(solver: Solver, pathway: Pathway) -> Floats:
    """Patients' costs through the decision step, each with a classifier that never saw them."""
    sample, target = solver.sample, solver.target
    point = OperatingPoint(target.error_price, target.losses, pathway)
    patients = np.linspace(0, len(sample) - 1, min(len(sample), _PLAYED_PATIENTS)).astype(int)
    folds, costs = sample.fit.fold[sample.rows[patients]], []
    for fold in np.unique(folds):
        rows, classifier = patients[folds == fold], sample.fit.without(fold)
        model = Model(sample.catalogue, classifier, (point,), point.error_price, sample.max_tests)
        vars(model)["rules"] = sample.rules  # they are slow to build for hundreds of tests
        bounds = None if sample.bounds is None else sample.bounds[rows]
        unreported = None if sample.unreported is None else sample.unreported[rows]
        episodes = play(model, point, sample.values[rows], bounds, unreported=unreported)
        truth = sample.blended_truth(episodes.probabilities, rows)
        stop = answers(episodes.probabilities, target.losses, sample.referral(target))
        answer = np.where(episodes.disposition == REFER, len(target.losses), stop.answer)
        errors = (truth * stop.losses.T[answer]).sum(axis=1)
        waiting = episodes.minutes * (sample.catalogue.waiting_price or 0) / 60
        burden = np.where(episodes.asked >= 0, sample.rules.burden[episodes.asked], 0).sum(axis=1)
        costs.append(errors + (episodes.spend + burden + waiting) / target.error_price)
    return np.concatenate(costs)
