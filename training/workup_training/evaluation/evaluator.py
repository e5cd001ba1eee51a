"""Measures a model beside its baselines: by cross-validation, on held-out or on other patients."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from workup.arrays import Bools, Ints
from workup.catalogue import loss_matrix
from workup.model import Design, Evaluation, Model
from workup.protocol import Protocol
from workup_training.evaluation.agreement import step_agreement
from workup_training.evaluation.cross_validation import FOLDS, benchmark_folds, map_folds
from workup_training.evaluation.outcomes import Outcomes, outcomes_of, play_panels
from workup_training.evaluation.practice import protocol_outcomes
from workup_training.evaluation.rivals import fit_rivals
from workup_training.evaluation.sites import sites_left_out
from workup_training.evaluation.summary import Role, evaluations_of
from workup_training.evaluation.trial import Contender, Lineup, Trial, contender_of
from workup_training.evaluation.usual_care import USUAL_CARE, USUAL_CARE_METHOD
from workup_training.fitting import Cohort, Method, Target, Task, as_model
from workup_training.methods import (
    DEFAULT_METHOD,
    METHODS,
    best_panels,
    fit_model,
    with_diagnoses,
)
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway import fit_pathway, fit_policies

_FEWEST_FOR_RIVALS = 50  # confirmed patients needed to fit the rivals; chosen by hand

_Contenders = dict[Hashable, Contender]


def cross_validated_evaluation(
    name: str, method: Method, task: Task, saved: Model | None = None
) -> Evaluation:
    """Five folds, and each site left out in turn. The folds are compared with a `saved` model."""
    folds = benchmark_folds(task.cohort)
    fitted = map_folds(partial(_fit_with_baselines, name, method, saved), task, folds)
    trial = Trial(task.cohort, [lineup for lineup, _ in fitted], folds, task.runner)
    evaluation = _evaluations("cross-validation", trial, {name: method}, task)[0]
    for figures in evaluation["points"] if saved else ():
        agreement = np.sum([by_price[figures["error_price"]] for _, by_price in fitted], axis=0)
        figures["step_agreement"] = [
            {"node": node, "patients": patients, "agreed": agreed}
            for node, (patients, agreed) in enumerate(agreement.tolist())
        ]
    return evaluation


def compared_evaluations(methods: dict[str, Method], task: Task) -> list[Evaluation]:
    """Cross-validate several methods, which share the rivals. No fixed panel is searched for.

    A given protocol, or usual care, is also set against each earlier method, patient by patient.
    """
    task.progress(f"Cross-validating {', '.join(methods)}")
    folds = benchmark_folds(task.cohort)
    trial = Trial(
        task.cohort, map_folds(partial(_fit_each, methods), task, folds), folds, task.runner
    )
    return _evaluations("cross-validation", trial, methods, task)


def held_out_evaluation(
    name: str, method: Method, task: Task, model: Model, held_out: Cohort, fitting: Cohort
) -> Evaluation:
    """Evaluate a model on `held_out`, without refitting. The baselines are fitted on `fitting`."""
    task = replace(task, targets=_targets(model))
    task.progress("Fitting the fixed panels and the plain rivals")
    inner = with_diagnoses(replace(task, cohort=fitting))
    contenders = _contenders(name, method, model, task.present_protocol)
    contenders |= _baselines(name, inner, fit_classifier(inner))
    trial = Trial(held_out, [Lineup(model.classifier, contenders)], runner=task.runner)
    return _evaluations("held-out", trial, {name: method}, task)[0]


def external_evaluation(
    model: Model, cohort: Cohort, present_protocol: Protocol | None = None
) -> Evaluation:
    """Evaluate a saved model on other patients, who must all be eligible.

    A model holds no patients to fit the rivals on, so they are cross-validated on these.
    """
    name, targets = model.training.get("method", ""), _targets(model)
    contenders = _contenders(name, METHODS[DEFAULT_METHOD], model, present_protocol)
    if model.evaluation and (stored := model.evaluation["panels"]):
        tests, by_price = list(model.catalogue.test_index), {t.error_price: t for t in targets}
        panels = [(model, by_price[p["error_price"]], np.isin(tests, p["tests"])) for p in stored]
        contenders[name, Role.PANEL] = Contender(partial(play_panels, panels))
    trial = Trial(cohort, [Lineup(model.classifier, contenders)])
    patients = cohort.confirmed_patients
    if patients >= _FEWEST_FOR_RIVALS and 2 <= np.count_nonzero(cohort.counts) <= patients / FOLDS:
        task, folds = Task(cohort, targets, max_tests=model.max_tests), benchmark_folds(cohort)
        by_fold = map_folds(_fit_rivals, task, folds)
        trial = Trial(cohort, [Lineup(model.classifier, contenders | r) for r in by_fold], folds)
    return evaluations_of("external", trial, {name: False})[0]


def _evaluations(
    design: Design, trial: Trial, methods: dict[str, Method], task: Task
) -> list[Evaluation]:
    task.progress("Measuring")
    given = {name: bool(each.protocol) or name == USUAL_CARE for name, each in methods.items()}
    evaluations = evaluations_of(design, trial, given)
    for evaluation, method in zip(evaluations, methods.values(), strict=True):
        by_site = sites_left_out(method, method.prepared(task))
        evaluation["sites_left_out"], evaluation["warnings"] = by_site
        if design == "cross-validation":
            evaluation["folds"] = FOLDS
    return evaluations


def _targets(model: Model) -> list[Target]:
    return [Target(point.error_price, point.losses) for point in model.points]


def _fit_rivals(task: Task, held_out: Cohort) -> _Contenders:
    return fit_rivals(with_diagnoses(task))


def _fit_each(methods: dict[str, Method], task: Task, held_out: Cohort) -> Lineup:
    labelled, models = with_diagnoses(task), []
    contenders: _Contenders = {}
    for name, method in methods.items():
        own = method.prepared(task if method.takes_unconfirmed else labelled)
        models.append(fit_model(method, own))
        contenders |= _contenders(name, method, models[-1])
    first = next(iter(methods.values()))
    return Lineup(models[0].classifier, contenders | fit_rivals(first.prepared(labelled)))


def _fit_with_baselines(
    name: str, method: Method, saved: Model | None, task: Task, held_out: Cohort
) -> tuple[Lineup, dict[float, Ints]]:
    """Fit one fold's model and baselines, and count how often it agrees with the `saved` model."""
    task = with_diagnoses(task)
    fit = fit_classifier(task)
    # The default method can share the panel's classifier, which is most of the work.
    fitted = fit_policies(task, fit) if method.fit is fit_pathway else method.fit(task)
    model = as_model(task, fitted)
    contenders = _contenders(name, method, model, task.present_protocol)
    agreement = {}
    if saved is not None:
        agreement = {p.error_price: step_agreement(saved, p, model, held_out) for p in saved.points}
    return Lineup(fit.served, contenders | _baselines(name, task, fit)), agreement


