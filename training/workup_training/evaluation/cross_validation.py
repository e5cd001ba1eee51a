"""The benchmark's five folds, and running a piece of work once without each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from workup.arrays import Bools, Ints
from workup.errors import CohortError
from workup_training.fitting import Cohort, Runner, Task, assign_folds

FOLDS = 5
# The folds never follow the training seed, so every evaluation of a cohort is paired.
_FOLD_SEED = 0

Out = TypeVar("Out")


def benchmark_folds(cohort: Cohort) -> Ints:
    patients = cohort.confirmed_patients
    if patients < FOLDS or (cohort.patients is not None and cohort.counts.max() < FOLDS):
        raise CohortError(
            f"{patients} patients are too few for {FOLDS}-fold cross-validation. "
            "Add patients, or train with --no-evaluate."
        )
    return assign_folds(cohort, FOLDS, _FOLD_SEED)


def map_folds(
    work: Callable[[Task, Cohort], Out], task: Task, folds: Ints, what: str = "folds"
) -> list[Out]:
    """Call `work(training task, held-out cohort)` for each fold, through the task's runner."""
    numbers = np.unique(folds)
    pieces = (_split(task, folds == number) for number in numbers)
    results: list[Out] = []
    task.progress(f"Evaluating: 0 of {len(numbers)} {what}")
    for result in task.runner.map(partial(_unpacked, work), pieces):
        results.append(result)
        task.progress(f"Evaluating: {len(results)} of {len(numbers)} {what}")
    return results


def _split(task: Task, held_out: Bools) -> tuple[Task, Cohort]:
    """One fold's training task, which can be sent to another process, and its held-out patients."""
    cohort = task.cohort
    # A patient seen at two sites must not help to fit the model that is tested on them.
    seen = held_out
    if cohort.patients is not None:
        seen = np.isin(cohort.patients, cohort.patients[held_out])
    inner = replace(task, cohort=cohort.take(~seen), runner=Runner(), progress=_quiet)
    return inner, cohort.take(held_out)


def _unpacked(work: Callable[[Task, Cohort], Out], piece: tuple[Task, Cohort]) -> Out:
    return work(*piece)


def _quiet(stage: str) -> None:
    """Discard a fold's progress messages, since those of parallel folds would interleave."""
