"""From a cohort and settings to a finished model, or to a comparison of methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType

import numpy as np

from workup.catalogue import (
    catalogue_data,
    loss_matrix,
    parse_catalogue,
    refuse_shared_codes,
    refuse_unreachable_repeats,
)
from workup.errors import CohortError, SettingsError, suggestion
from workup.model import EvaluationRow, Model, at_price
from workup.predictors import Ensemble
from workup.protocol import Protocol
from workup.report import pathway_warnings
from workup_training.default_pathway import with_default
from workup_training.describe import describe
from workup_training.error_prices import dense_prices, higher_prices, matching_price, usual_prices
from workup_training.evaluation import (
    USUAL_CARE,
    USUAL_CARE_METHOD,
    compared_evaluations,
    cross_validated_evaluation,
)
from workup_training.fitting import (
    Cohort,
    Method,
    Runner,
    Target,
    Task,
    blank_warnings,
    rare_test_warnings,
)
from workup_training.floor import (
    Floor,
    fit_to_floor,
    floored,
    matched_to_present,
    refuse_useless_match,
)
from workup_training.methods import (
    DEFAULT_METHOD,
    METHODS,
    WRITTEN_METHOD,
    fit_model,
    method_named,
    origin_warning,
    with_diagnoses,
    written_method,
)
from workup_training.misses import refuse_unpriced_misses
from workup_training.provenance import training_record
from workup_training.settings import TrainingSettings

MIN_PATIENTS = 10
MAX_TESTS = 1000


@dataclass(frozen=True)
class Listener:
    """Passes on progress and warnings, and keeps the warnings for the model's report."""

    progress: Callable[[str], None] = lambda stage: None
    on_warning: Callable[[str], None] = lambda message: None
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.on_warning(message)


def train(
    cohort: Cohort,
    settings: TrainingSettings,
    listener: Listener,
    *,
    method: str = DEFAULT_METHOD,
    protocol: Protocol | None = None,
    present_protocol: Protocol | None = None,
    evaluate: bool = True,
    data_file: str | None = None,
) -> Model:
    """Train a model on the cohort. If a `protocol` is given, it is used in place of the method."""
    check_methods([] if protocol else [method], settings, to_serve=True)
    chosen = written_method(protocol) if protocol else _method(method)
    method = WRITTEN_METHOD if protocol else method
    task = chosen.prepared(_task(cohort, settings, listener))
    _check_protocols({method: chosen}, task, settings, listener)
    task = replace(task, present_protocol=present_protocol)
    if present_protocol and (learnt := origin_warning(present_protocol, task.cohort)):
        listener.warn(learnt)
    if method == DEFAULT_METHOD:
        for warning in blank_warnings(task.cohort):
            listener.warn(warning)
    for warning in () if protocol else rare_test_warnings(task.cohort):
        listener.warn(warning)
    if not evaluate and (unconfirmed := int(np.sum(~task.cohort.confirmed))):
        listener.warn(
            f"{unconfirmed} of {len(task.cohort)} patients have no confirmed diagnosis, so theirs "
            "were estimated. Only an evaluation shows how far the records support the model."
        )
    if settings.match_present:
        task = matched_to_present(chosen, task, listener.warn)
    if floor := _floor(settings):
        model = fit_to_floor(chosen, task, floor, evaluate=evaluate)
    else:
        labelled = with_diagnoses(task)
        model = describe(fit_model(chosen, labelled), labelled.cohort)
        if settings.match_present:
            refuse_useless_match(model)
        if not protocol:
            # Refused here too, to spare the user the wait for the evaluation.
            refuse_unpriced_misses(model, task.cohort, list(model.error_prices))
        if evaluate:
            model = replace(
                model, evaluation=cross_validated_evaluation(method, chosen, task, model)
            )
    model = with_default(model, settings)
    if not (protocol or settings.min_sensitivity):
        refuse_unpriced_misses(model, task.cohort, [model.default_error_price])
    if isinstance(model.classifier, Ensemble) and not model.classifier.weights.any():
        listener.warn(
            "The findings predict the diagnosis no better than chance could explain, so the model "
            "gives every patient the base rates. Check the label, or add patients."
        )
    for warning in model.evaluation["warnings"] if model.evaluation else ():
        listener.on_warning(warning)
    record = training_record(
        method=method,
        settings=replace(settings, error_prices=[target.error_price for target in task.targets]),
        cohort=cohort,
        eligible=task.cohort,
        data_file=data_file,
        warnings=listener.warnings,
    )
    # These warnings are not stored in the model, since the report works them out again.
    for warning in pathway_warnings(model):
        listener.on_warning(warning)
    return replace(model, training=record)


def compare(
    cohort: Cohort,
    settings: TrainingSettings,
    listener: Listener,
    methods: Sequence[str],
    protocols: Mapping[str, Protocol] = MappingProxyType({}),
) -> list[EvaluationRow]:
    """Cross-validated figures, one row per method or named protocol, and error price."""
    check_methods(methods, settings, to_serve=False)
    task, floor = _task(cohort, settings, listener), _floor(settings)
    rows = []
    tried = {
        name: floored(_method(name), floor) if floor and name != USUAL_CARE else _method(name)
        for name in methods
    }
    for name, protocol in protocols.items():
        tried[f"{WRITTEN_METHOD} {name}" if len(protocols) > 1 else WRITTEN_METHOD] = (
            written_method(protocol)
        )
    _check_protocols(tried, task, settings, listener)
    for method, evaluation in zip(tried.values(), compared_evaluations(tried, task), strict=True):
        for warning in evaluation["warnings"]:
            listener.warn(warning)
        for row in evaluation["rows"]:
            if by_site := evaluation["sites_left_out"]:
                row["sites_left_out"] = at_price(by_site, row["error_price"])
            row |= {"full_cost": cohort.rules.full_cost, "upper_bound": method.upper_bound}
            row["rivals"] = [
                r for r in evaluation["rivals"] if r["error_price"] == row["error_price"]
            ]
            if settings.max_mean_cost is not None:
                row["within_max_mean_cost"] = row["mean_cost"] <= settings.max_mean_cost
            rows.append(row)
    return rows


