"""Operating points chosen by what clinicians ask: a floor on detection, or a limit on spend."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from workup.arrays import Ints
from workup.errors import CohortError, SettingsError
from workup.model import FloorMeasure, FloorPoint, FloorPromise, Model, OperatingPoint
from workup.wording import diagnosis_name, money
from workup_training.describe import describe
from workup_training.evaluation import held_out_evaluation
from workup_training.fitting import (
    Cohort,
    Fitted,
    Method,
    Task,
    as_in_service,
    as_model,
    positive_of,
    with_unseen_kinds,
)
from workup_training.floor.candidates import LEAST_SETTLED, candidate_targets, safest_first
from workup_training.floor.proofs import CONFIDENCE, Proof, proofs_of
from workup_training.methods import METHODS, fit_model, with_diagnoses

# Hold out ten times the fewest patients that could pass, within a quarter to a half of the cohort.
_SHARES, _AMPLE = (0.25, 0.5), 10
# The split ignores the training seed, so that nobody can try seeds until a sample passes.
_SPLIT_SEED = 0


@dataclass(frozen=True)
class Floor:
    """The least sensitivity and specificity for the catalogue's `positive` diagnosis."""

    min_sensitivity: float | None = None
    min_specificity: float | None = None

    def __post_init__(self) -> None:
        if not self.levels:
            raise SettingsError("A floor needs --min-sensitivity or --min-specificity.")
        for measure, level in self.levels.items():
            if not 0 < level < 1:
                raise SettingsError(
                    f"--min-{measure} must be above 0 and below 1, such as 0.95; got {level:g}."
                )

    @property
    def levels(self) -> dict[FloorMeasure, float]:
        both: dict[FloorMeasure, float | None] = {
            "sensitivity": self.min_sensitivity,
            "specificity": self.min_specificity,
        }
        return {measure: level for measure, level in both.items() if level is not None}


