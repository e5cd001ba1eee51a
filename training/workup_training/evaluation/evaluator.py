"""Measures a model beside its baselines: by cross-validation, on held-out or on other patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import loss_matrix
from workup.decision import play
from workup.errors import CohortError
from workup.intervals import mean
from workup.model import Design, Evaluation, FiguresBySite, Model, OperatingPoint, PanelFigures
from workup_training.evaluation.cross_validation import FOLDS, benchmark_folds, map_folds
from workup_training.evaluation.figures import by_site, evaluation_row, full_figures, main_figures
from workup_training.evaluation.outcomes import Outcomes, outcomes_of, pool
from workup_training.fitting import Cohort, Method, Target, Task, as_model
from workup_training.methods import DEFAULT_METHOD, METHODS, Panel, best_panels
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway import fit_pathway, fit_policies

# Both chosen by hand. Each site left out costs one more training.
_MOST_SITES = 30
_FEWEST_TO_FIT = 20


@dataclass(frozen=True)
class _Trial:
    """A model and its baselines on the same patients. The lists go by error price."""

    points: list[Outcomes]
    panels: list[Outcomes]
    everything: Outcomes


def cross_validated_evaluation(
    name: str, method: Method, task: Task, *, panels: bool = True
) -> Evaluation:
    """Five folds, and each site left out in turn. Without `panels`, none is searched for."""
    cohort, folds = task.cohort, benchmark_folds(task.cohort)
    trials = map_folds(partial(_fit_and_try, method, panels), task, folds)
    pooled = _Trial(
        pool(cohort, folds, [trial.points for trial in trials]),
        pool(cohort, folds, [trial.panels for trial in trials]) if panels else [],
        pool(cohort, folds, [[trial.everything] for trial in trials])[0],
    )
    evaluation = _evaluation("cross-validation", name, pooled, task.targets)
    evaluation["folds"] = FOLDS
    evaluation["sites_left_out"], evaluation["warnings"] = sites_left_out(method, task)
    return evaluation


def held_out_evaluation(
    name: str, method: Method, task: Task, model: Model, held_out: Cohort, fitting: Cohort
) -> Evaluation:
    """For a model that must not be refitted: `task`'s patients are `fitting` and `held_out`."""
    task = replace(task, targets=_targets(model))
    inner = replace(task, cohort=fitting)
    panels = _fitted_panels(inner, fit_classifier(inner), held_out)
    evaluation = _evaluation("held-out", name, _try(method, model, held_out, panels), task.targets)
    evaluation["sites_left_out"], evaluation["warnings"] = sites_left_out(method, task)
    return evaluation


def external_evaluation(model: Model, cohort: Cohort) -> Evaluation:
    """The same figures for a saved model on other patients, who must all be eligible."""
    names = list(model.catalogue.test_index)
    panels = [
        _play_panel(
            model, model.point(panel["error_price"]), np.isin(names, panel["tests"]), cohort
        )
        for panel in (model.evaluation["panels"] if model.evaluation else ())
    ]
    trial = _try(METHODS[DEFAULT_METHOD], model, cohort, panels)
    return _evaluation("external", model.training.get("method", ""), trial, _targets(model))


def sites_left_out(method: Method, task: Task) -> tuple[list[FiguresBySite], list[str]]:
    """Figures and warnings. Training has succeeded, so what cannot be measured is no error."""
    cohort = task.cohort
    if cohort.sites is None:
        return [], []
    names, folds = np.unique(cohort.sites, return_inverse=True)
    if not 2 <= len(names) <= _MOST_SITES:
        cause = f"that takes 2 to {_MOST_SITES} sites, and there are {len(names)}"
        return [], [f"No site was left out in turn: {cause}."]
    results = map_folds(partial(_without_site, method), task, folds, "sites left out")
    tried = np.array([bool(result) for result in results])
    warnings = [
        f"The site {name} could not be left out: the other sites' patients are too few to train on."
        for name in names[~tried]
    ]
    rows, fitted = tried[folds], list(filter(None, results))
    pooled = pool(cohort.take(rows), folds[rows], fitted) if fitted else []
    return [by_site(outcomes) for outcomes in pooled], warnings


