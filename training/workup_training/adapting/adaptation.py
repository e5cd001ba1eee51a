"""Adapts a model to local patients, and measures whether the adaptation helps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workup.errors import CohortError, SettingsError
from workup.intervals import Estimate, is_below, mean
from workup.model import Figures, Model, TrainingRecord, floor_levels
from workup.predictors import Recalibrated
from workup.wording import counted, diagnosis_name, exact, percent, value_of
from workup_training.adapting.prices import changed_prices
from workup_training.adapting.recalibration import recalibrate
from workup_training.describe import describe
from workup_training.evaluation import (
    MODEL,
    Played,
    cohort_warnings,
    compared_evaluations,
    contender_of,
    cross_validated_trial,
    has_learnt_from,
    held_out_evaluation,
    known_hashes,
    main_figures,
    shares_out_of_range,
)
from workup_training.fitting import (
    Cohort,
    Fitted,
    Method,
    Target,
    Task,
    probabilities_of,
    with_drawn_diagnoses,
)
from workup_training.floor import prove_again
from workup_training.methods import DEFAULT_METHOD
from workup_training.misses import refuse_unpriced_misses
from workup_training.provenance import training_record
from workup_training.settings import TrainingSettings

# A slope and a shift need 10 to 20 patients with each outcome, by the usual rule of ten events
# for each fitted number. The two limits on all patients were chosen by hand.
_FEWEST_PATIENTS, _AMPLE_PATIENTS, _AMPLE_WITH_DIAGNOSIS = 50, 200, 20
# Chosen by hand: a price that changes by this factor may well call for other steps.
_LARGE_CHANGE = 1.5
_NOTABLE_FALL = 0.05  # in sensitivity; as in the report's other cautions, chosen by hand
# With this share of a finding's values outside its training range, no correction could help.
_OTHER_SCALE = 0.75
_NAMED = 5


@dataclass(frozen=True)
class PriceComparison:
    """One error price on the local patients, at the local prices."""

    before: Figures
    after: Figures  # cross-validated
    gain: Estimate  # in return, paired by patient


@dataclass(frozen=True)
class Adaptation:
    model: Model
    correction: Recalibrated
    comparisons: list[PriceComparison]


def adapt_model(
    original: Model,
    local: Model,
    cohort: Cohort,
    *,
    data_file: str | None = None,
    progress: Callable[[str], None] = lambda stage: None,
    warnings: tuple[str, ...] = (),
) -> Adaptation:
    """Adapt a model to local patients.

    `local` is `original` with the hospital's catalogue, by which `cohort` was read.

    The adapted model's record holds `warnings`, which are about the table, and those found here.
    """
    eligible = cohort.take(local.rules.eligible(cohort.values, cohort.bounds))
    found = [*warnings, *_size_warnings(eligible), *cohort_warnings(local, cohort, eligible)]
    _refuse_other_scales(local, eligible)
    found += _price_warnings(original, local)
    # Drop the safety floor and the evaluation, which describe the original patients.
    bare = replace(local, floor=None, evaluation=None)
    method, name = adapting_method(bare), original.training.get("method", DEFAULT_METHOD)
    targets = [Target(point.error_price, point.losses) for point in bare.points]
    task = Task(eligible, targets, max_tests=bare.max_tests, progress=progress)
    comparisons = _comparisons(bare, method, task)
    found += _harm_warnings(comparisons)
    proved = None
    if original.floor is not None:
        try:
            if has_learnt_from(original, cohort, eligible):
                raise CohortError("It cannot be proved on patients that the model has learnt from.")
            proved = prove_again(method, task, original.floor)
        except CohortError as error:
            found.append(f"The safety floor is dropped, and no longer promised. {error}")
    if proved is None:
        fitting, model = eligible, replace(bare, classifier=method.fit(task).classifier)
        evaluation = compared_evaluations({name: method}, task)[0]
    else:
        tested, fitting, held_out = proved
        model = replace(bare, classifier=tested.classifier, floor=tested.floor)
        evaluation = held_out_evaluation(name, method, task, model, held_out, fitting)
    fitting = _with_diagnoses(model, fitting)
    record = _record(original, model, cohort, eligible, data_file, found)
    model = replace(_described(model, fitting), evaluation=evaluation, training=record)
    if model.protocol(model.point()) is None:
        _refuse_unpriced_misses(model, fitting)
    assert isinstance(model.classifier, Recalibrated)
    return Adaptation(model, model.classifier, comparisons)


def adapting_method(model: Model) -> Method:
    """Wrap the adaptation of `model` as a training method, so that it can be cross-validated."""
    return Method(partial(_fit, model), takes_unconfirmed=True)


def _fit(model: Model, task: Task) -> Fitted:
    return Fitted(recalibrate(model, _with_diagnoses(model, task.cohort)), model.points)


def _with_diagnoses(model: Model, cohort: Cohort) -> Cohort:
    if cohort.confirmed.all():
        return cohort
    return with_drawn_diagnoses(cohort, probabilities_of(model.classifier, cohort), seed=0)


def _comparisons(model: Model, method: Method, task: Task) -> list[PriceComparison]:
    adapted, unchanged = cross_validated_trial(method, task), contender_of(method, model)
    lineups = [
        replace(each, contenders={"before": unchanged, "after": each.contenders[MODEL]})
        for each in adapted.lineups
    ]
    compared = replace(adapted, lineups=lineups).adjusted(_before_and_after)
    return [PriceComparison(**each) for each in compared]


def _before_and_after(played: Played) -> list[dict[str, Any]]:
    return [
        {
            "before": main_figures(before),
            "after": main_figures(after),
            "gain": mean(after.returns() - before.beside(after).returns(), after.cohort.patients),
        }
        for before, after in zip(played["before"], played["after"], strict=True)
    ]


def _described(model: Model, cohort: Cohort) -> Model:
    """Describe the model on the local patients, but keep the findings' training ranges."""
    described = describe(model, cohort)
    for column, local in described.reference["findings"].items():
        if "low" in (learnt := model.reference.get("findings", {}).get(column, local)):
            local["low"], local["high"] = learnt["low"], learnt["high"]
    return described


