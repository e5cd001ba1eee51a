"""Measures a model beside its baselines: by cross-validation, on held-out or on other patients."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from workup.arrays import Ints
from workup.catalogue import finishing_cost, loss_matrix
from workup.model import Design, Evaluation, Model, PanelFigures
from workup.protocol import Protocol
from workup_training.describe import episodes_asked
from workup_training.evaluation.agreement import step_agreement
from workup_training.evaluation.cross_validation import FOLDS, benchmark_folds, map_folds
from workup_training.evaluation.differences import paired_difference
from workup_training.evaluation.drawn_tests import with_drawn_tests
from workup_training.evaluation.figures import evaluation_row, full_figures, main_figures
from workup_training.evaluation.outcomes import Outcomes, outcomes_of, play_panel, pool
from workup_training.evaluation.practice import practice_figures, protocol_outcomes
from workup_training.evaluation.rivals import RivalOutcomes, try_rivals
from workup_training.evaluation.sites import sites_left_out
from workup_training.evaluation.usual_care import USUAL_CARE, USUAL_CARE_METHOD
from workup_training.fitting import Cohort, Method, Target, Task, as_model
from workup_training.methods import DEFAULT_METHOD, METHODS, best_panels
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway import fit_pathway, fit_policies

# Both chosen by hand. Below this share of patients who met an empty record, a second estimate
# could hardly differ from the first.
_NOTABLE_GAPS = 0.02
_FEWEST_FOR_RIVALS = 50  # of another hospital's patients


@dataclass(frozen=True)
class _Trial:
    """A model and its baselines on the same patients. The lists go by error price."""

    points: list[Outcomes]
    drawn: list[Outcomes]  # the same, with the missing tests drawn from similar patients
    everything: Outcomes
    usual_care: list[Outcomes]
    protocol: list[Outcomes]  # the hospital's present one, if it was given
    panels: list[Outcomes] = field(default_factory=list)
    rivals: RivalOutcomes = field(default_factory=dict)
    agreement: dict[float, Ints] = field(default_factory=dict)  # see `step_agreement`


def cross_validated_evaluation(
    name: str, method: Method, task: Task, saved: Model | None = None
) -> Evaluation:
    """Five folds, and each site left out in turn. The folds are compared with a `saved` model."""
    work = partial(_fit_with_baselines, method, saved)
    return _cross_validated(name, method, task, work)[0]


def compared_evaluations(methods: dict[str, Method], task: Task) -> list[Evaluation]:
    """The same for several methods. They share the rivals, and no other panel is searched for.

    A given protocol, or usual care, is also set against each earlier method, patient by patient.
    """
    earlier: list[tuple[str, Outcomes]] = []
    evaluations: list[Evaluation] = []
    rivals: RivalOutcomes = {}
    for name, method in methods.items():
        task.progress(f"Cross-validating {name}")
        work = partial(_fit_alone, method, not rivals)
        evaluation, trial = _cross_validated(name, method, method.prepared(task), work, rivals)
        for row, ours in zip(evaluation["rows"], trial.points, strict=True):
            if method.protocol is not None or name == USUAL_CARE:
                row["differences"] = [
                    paired_difference(ours, theirs, other)
                    for other, theirs in earlier
                    if theirs.error_price == ours.error_price
                ]
        rivals, earlier = trial.rivals, [*earlier, *((name, each) for each in trial.points)]
        evaluations.append(evaluation)
    return evaluations


def held_out_evaluation(
    name: str, method: Method, task: Task, model: Model, held_out: Cohort, fitting: Cohort
) -> Evaluation:
    """For a model that must not be refitted: `task`'s patients are `fitting` and `held_out`."""
    task = replace(task, targets=_targets(model))
    inner = replace(task, cohort=fitting)
    task.progress("Fitting the fixed panels and the plain rivals")
    trial = replace(
        _try(method, model, held_out, fitting, task.present_protocol),
        panels=_fitted_panels(inner, fit_classifier(inner), held_out),
        rivals=try_rivals(inner, held_out),
    )
    evaluation = _evaluation("held-out", name, trial)
    evaluation["sites_left_out"], evaluation["warnings"] = sites_left_out(method, task)
    return evaluation