def _contenders(
    name: str, method: Method, model: Model, present: Protocol | None = None
) -> _Contenders:
    """The model, and the baselines that reuse its classifier and so need no fitting."""
    # The "everything" baseline orders every allowed test, and uses the catalogue's error costs.
    target = Target(model.points[0].error_price, loss_matrix(model.catalogue))
    every_test: Bools = np.ones(len(model.catalogue.tests), bool)
    everything = [(replace(model, max_tests=None), target, every_test)]
    contenders: _Contenders = {
        (name, Role.MODEL): contender_of(method, model),
        (name, Role.EVERYTHING): Contender(partial(play_panels, everything)),
        (name, Role.USUAL_CARE): Contender(partial(_usual_care, model), orders_tests=False),
    }
    if present:
        contenders[name, Role.PROTOCOL] = Contender(partial(protocol_outcomes, present, model))
    return contenders


def _usual_care(model: Model, cohort: Cohort) -> list[Outcomes]:
    cohort = replace(cohort, catalogue=model.catalogue)
    usual = outcomes_of(USUAL_CARE_METHOD, model, model.points[0], cohort)
    return [replace(usual, error_price=price) for price in model.error_prices]


def _baselines(name: str, task: Task, fit: CrossFit) -> _Contenders:
    model = Model(task.cohort.catalogue, fit.served, (), 0.0, task.max_tests)
    panels: Sequence[tuple[Model, Target, Bools]] = [
        (model, *chosen) for chosen in zip(task.targets, best_panels(task, fit), strict=True)
    ]
    return {(name, Role.PANEL): Contender(partial(play_panels, panels)), **fit_rivals(task)}
