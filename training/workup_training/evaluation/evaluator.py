"""The evaluation that a model carries and its report shows: aggregates, never patient rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import loss_matrix
from workup.decision import play
from workup.errors import CohortError
from workup.intervals import mean
from workup.model import Model, OperatingPoint
from workup_training.evaluation.cross_validation import (
    FOLDS,
    HeldOut,
    benchmark_folds,
    evaluation_rows,
    fit_and_play,
    map_folds,
    patient_returns,
    play_points,
    pool,
)
from workup_training.evaluation.figures import figures_among, full_figures, main_figures
from workup_training.fitting import Cohort, Method, Target, Task, as_model
from workup_training.methods import Panel, best_panels
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway import fit_pathway, fit_policies

_MOST_SITES = 30
_FEWEST_TO_FIT = 20


@dataclass(frozen=True)
class _Trial:
    """A model and its two yardsticks on the same patients."""

    points: list[HeldOut]
    panels: list[HeldOut]  # each summary holds the panel's `tests`
    everything: HeldOut


def self_evaluation(name: str, method: Method, task: Task) -> dict[str, Any]:
    """Cross-validate by the benchmark's protocol, and leave out each site in turn."""
    folds = benchmark_folds(task.cohort)
    trials = map_folds(partial(_fit_and_try, method), task, folds)
    pooled = _Trial(
        pool(folds, [trial.points for trial in trials]),
        pool(folds, [trial.panels for trial in trials]),
        pool(folds, [[trial.everything] for trial in trials])[0],
    )
    figures = _document(name, task.cohort, pooled, task.targets)
    return {"design": "cross-validation", "folds": FOLDS} | figures | sites_left_out(method, task)


def held_out_evaluation(
    name: str, method: Method, task: Task, model: Model, held_out: Cohort, fitting: Cohort
) -> dict[str, Any]:
    """For a model that must not be refitted: `task`'s patients are `fitting` and `held_out`."""
    task = replace(task, targets=_targets(model))
    inner = replace(task, cohort=fitting)
    panels = _fitted_panels(inner, fit_classifier(inner), held_out)
    trial = _Trial(play_points(method, model, held_out), panels, _everything(model, held_out))
    figures = _document(name, held_out, trial, task.targets)
    return {"design": "held-out"} | figures | sites_left_out(method, task)


def external_evaluation(model: Model, cohort: Cohort) -> dict[str, Any]:
    """The same figures for a saved model on other patients, who must all be eligible."""
    names, stored = list(model.catalogue.test_index), (model.evaluation or {}).get("panels", [])
    panels = [
        _play_panel(
            model, model.point(panel["error_price"]), np.isin(names, panel["tests"]), cohort
        )
        for panel in stored
    ]
    points = [
        HeldOut(
            point.error_price, play(model, point, cohort.values, cohort.bounds), (point.summary,)
        )
        for point in model.points
    ]
    trial = _Trial(points, panels, _everything(model, cohort))
    figures = _document(model.training.get("method", ""), cohort, trial, _targets(model))
    return {"design": "external"} | figures | {"sites_left_out": [], "warnings": []}


def _targets(model: Model) -> list[Target]:
    return [Target(point.error_price, point.losses) for point in model.points]


def _fit_and_try(method: Method, task: Task, held_out: Cohort) -> _Trial:
    fit = fit_classifier(task)
    # The default method can share the panel's classifier, which is most of the work.
    fitted = fit_policies(task, fit) if method.fit is fit_pathway else method.fit(task)
    model = as_model(task, fitted)
    points = play_points(method, model, held_out)
    return _Trial(points, _fitted_panels(task, fit, held_out), _everything(model, held_out))