def external_evaluation(
    model: Model, cohort: Cohort, present_protocol: Protocol | None = None
) -> Evaluation:
    """The same figures for a saved model on other patients, who must all be eligible.

    A model holds no patients to fit the rivals on, so they are cross-validated on these.
    """
    names, targets = list(model.catalogue.test_index), _targets(model)
    by_price = {target.error_price: target for target in targets}
    panels = [
        play_panel(model, by_price[panel["error_price"]], np.isin(names, panel["tests"]), cohort)
        for panel in (model.evaluation["panels"] if model.evaluation else ())
    ]
    trial = _try(METHODS[DEFAULT_METHOD], model, cohort, cohort, present_protocol)
    trial = replace(trial, panels=panels)
    patients = len(cohort if cohort.patients is None else np.unique(cohort.patients))
    if patients >= _FEWEST_FOR_RIVALS and 2 <= len(np.unique(cohort.labels)) <= patients / FOLDS:
        task, folds = Task(cohort, targets, max_tests=model.max_tests), benchmark_folds(cohort)
        rivals = _pooled_rivals(cohort, folds, map_folds(try_rivals, task, folds))
        trial = replace(trial, rivals=rivals)
    return _evaluation("external", model.training.get("method", ""), trial)


def _cross_validated(
    name: str,
    method: Method,
    task: Task,
    work: "partial[_Trial]",
    rivals: RivalOutcomes | None = None,
) -> tuple[Evaluation, _Trial]:
    cohort, folds = task.cohort, benchmark_folds(task.cohort)
    trials = map_folds(work, task, folds)
    protocol: list[Outcomes] = []
    if trials[0].protocol:
        # Its catalogue may allow referrals where the model's does not.
        referring = replace(cohort, catalogue=trials[0].protocol[0].cohort.catalogue)
        protocol = pool(referring, folds, [trial.protocol for trial in trials])
    pooled = _Trial(
        pool(cohort, folds, [trial.points for trial in trials]),
        pool(cohort, folds, [trial.drawn for trial in trials]),
        pool(cohort, folds, [[trial.everything] for trial in trials])[0],
        pool(cohort, folds, [trial.usual_care for trial in trials]),
        protocol,
        pool(cohort, folds, [trial.panels for trial in trials]) if trials[0].panels else [],
        rivals or _pooled_rivals(cohort, folds, [trial.rivals for trial in trials]),
        {p: np.sum([trial.agreement[p] for trial in trials], axis=0) for p in trials[0].agreement},
    )
    evaluation = _evaluation("cross-validation", name, pooled)
    evaluation["folds"] = FOLDS
    evaluation["sites_left_out"], evaluation["warnings"] = sites_left_out(method, task)
    return evaluation, pooled


def _pooled_rivals(cohort: Cohort, folds: Ints, results: list[RivalOutcomes]) -> RivalOutcomes:
    return {key: pool(cohort, folds, [result[key] for result in results]) for key in results[0]}


def _targets(model: Model) -> list[Target]:
    return [Target(point.error_price, point.losses) for point in model.points]


def _fit_alone(method: Method, rivals: bool, task: Task, held_out: Cohort) -> _Trial:
    trial = _try(method, as_model(task, method.fit(task)), held_out, task.cohort)
    return replace(trial, rivals=try_rivals(task, held_out) if rivals else {})


def _fit_with_baselines(
    method: Method, saved: Model | None, task: Task, held_out: Cohort
) -> _Trial:
    fit = fit_classifier(task)
    # The default method can share the panel's classifier, which is most of the work.
    fitted = fit_policies(task, fit) if method.fit is fit_pathway else method.fit(task)
    model = as_model(task, fitted)
    return replace(
        _try(method, model, held_out, task.cohort, task.present_protocol),
        panels=_fitted_panels(task, fit, held_out),
        rivals=try_rivals(task, held_out),
        agreement={}
        if saved is None
        else {p.error_price: step_agreement(saved, p, model, held_out) for p in saved.points},
    )