def _record(
    original: Model,
    model: Model,
    cohort: Cohort,
    eligible: Cohort,
    data_file: str | None,
    warnings: list[str],
) -> TrainingRecord:
    floor = floor_levels(model.floor)
    settings = replace(
        TrainingSettings.from_record(original.training),
        error_prices=model.error_prices,
        min_sensitivity=floor.get("sensitivity"),
        min_specificity=floor.get("specificity"),
        # These were the first hospital's figures.
        default_error_price=None,
        max_mean_cost=None,
        waiting_price=None,
        patients_per_year=None,
        match_present=False,
    )
    record = training_record(
        method=original.training.get("method", DEFAULT_METHOD),
        settings=settings,
        cohort=cohort,
        eligible=eligible,
        data_file=data_file,
        warnings=warnings,
        earlier_cohorts=known_hashes(original),
    )
    return record | {"adapted_from": original.version}


def _refuse_other_scales(model: Model, cohort: Cohort) -> None:
    """Refuse findings that are mostly outside the training range, as if in another unit."""
    for column, share in shares_out_of_range(model, cohort).items():
        if share >= _OTHER_SCALE:
            raise CohortError(
                f"{percent(share, 0)} of the values of '{column}' lie outside the training range, "
                "and adapting cannot correct for that. Convert the column to the model's unit. If "
                "the unit is right, these patients are too unlike the model's: train a new one."
            )


def _refuse_unpriced_misses(model: Model, cohort: Cohort) -> None:
    """Refuse a model that now misses most ill patients, as it can where the disease is rarer."""
    try:
        refuse_unpriced_misses(model, cohort, [model.default_error_price])
    except SettingsError as error:
        raise SettingsError(
            f"{error}\nAdapting keeps what a miss costs, so train again with that, and then adapt."
        ) from None


def _size_warnings(cohort: Cohort) -> Iterator[str]:
    catalogue = cohort.catalogue
    patients, counts = cohort.confirmed_patients, cohort.counts
    if patients < _FEWEST_PATIENTS:
        raise CohortError(
            f"The table has {counted(patients, 'eligible patient')} with a confirmed diagnosis, "
            f"too few to adapt a model. That takes at least {_FEWEST_PATIENTS}, "
            f"and {_AMPLE_PATIENTS} or more to be reliable."
        )
    if np.count_nonzero(counts) < 2:
        raise CohortError(
            "Every patient in the table has the same diagnosis. Adapting needs all the patients "
            "who were worked up, with whatever they turned out to have."
        )
    if patients < _AMPLE_PATIENTS:
        yield (
            f"{patients} patients are too few for a reliable correction, so only part of it was "
            f"made. Adapt again when there are {_AMPLE_PATIENTS} or more."
        )
    scarce = [
        f"{diagnosis_name(catalogue, label)} ({count})"
        for label, count in zip(catalogue.labels, counts, strict=True)
        if count < _AMPLE_WITH_DIAGNOSIS
    ]
    if scarce:
        more = f"; and {len(scarce) - _NAMED} more" if len(scarce) > _NAMED else ""
        yield (
            f"Too few local patients have {'; '.join(scarce[:_NAMED])}{more}. The correction "
            f"and its figures need {_AMPLE_WITH_DIAGNOSIS} or more with each diagnosis."
        )


def _price_warnings(original: Model, local: Model) -> Iterator[str]:
    changes = list(changed_prices(original, local))
    far = [
        f"the {name}"
        for name, _, old, new in changes
        if old is None or new is None or max(old, new) > _LARGE_CHANGE * min(old, new)
    ]
    if far:
        yield (
            f"These changed a great deal: {', '.join(far[:_NAMED])}. The steps and their order "
            "were chosen for the old values. Check the new ones, and their currency. Training "
            "again with them may find better steps."
        )
    if any(change.field == "referral_cost" for change in changes):
        yield (
            "The new 'referral_cost' counts in the figures, but the steps still weigh a referral "
            "at the old one. To order more tests or fewer for it, train again."
        )


def _harm_warnings(comparisons: list[PriceComparison]) -> Iterator[str]:
    if worse := [exact(c.after["error_price"]) for c in comparisons if is_below(c.gain, 0)]:
        yield (
            f"At the error price of {' and '.join(worse)}, the adapted model did worse on these "
            "patients than the original, beyond chance."
        )
    for each in comparisons:
        before, after = each.before.get("sensitivity"), each.after.get("sensitivity")
        if before and after and after["value"] <= before["value"] - _NOTABLE_FALL:
            yield (
                f"At the error price of {exact(each.after['error_price'])}, sensitivity falls from "
                f"{value_of(before)} to {value_of(after)}: the model now needs more evidence of "
                "the positive diagnosis. "
                "If that is too many misses, train with dearer 'error_costs'."
            )
