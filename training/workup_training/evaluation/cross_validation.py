"""Cross-validation of any method, by the benchmark's protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import loss_matrix
from workup.decision import Episodes
from workup.errors import CohortError
from workup.intervals import standard_error
from workup.model import Model
from workup_training.evaluation.statistics import auc, calibration_error
from workup_training.fitting import (
    Cohort,
    Method,
    Runner,
    Task,
    as_model,
    assign_folds,
    positive_of,
)

FOLDS = 5
# The folds never follow the training seed, so every evaluation of a cohort is paired.
_FOLD_SEED = 0

Out = TypeVar("Out")


@dataclass(frozen=True)
class HeldOut:
    """What one error price did for patients whom it was not fitted on, in the cohort's order."""

    error_price: float
    episodes: Episodes
    summaries: tuple[dict[str, Any], ...] = ()  # of each fold's operating point


def cross_validate(method: Method, task: Task) -> list[HeldOut]:
    """Fit without each fold and play it. One result per error price that every fold offers."""
    folds = benchmark_folds(task.cohort)
    return pool(folds, map_folds(partial(fit_and_play, method), task, folds))


def benchmark_folds(cohort: Cohort) -> Ints:
    patients = len(cohort) if cohort.patients is None else len(np.unique(cohort.patients))
    if patients < FOLDS or (
        cohort.patients is not None and max(np.bincount(cohort.labels)) < FOLDS
    ):
        raise CohortError(
            f"{patients} patients are too few for {FOLDS}-fold cross-validation. "
            "Add patients, or train with --no-evaluate."
        )
    return assign_folds(cohort, FOLDS, _FOLD_SEED)


def map_folds(
    work: Callable[[Task, Cohort], Out], task: Task, folds: Ints, what: str = "folds"
) -> list[Out]:
    """`work(the task without a fold, that fold)` for each fold, through the task's runner."""
    numbers = np.unique(folds)
    pieces = (_split(task, folds == number) for number in numbers)
    results: list[Out] = []
    task.progress(f"Evaluating: 0 of {len(numbers)} {what}")
    for result in task.runner.map(partial(_unpacked, work), pieces):
        results.append(result)
        task.progress(f"Evaluating: {len(results)} of {len(numbers)} {what}")
    return results


def fit_and_play(method: Method, task: Task, held_out: Cohort) -> list[HeldOut]:
    return play_points(method, as_model(task, method.fit(task)), held_out)


def play_points(method: Method, model: Model, cohort: Cohort) -> list[HeldOut]:
    return [
        HeldOut(point.error_price, method.play(model, point, cohort), (point.summary,))
        for point in model.points
    ]


def pool(folds: Ints, results: Sequence[Sequence[HeldOut]]) -> list[HeldOut]:
    """Join the folds' results, price by price."""
    order = np.argsort(np.argsort(folds, kind="stable"))
    by_price = [{held.error_price: held for held in result} for result in results]
    prices = [price for price in by_price[0] if all(price in fold for fold in by_price)]
    if not prices:
        raise CohortError("The folds have no error price in common, so they cannot be pooled.")
    return [_join([fold[price] for fold in by_price], order) for price in prices]


def patient_returns(cohort: Cohort, held: HeldOut, losses: Floats | None = None) -> Floats:
    """Each patient's return, by default under the catalogue's error costs."""
    losses = loss_matrix(cohort.catalogue) if losses is None else losses
    errors = losses[cohort.labels, held.episodes.diagnosis]
    returns: Floats = 1 - errors - held.episodes.spend / held.error_price
    return returns


def evaluation_rows(name: str, cohort: Cohort, results: Sequence[HeldOut]) -> list[dict[str, Any]]:
    """One row of plain JSON data per error price. An inconclusive answer counts as its guess."""
    return [{"method": name} | _row(cohort, held) for held in results]


def _row(cohort: Cohort, held: HeldOut) -> dict[str, Any]:
    episodes, returns = held.episodes, patient_returns(cohort, held)
    requests = int((episodes.asked >= 0).sum())
    return {
        "error_price": float(held.error_price),
        "patients": len(cohort),
        "accuracy": float(np.mean(episodes.diagnosis == cohort.labels)),
        "mean_cost": float(episodes.spend.mean()),
        "return": float(returns.mean()),
        "return_se": standard_error(returns, cohort.patients),
        "auc": auc(cohort.labels, episodes.probabilities),
        "ece": calibration_error(cohort.labels, episodes.probabilities),
        **_detection(cohort, episodes),
        "mean_tests": requests / len(cohort),
        "inconclusive": float(np.mean(~episodes.conclusive)),
        "unanswered": int(episodes.unanswered.sum()) / max(requests, 1),
        "nodes_before": _mean_of(held.summaries, "nodes_before"),
        "nodes_after": _mean_of(held.summaries, "nodes_after"),
    }


def _detection(cohort: Cohort, episodes: Episodes) -> dict[str, float | None]:
    positive = positive_of(cohort.catalogue)
    if positive is None:
        return {"sensitivity": None, "specificity": None}
    ill = cohort.labels == positive
    right = ill == (episodes.diagnosis == positive)
    return {
        name: float(right[among].mean()) if among.any() else None
        for name, among in (("sensitivity", ill), ("specificity", ~ill))
    }


def _mean_of(summaries: Sequence[dict[str, Any]], key: str) -> float | None:
    values = [summary[key] for summary in summaries if summary.get(key) is not None]
    return float(np.mean(values)) if values else None


def _split(task: Task, held_out: Bools) -> tuple[Task, Cohort]:
    """A task that can be sent to another process, and the patients left out of it."""
    cohort = task.cohort
    # A patient seen at two sites must not help to fit the model that is tested on them.
    seen = held_out
    if cohort.patients is not None:
        seen = np.isin(cohort.patients, cohort.patients[held_out])
    inner = replace(task, cohort=cohort.take(~seen), runner=Runner(), progress=_quiet)
    return inner, cohort.take(held_out)


def _join(parts: Sequence[HeldOut], order: Ints) -> HeldOut:
    arrays = {
        field.name: np.concatenate([getattr(part.episodes, field.name) for part in parts])[order]
        for field in fields(Episodes)
    }
    summaries = tuple(summary for part in parts for summary in part.summaries)
    return HeldOut(parts[0].error_price, Episodes(**arrays), summaries)


def _unpacked(work: Callable[[Task, Cohort], Out], piece: tuple[Task, Cohort]) -> Out:
    return work(*piece)


def _quiet(stage: str) -> None:
    """Folds say nothing: their stages would interleave."""