def _without_site(method: Method, task: Task, site: Cohort) -> list[Outcomes]:
    if len(task.cohort) < _FEWEST_TO_FIT or len(np.unique(task.cohort.labels)) < 2:
        return []
    try:
        model = as_model(task, method.fit(task))
    except CohortError:
        return []
    return [outcomes_of(method, model, point, site) for point in model.points]


def _targets(model: Model) -> list[Target]:
    return [Target(point.error_price, point.losses) for point in model.points]


def _fit_and_try(method: Method, panels: bool, task: Task, held_out: Cohort) -> _Trial:
    if not panels:
        return _try(method, as_model(task, method.fit(task)), held_out, [])
    fit = fit_classifier(task)
    # The default method can share the panel's classifier, which is most of the work.
    fitted = fit_policies(task, fit) if method.fit is fit_pathway else method.fit(task)
    return _try(method, as_model(task, fitted), held_out, _fitted_panels(task, fit, held_out))


def _try(method: Method, model: Model, cohort: Cohort, panels: list[Outcomes]) -> _Trial:
    points = [outcomes_of(method, model, point, cohort) for point in model.points]
    # Everything is each test that the clinical rules allow, with the catalogue's error costs.
    point = replace(model.points[0], losses=loss_matrix(model.catalogue))
    tests = np.ones(len(model.catalogue.tests), bool)
    everything = _play_panel(replace(model, max_tests=None), point, tests, cohort)
    return _Trial(points, panels, everything)


def _fitted_panels(task: Task, fit: CrossFit, held_out: Cohort) -> list[Outcomes]:
    model = Model(task.cohort.catalogue, fit.served, (), 0.0, task.max_tests)
    return [
        _play_panel(model, OperatingPoint(t.error_price, t.losses, Panel(tests)), tests, held_out)
        for t, tests in zip(task.targets, best_panels(task, fit), strict=True)
    ]


def _play_panel(model: Model, point: OperatingPoint, tests: Bools, cohort: Cohort) -> Outcomes:
    episodes = play(model, replace(point, policy=Panel(tests)), cohort.values, cohort.bounds)
    names = tuple(name for name, test in model.catalogue.test_index.items() if tests[test])
    return Outcomes(cohort, point.error_price, episodes, panels=(names,))


def _evaluation(
    design: Design,
    name: str,
    trial: _Trial,
    targets: Sequence[Target],
) -> Evaluation:
    cohort = trial.everything.cohort
    labels = cohort.catalogue.labels
    counts = np.bincount(cohort.labels, minlength=len(labels))
    points = {outcomes.error_price: outcomes for outcomes in trial.points}
    losses = {target.error_price: target.losses for target in targets}
    everything = main_figures(trial.everything)
    del everything["error_price"], everything["return"]
    return {
        "design": design,
        "patients": len(cohort),
        "diagnoses": dict(zip(labels, counts.tolist(), strict=True)),
        "rows": [evaluation_row(name, outcomes) for outcomes in trial.points],
        "points": [full_figures(outcomes) for outcomes in trial.points],
        "panels": [
            _panel_figures(panel, points[panel.error_price], losses[panel.error_price])
            for panel in trial.panels
        ],
        "everything": everything,
        "sites_left_out": [],
        "warnings": [],
    }


def _panel_figures(panel: Outcomes, point: Outcomes, losses: Floats) -> PanelFigures:
    [(tests, _)] = Counter(panel.panels).most_common(1)
    advantage = mean(point.returns(losses) - panel.returns(losses), panel.cohort.patients)
    return {**main_figures(panel), "tests": list(tests), "advantage": advantage}
