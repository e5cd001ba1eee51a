"""Measures one method on one fold of one set, and keeps the result on disk."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.pathway.protocol import split, task_at
from workup.model import Model
from workup_training.fitting import Cohort, Task, as_model
from workup_training.methods import METHODS

Row = dict[str, Any]
# From a method's name, the training patients and the held-out ones.
Measure = Callable[[str, Cohort, Cohort], Iterable[Row]]


@dataclass(frozen=True)
class Run:
    experiment: str
    dataset: str
    method: str
    measure: Measure


@dataclass(frozen=True)
class Store:
    data: Path
    cache: Path
    folds: int

    def rows(self, run: Run) -> list[Row]:
        """Every fold's rows, each with the CPU seconds that its fold took."""
        return [row for fold in range(self.folds) for row in self._fold(run, fold)]

    def frame(self, runs: Iterable[Run]) -> pd.DataFrame:
        return pd.DataFrame([row for run in runs for row in self.rows(run)])

    def forget(self, run: Run) -> None:
        for fold in range(self.folds):
            self._path(run, fold).unlink(missing_ok=True)

    def _path(self, run: Run, fold: int) -> Path:
        return self.cache / f"{run.experiment}.{run.dataset}.{run.method}.{fold}.json"

    def _fold(self, run: Run, fold: int) -> list[Row]:
        path = self._path(run, fold)
        if not path.exists():
            print(f"Measuring {path.stem}", file=sys.stderr, flush=True)
            task, held = split(self.data / run.dataset, fold)
            start = time.process_time()
            with threadpool_limits(1):
                found = list(run.measure(run.method, task.cohort, held))
            about = {"set": run.dataset, "method": run.method, "fold": fold}
            about["seconds"] = time.process_time() - start
            self.cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps([about | row for row in found]))
        rows: list[Row] = json.loads(path.read_text())
        return rows


def task_of(
    cohort: Cohort,
    error_prices: Sequence[float],
    max_tests: int | None = None,
    options: Mapping[str, str] | None = None,
) -> Task:
    return replace(task_at(cohort, error_prices), max_tests=max_tests, options=options or {})


def fit(method: str, task: Task) -> Model:
    return as_model(task, METHODS[method].fit(task))