def check_methods(names: Sequence[str], settings: TrainingSettings, *, to_serve: bool) -> None:
    """Refuse an unknown method, an `--option` that none takes, or one that cannot be served."""
    known = [option for name in names for option in _method(name).options]
    for option in settings.options:
        if option not in known:
            hint = suggestion(option, known) if known else "It takes none."
            raise SettingsError(
                f"{' or '.join(names) or 'A protocol'} has no --option '{option}'. {hint}"
            )
    for name in names:
        if to_serve and not _method(name).servable:
            servable = ", ".join(name for name, method in METHODS.items() if method.servable)
            raise SettingsError(
                f"The method '{name}' is for comparison, and cannot be saved or served. "
                f"Use it with `workup evaluate`, or train one of: {servable}."
            )


def _method(name: str) -> Method:
    """The method of that name. Usual care counts as one, though it chooses no tests."""
    return USUAL_CARE_METHOD if name == USUAL_CARE else method_named(name)


def _check_protocols(
    methods: Mapping[str, Method], task: Task, settings: TrainingSettings, listener: Listener
) -> None:
    catalogue, given = task.cohort.catalogue, [each.protocol for each in methods.values()]
    shaped = _floor(settings) or settings.match_present or settings.max_nodes
    if all(given) and (shaped or settings.max_mean_cost is not None):
        raise SettingsError(
            "--match-present, --min-sensitivity, --min-specificity, --max-mean-cost and "
            "--max-nodes shape what is learnt, and a protocol is followed as it is written. "
            "Leave them out."
        )
    for warning in dict.fromkeys(origin_warning(each, task.cohort) for each in given if each):
        if warning:
            listener.warn(warning)
    by_letter = any(each and not each.within_thresholds for each in given)
    if by_letter and (catalogue.thresholds or catalogue.min_confidence):
        listener.warn(
            "A written protocol is followed to the letter, so the catalogue's thresholds and "
            "min_confidence change none of its answers. To refer the patients whose answer they "
            "would not allow, add 'within_thresholds: true' to the protocol."
        )


def _floor(settings: TrainingSettings) -> Floor | None:
    levels = (settings.min_sensitivity, settings.min_specificity)
    return Floor(*levels) if any(levels) else None


def _task(cohort: Cohort, settings: TrainingSettings, listener: Listener) -> Task:
    if settings.waiting_price is not None:
        data = catalogue_data(cohort.catalogue) | {"waiting_price": settings.waiting_price}
        cohort = replace(
            cohort, catalogue=parse_catalogue(data, "With --waiting-price, the catalogue")
        )
    catalogue = cohort.catalogue
    if len(catalogue.tests) > MAX_TESTS:
        raise SettingsError(
            f"The catalogue has {len(catalogue.tests)} tests, and the limit is {MAX_TESTS}. "
            "Findings that come from one procedure belong in one test."
        )
    refuse_shared_codes(catalogue)
    refuse_unreachable_repeats(catalogue)
    losses = loss_matrix(catalogue)
    cohort = _eligible(cohort, listener)
    return Task(
        cohort,
        [Target(price, losses) for price in _prices(cohort, settings)],
        seed=settings.seed,
        runner=Runner(settings.jobs, settings.scheduler),
        progress=listener.progress,
        **settings.fit_settings(),
    )


def _prices(cohort: Cohort, settings: TrainingSettings) -> list[float]:
    if settings.match_present and not settings.error_prices:
        return [settings.default_error_price or matching_price(cohort.catalogue)]
    usual = usual_prices if settings.max_mean_cost is None else dense_prices
    asked = settings.error_prices or (*usual(cohort.catalogue), *higher_prices(cohort))
    prices = {*asked, settings.default_error_price}
    return sorted(float(price) for price in prices if price is not None)


def _eligible(cohort: Cohort, listener: Listener) -> Cohort:
    eligible = cohort.rules.eligible(cohort.values, cohort.bounds)
    if not eligible.all():
        listener.warn(
            f"{(~eligible).sum()} of {len(cohort)} patients are ineligible, since they fail the "
            "catalogue's 'eligibility' or lack its findings, and were left out."
        )
        cohort = cohort.take(eligible)
    if (patients := cohort.confirmed_patients) < MIN_PATIENTS:
        raise CohortError(
            f"{patients} eligible patients are too few: training needs at least {MIN_PATIENTS} "
            "with a confirmed diagnosis, and a useful pathway some hundreds."
        )
    labels = cohort.catalogue.labels
    if not (counts := cohort.counts).all():
        raise CohortError(
            f"No eligible patient has the diagnosis '{labels[counts.argmin()]}'. "
            "Remove its rows, or widen the catalogue's 'eligibility'."
        )
    if np.isnan(cohort.values).all():
        raise CohortError("Every finding is empty for every patient, so nothing can be learnt.")
    return cohort