def patients_needed(level: float) -> int:
    """The fewest held-out patients who, if all are called rightly, prove `level`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(level))


def fit_to_floor(method: Method, task: Task, floor: Floor, *, evaluate: bool = True) -> Model:
    """A described model, all of whose operating points meet `floor`.

    Some patients are set aside, one row each. Candidates that weigh mistakes differently are
    fitted on the rest and put in order there. Each in turn must then pass an exact one-sided
    binomial test on the patients set aside, until one fails. Nothing is refitted. So, for
    independent patients drawn like the cohort, the chance that a model is returned in which
    any point is below the floor is at most 5%. A referral is neither a miss nor a false alarm,
    and any other inconclusive answer counts as its best guess. Gaps in the records lower the
    bound, as `proofs_of` describes.

    Error prices at which nothing passed are left out. Raises `CohortError` if none is left.
    """
    model, fitting, held_out = _certify(method, task, floor)
    model = describe(model, fitting)
    if not evaluate:
        return model
    name = next((name for name, known in METHODS.items() if known is method), "")
    evaluation = held_out_evaluation(name, method, task, model, held_out, fitting)
    return replace(model, evaluation=evaluation)


def prove_again(method: Method, task: Task, old: FloorPromise) -> tuple[Model, Cohort, Cohort]:
    """An earlier floor, for a method with no candidates to choose among, on other patients.

    Every operating point must pass on the patients set aside, so the chance of a false promise
    is at most 5%. Returns the model, the patients that it was fitted on, and those set aside.
    Raises `CohortError` if they are too few, or a point fails.
    """
    floor = Floor(old["min_sensitivity"], old["min_specificity"])
    positive = task.cohort.catalogue.labels.index(str(old["positive"]))
    cohort, held_out = _set_aside(task.cohort, positive, floor)
    model = fit_model(method, replace(task, cohort=cohort))
    proofs, adjusted = proofs_of(method, model, held_out, floor.levels, positive)
    by_price = dict(zip(model.error_prices, proofs, strict=True))
    for price, proof in by_price.items():
        if not _passes(floor, proof):
            raise CohortError(f"At the error price of {price:.12g}, its {_counts_in_words(proof)}.")
    return replace(model, floor=_promise(floor, held_out, by_price, adjusted)), cohort, held_out


def floored(method: Method, floor: Floor) -> Method:
    """Wrap `fit_to_floor` as a method, so that it can be cross-validated."""
    return replace(method, fit=partial(_fit_floored, method, floor), takes_unconfirmed=True)


def within_mean_cost(model: Model, limit: float) -> Model:
    """Set the default to the highest error price whose mean spend is at most `limit`.

    The limit must hold both on the training patients and on held-out ones.
    """
    if not 0 <= limit < math.inf:
        raise SettingsError(f"--max-mean-cost must be 0 or more, got {limit:g}.")
    rows = model.evaluation["rows"] if model.evaluation else []
    held_out = {row["error_price"]: row["mean_cost"] for row in rows}
    spend = {
        point.error_price: max(point.summary["mean_cost"], held_out.get(point.error_price, 0.0))
        for point in model.points
    }
    if within := [price for price, cost in spend.items() if cost <= limit]:
        return replace(model, default_error_price=max(within))
    raise SettingsError(
        f"No pathway keeps to --max-mean-cost {limit:g}: the cheapest spends "
        f"{money(model.catalogue, min(spend.values()))} a patient. Raise the limit, or add "
        f"an --error-price below {min(spend):.12g}{', or lower the floor' if model.floor else ''}."
    )


def _fit_floored(method: Method, floor: Floor, task: Task) -> Fitted:
    model, _, _ = _certify(method, task, floor)
    return Fitted(model.classifier, model.points)


def _certify(method: Method, task: Task, floor: Floor) -> tuple[Model, Cohort, Cohort]:
    catalogue = task.cohort.catalogue
    if (positive := positive_of(catalogue)) is None:
        raise SettingsError(
            "A safety floor needs to know which diagnosis must not be missed. "
            f"Set 'positive' in the catalogue to one of: {', '.join(catalogue.labels[:20])}."
        )
    cohort, held_out = _set_aside(task.cohort, positive, floor)
    fitting = with_diagnoses(replace(task, cohort=cohort))
    wide = replace(fitting, targets=candidate_targets(fitting, positive, floor.levels))
    model = as_model(wide, method.fit(wide))
    task.progress(f"Testing the floor on {len(held_out)} held-out patients")
    passed: dict[float, tuple[OperatingPoint, Proof]] = {}
    failure, in_service = None, as_in_service(fitting.cohort)
    candidates, safest_is_useless = safest_first(method, model, in_service, positive, floor.levels)
    tested = replace(model, points=tuple(candidates))
    proofs, adjusted = proofs_of(method, tested, held_out, floor.levels, positive)
    for point, proof in zip(candidates, proofs, strict=True):
        if not _passes(floor, proof):
            failure = proof
            break
        # At one price, each later candidate has the better return.
        passed[point.error_price] = point, proof
    if not passed:
        raise CohortError(_refusal(floor, failure, safest_is_useless, held_out))
    prices = [target.error_price for target in task.targets if target.error_price in passed]
    promise = _promise(floor, held_out, {price: passed[price][1] for price in prices}, adjusted)
    points = tuple(passed[price][0] for price in prices)
    model = replace(model, points=points, default_error_price=prices[0], floor=promise)
    return model, fitting.cohort, held_out


def _promise(
    floor: Floor, held_out: Cohort, proofs: dict[float, Proof], adjusted: bool
) -> FloorPromise:
    measure, counted = next(iter(next(iter(proofs.values())).items()))
    positives = counted["of"] if measure == "sensitivity" else len(held_out) - counted["of"]
    promise: FloorPromise = {
        "min_sensitivity": floor.min_sensitivity,
        "min_specificity": floor.min_specificity,
        "confidence": CONFIDENCE,
        "positive": held_out.catalogue.positive,
        "positives": positives,
        "negatives": len(held_out) - positives,
        "points": [
            cast(FloorPoint, {"error_price": float(price), **proof})
            for price, proof in proofs.items()
        ],
    }
    if adjusted:
        promise["adjusted"] = True
    return promise


def _set_aside(cohort: Cohort, positive: int, floor: Floor) -> tuple[Cohort, Cohort]:
    """Split the cohort into the rows to fit on, and one row for each held-out patient."""
    patients: Ints = np.arange(len(cohort)) if cohort.patients is None else cohort.patients
    shuffled = np.random.default_rng(_SPLIT_SEED).permutation(len(cohort))
    # Choose each patient's row and the patients' order by separate random draws, or patients with
    # many rows would tend to come first.
    single = shuffled[np.unique(patients[shuffled], return_index=True)[1]]
    single = np.random.default_rng(_SPLIT_SEED + 1).permutation(single)
    ill, confirmed = cohort.labels[single] == positive, cohort.confirmed[single]
    groups = {
        "sensitivity": single[ill],
        "specificity": single[confirmed & ~ill],
        "unconfirmed": single[~confirmed],
    }
    wanted = 0.0
    for measure, level in floor.levels.items():
        needed, there = patients_needed(level), len(groups[measure])
        if there * _SHARES[1] < needed:
            raise CohortError(_too_small(cohort, measure, level, there))
        wanted = max(wanted, _AMPLE * needed / there)
    share = float(np.clip(wanted, *_SHARES))
    aside = np.sort(np.concatenate([rows[: int(share * len(rows))] for rows in groups.values()]))
    return cohort.take(~np.isin(patients, patients[aside])), with_unseen_kinds(cohort).take(aside)


def _passes(floor: Floor, proof: Proof) -> bool:
    return all(proof[measure]["lower"] >= level for measure, level in floor.levels.items())


def _counts_in_words(proof: Proof) -> str:
    return ", and its ".join(
        f"{measure} was {count['hits']} of {count['of']}, which proves {count['lower']:.3f}"
        for measure, count in proof.items()
    )


def _too_small(cohort: Cohort, measure: str, level: float, there: int) -> str:
    catalogue, needed = cohort.catalogue, patients_needed(level)
    name = diagnosis_name(catalogue, str(catalogue.positive))
    who = f"positives (patients with {name})"
    if measure == "specificity":
        who = f"negatives (patients without {name})"
    return (
        f"This cohort is too small for --min-{measure} {level:g}. Proving it with "
        f"{CONFIDENCE:.0%} confidence needs {needed} held-out {who}, and as many again to fit on. "
        f"There are {there} in all. Add patients, or lower the floor."
    )


def _refusal(floor: Floor, failure: Proof | None, safest_is_useless: bool, held_out: Cohort) -> str:
    asked = " and ".join(f"--min-{measure} {level:g}" for measure, level in floor.levels.items())
    if failure is None:
        cause = "every candidate refers nearly all patients, or gives them the same answer"
    else:
        cause = f"on the held-out patients, the safest candidate's {_counts_in_words(failure)}"
        if safest_is_useless:
            cause += (
                ". Safer ones were left out, since they refer nearly everyone or give them the "
                f"same answer, and so settle fewer than {LEAST_SETTLED:.0%} of those they should"
            )
    if failure is not None and (unconfirmed := int(np.sum(~held_out.confirmed))):
        cause += (
            f". A floor is for all patients, and {unconfirmed} of the {len(held_out)} held out "
            "have no confirmed diagnosis, so these counts are estimates. Where patients like them "
            "were never confirmed, the worst is assumed. Confirming a random sample would help"
        )
    return (
        f"No pathway could be shown to meet {asked} with {CONFIDENCE:.0%} confidence: {cause}. "
        "The cohort is too small, or its tests too weak, for this floor. "
        "Add patients, lower the floor, or add a higher --error-price."
    )
