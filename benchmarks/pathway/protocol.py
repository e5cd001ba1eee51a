"""What the parts of the benchmark share: the protocol, the data and the table format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Memory

from workup import load_catalogue
from workup.arrays import Bools, Floats
from workup.catalogue import loss_matrix, parse_catalogue
from workup.decision import Episodes
from workup_training.evaluation.cross_validation import FOLDS, benchmark_folds
from workup_training.fitting import Cohort, Runner, Target, Task, patient_returns
from workup_training.tables import read_cohort

Out = TypeVar("Out")

HOSPITAL_PRICES = {
    "appendicitis": (500, 2000),
    "coronary": (500, 2000),
    "icu": (2000, 10_000),
    "ddxplus": (50, 200),
    "gmd": (50, 200),
    "mz10": (50, 200),
}


@dataclass(frozen=True)
class Setup:
    data: Path
    sets: Sequence[str]
    seeds: int
    runner: Runner
    memory: Memory

    def run(self, work: Callable[..., Out], arguments: Iterable[tuple[Any, ...]]) -> list[Out]:
        return list(self.runner.map(partial(_call, self.memory.cache(work)), arguments))


def _call(work: Callable[..., Out], arguments: tuple[Any, ...]) -> Out:
    return work(*arguments)


def split(folder: Path, fold: int, seed: int = 0) -> tuple[Task, Cohort]:
    """The training task of one fold, at the protocol's error prices, and its test patients."""
    cohort, held_out = read_set(folder), _test_rows(folder)
    if held_out is None:
        held_out = benchmark_folds(cohort) == fold
    return task_at(cohort.take(~held_out), prices_for(folder, cohort), seed), cohort.take(held_out)


def read_set(folder: Path) -> Cohort:
    # Where a set declares blanks to be results, it is measured so, as its rivals were.
    catalogue = next(folder.glob("tests-blanks.json"), folder / "tests.json")
    return read_cohort(folder / "data.csv", load_catalogue(catalogue))


def development_rows(folder: Path) -> Cohort:
    """The set without the test rows of its own split, if it has one."""
    cohort, held_out = read_set(folder), _test_rows(folder)
    return cohort if held_out is None else cohort.take(~held_out)


def prices_for(folder: Path, cohort: Cohort) -> Sequence[float]:
    usual = (20, 50, 100, 200) if cohort.catalogue.currency == "unit" else (100, 300, 1000, 3000)
    return HOSPITAL_PRICES.get(folder.name, usual)


def folds_of(folder: Path) -> range:
    return range(FOLDS if _test_rows(folder) is None else 1)


def _test_rows(folder: Path) -> Bools | None:
    """The test rows of a hospital cohort that has its own split. Other sets are cross-validated."""
    column = pd.read_csv(folder / "data.csv", usecols=lambda name: name == "split")
    own_split = folder.name in HOSPITAL_PRICES and "split" in column
    return (column["split"] == "test").to_numpy() if own_split else None


def task_at(cohort: Cohort, prices: Iterable[float], seed: int = 0) -> Task:
    losses = loss_matrix(cohort.catalogue)
    return Task(cohort, [Target(float(price), losses) for price in prices], seed)


def unit_priced(values: Floats, labels: Any, sizes: Sequence[int]) -> Cohort:
    """A generated cohort whose tests give `sizes` findings each, and all cost 1."""
    tests = [
        {"name": f"t{test}", "columns": [f"t{test}_{i}" for i in range(size)], "cost": 1}
        for test, size in enumerate(sizes)
    ]
    diagnoses = dict.fromkeys(map(str, range(labels.max() + 1)))
    return Cohort(
        parse_catalogue({"label": "y", "tests": tests, "diagnoses": diagnoses}), values, labels
    )


def returns_of(episodes: Episodes, cohort: Cohort, error_price: float) -> Floats:
    return patient_returns(cohort, episodes, error_price)


def with_error(per_patient: Floats, *, signed: bool = False) -> str:
    """The mean and its standard error over patients."""
    error = np.std(per_patient, ddof=1) / np.sqrt(len(per_patient))
    return f"{per_patient.mean():{'+' if signed else ''}.3f} ± {error:.3f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