def _fitted_panels(task: Task, fit: CrossFit, held_out: Cohort) -> list[HeldOut]:
    masks = best_panels(task, fit)
    points = tuple(
        OperatingPoint(target.error_price, target.losses, Panel(tests))
        for target, tests in zip(task.targets, masks, strict=True)
    )
    model = Model(task.cohort.catalogue, fit.served, points, points[0].error_price, task.max_tests)
    return [
        _play_panel(model, point, tests, held_out)
        for point, tests in zip(points, masks, strict=True)
    ]


def _everything(model: Model, cohort: Cohort) -> HeldOut:
    """Every test that the clinical rules allow. Mistakes weigh as the catalogue says."""
    point = replace(model.points[0], losses=loss_matrix(model.catalogue))
    tests = np.ones(len(model.catalogue.tests), bool)
    return _play_panel(replace(model, max_tests=None), point, tests, cohort)


def _play_panel(model: Model, point: OperatingPoint, tests: Bools, cohort: Cohort) -> HeldOut:
    episodes = play(model, replace(point, policy=Panel(tests)), cohort.values, cohort.bounds)
    names = tuple(name for name, test in model.catalogue.test_index.items() if tests[test])
    return HeldOut(point.error_price, episodes, ({"tests": names},))


def _document(
    name: str, cohort: Cohort, trial: _Trial, targets: Sequence[Target]
) -> dict[str, Any]:
    labels = cohort.catalogue.labels
    counts = np.bincount(cohort.labels, minlength=len(labels))
    points = {held.error_price: held for held in trial.points}
    losses = {target.error_price: target.losses for target in targets}
    everything = main_figures(cohort, trial.everything)
    return {
        "patients": len(cohort),
        "diagnoses": dict(zip(labels, counts.tolist(), strict=True)),
        "rows": evaluation_rows(name, cohort, trial.points),
        "points": [full_figures(cohort, held) for held in trial.points],
        "panels": [
            _panel_figures(cohort, panel, points[panel.error_price], losses[panel.error_price])
            for panel in trial.panels
        ],
        "everything": {k: v for k, v in everything.items() if k not in ("error_price", "return")},
    }


def _panel_figures(
    cohort: Cohort, panel: HeldOut, point: HeldOut, losses: Floats
) -> dict[str, Any]:
    lead = patient_returns(cohort, point, losses) - patient_returns(cohort, panel, losses)
    [(tests, _)] = Counter(summary["tests"] for summary in panel.summaries).most_common(1)
    paired = {"tests": list(tests), "advantage": mean(lead, cohort.patients)}
    return main_figures(cohort, panel) | paired


def sites_left_out(method: Method, task: Task) -> dict[str, Any]:
    """Training has succeeded by now, so what cannot be measured is a warning and no error."""
    cohort = task.cohort
    if cohort.sites is None:
        return {"sites_left_out": [], "warnings": []}
    names, folds = np.unique(cohort.sites, return_inverse=True)
    if not 2 <= len(names) <= _MOST_SITES:
        cause = f"that takes 2 to {_MOST_SITES} sites, and there are {len(names)}"
        return {"sites_left_out": [], "warnings": [f"No site was left out in turn: {cause}."]}
    results = map_folds(partial(_without_site, method), task, folds, "sites left out")
    tried = np.array([bool(result) for result in results])
    warnings = [
        f"The site {name} could not be left out: the other sites' patients are too few to train on."
        for name in names[~tried]
    ]
    kept = cohort.take(tried[folds])
    pooled = pool(folds[tried[folds]], list(filter(None, results))) if tried.any() else []
    figures = [
        main_figures(kept, held)
        | {
            "sites": [
                {"site": s} | figures_among(kept, held, kept.sites == s)
                for s in names[tried].tolist()
            ]
        }
        for held in pooled
    ]
    return {"sites_left_out": figures, "warnings": warnings}


def _without_site(method: Method, task: Task, site: Cohort) -> list[HeldOut]:
    if len(task.cohort) < _FEWEST_TO_FIT or len(np.unique(task.cohort.labels)) < 2:
        return []
    try:
        return fit_and_play(method, task, site)
    except CohortError:
        return []