def _try(
    method: Method, model: Model, cohort: Cohort, donors: Cohort, present: Protocol | None = None
) -> _Trial:
    points = drawn = [outcomes_of(method, model, point, cohort) for point in model.points]
    if any(outcomes.episodes.unanswered.any() for outcomes in points):
        # A test that no point asked for is so seldom needed that it is not worth a forest.
        wanted = np.flatnonzero(np.any([episodes_asked(p.episodes) for p in points], axis=(0, 1)))
        filled = with_drawn_tests(cohort, donors, wanted)
        drawn = [outcomes_of(method, model, point, filled) for point in model.points]
    # Everything is each test that the clinical rules allow, with the catalogue's error costs.
    target = Target(model.points[0].error_price, loss_matrix(model.catalogue))
    tests = np.ones(len(model.catalogue.tests), bool)
    everything = play_panel(replace(model, max_tests=None), target, tests, cohort)
    usual = outcomes_of(USUAL_CARE_METHOD, model, model.points[0], cohort)
    usual_care = [replace(usual, error_price=price) for price in model.error_prices]
    protocol = protocol_outcomes(present, model, cohort) if present else []
    return _Trial(points, drawn, everything, usual_care, protocol)


def _fitted_panels(task: Task, fit: CrossFit, held_out: Cohort) -> list[Outcomes]:
    model = Model(task.cohort.catalogue, fit.served, (), 0.0, task.max_tests)
    return [
        play_panel(model, target, tests, held_out)
        for target, tests in zip(task.targets, best_panels(task, fit), strict=True)
    ]


def _evaluation(design: Design, name: str, trial: _Trial) -> Evaluation:
    cohort = trial.everything.cohort
    labels = cohort.catalogue.labels
    counts = np.bincount(cohort.labels, minlength=len(labels))
    ours = {point.error_price: point for point in trial.points}
    everything = main_figures(trial.everything)
    del everything["error_price"], everything["return"]
    rows = [evaluation_row(name, outcomes) for outcomes in trial.points]
    points = [full_figures(outcomes) for outcomes in trial.points]
    for row, figures, drawn in zip(rows, points, trial.drawn, strict=True):
        if figures["unanswered"]["value"] >= _NOTABLE_GAPS:
            figures["with_drawn_tests"] = main_figures(drawn)
            row["return_with_drawn_tests"] = float(drawn.returns().mean())
        if (agreement := trial.agreement.get(row["error_price"])) is not None:
            figures["step_agreement"] = [
                {"node": node, "patients": patients, "agreed": agreed}
                for node, (patients, agreed) in enumerate(agreement.tolist())
            ]
    evaluation: Evaluation = {
        "design": design,
        "patients": len(cohort),
        "diagnoses": dict(zip(labels, counts.tolist(), strict=True)),
        "rows": rows,
        "points": points,
        "panels": [_beside(ours[panel.error_price], panel) for panel in trial.panels],
        "rivals": [
            {**_beside(ours[outcomes.error_price], outcomes), "rival": rival, "on": tests}
            for (rival, tests), series in trial.rivals.items()
            for outcomes in series
            if outcomes.error_price in ours
        ],
        "usual_care": practice_figures(trial.points, trial.usual_care, "usual-care"),
        "finishing_cost": finishing_cost(cohort.catalogue),
        "everything": everything,
        "sites_left_out": [],
        "warnings": [],
    }
    if trial.protocol:
        evaluation["protocol"] = practice_figures(trial.points, trial.protocol, "protocol")
    return evaluation


def _beside(ours: Outcomes, panel: Outcomes) -> PanelFigures:
    """A baseline's figures, with the model's lead over it and the panel chosen most often."""
    [(tests, _)] = Counter(panel.panels).most_common(1)
    difference = paired_difference(ours, panel, "panel")
    figures: PanelFigures = {
        **main_figures(panel),  # type: ignore[typeddict-item]
        "tests": list(tests),
        "advantage": difference["return"],
    }
    if "misses" in difference:
        figures["extra_misses"] = difference["misses"]
    return figures
