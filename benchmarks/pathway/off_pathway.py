"""The navigator, against a model that was trained afresh for the situation."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.pathway.protocol import Setup, returns_of, split, table, with_error
from workup.arrays import Floats
from workup.catalogue import catalogue_data, parse_catalogue
from workup.decision import play
from workup.model import Model
from workup_training.evaluation.cross_validation import FOLDS
from workup_training.fitting import Cohort, Task, as_model
from workup_training.methods.pathway import fit_pathway

SETS = ("heart531", "breast", "spam", "digits")
USUAL, REFUSED, REFUSED_RETRAINED, KNOWN, KNOWN_RETRAINED = range(5)


def run_fold(folder: Path, fold: int) -> Floats:
    """(situations, prices, n) returns."""
    task, test = split(folder, fold)
    model = _fit(task)
    tests = np.arange(len(task.cohort.catalogue.tests))
    returns = np.zeros((5, len(model.points), len(test)))
    first = np.zeros(len(model.points), int)
    for index, point in enumerate(model.points):
        usual = play(model, point, test.values)
        first[index] = usual.asked[0, 0]
        for situation, episodes in (
            (USUAL, usual),
            (REFUSED, play(model, point, test.values, unavailable=tests == first[index])),
            (KNOWN, play(model, point, test.values, known=tests < 2)),
        ):
            returns[situation, index] = returns_of(episodes, test, point.error_price)
    for refused in np.unique(first):
        prices = np.flatnonzero(first == refused)
        targets = [task.targets[index] for index in prices.tolist()]
        retrained = _fit(replace(task, cohort=_without(task.cohort, refused), targets=targets))
        returns[REFUSED_RETRAINED, prices] = _returns(retrained, _without(test, refused))
    retrained = _fit(replace(task, cohort=_first_two_free(task.cohort)))
    returns[KNOWN_RETRAINED] = _returns(retrained, _first_two_free(test))
    return returns


def report(setup: Setup) -> str:
    names = [name for name in SETS if name in setup.sets]
    done = setup.run(run_fold, product([setup.data / name for name in names], range(FOLDS)))
    rows = []
    for index, name in enumerate(names):
        returns = np.concatenate(done[index * FOLDS : (index + 1) * FOLDS], axis=2).mean(axis=1)
        rows.append(
            [
                name,
                f"{returns[REFUSED].mean():.3f}",
                with_error(returns[REFUSED] - returns[REFUSED_RETRAINED], signed=True),
                f"{returns[KNOWN].mean():.3f}",
                with_error(returns[KNOWN] - returns[KNOWN_RETRAINED], signed=True),
                with_error(returns[KNOWN] - returns[USUAL], signed=True),
            ]
        )
    versus = "against retrained"
    header = ["Set", "First test refused", versus, "Two known", versus, "against none known"]
    return table(header, rows)


def _fit(task: Task) -> Model:
    return as_model(task, fit_pathway(task))


def _returns(model: Model, test: Cohort) -> Floats:
    return np.array(
        [returns_of(play(model, p, test.values), test, p.error_price) for p in model.points]
    )


def _without(cohort: Cohort, test: int) -> Cohort:
    data = catalogue_data(cohort.catalogue)
    data["tests"] = [entry for index, entry in enumerate(data["tests"]) if index != test]
    kept = [column for entry in data["tests"] for column in entry["columns"]]
    data["categorical"] = [column for column in data.get("categorical", ()) if column in kept]
    data["findings"] = {name: v for name, v in data.get("findings", {}).items() if name in kept}
    values = cohort.values[:, cohort.rules.test_of_column != test]
    return Cohort(parse_catalogue(data), values, cohort.labels)


def _first_two_free(cohort: Cohort) -> Cohort:
    """Results known at the start cost nothing and earn no group discount."""
    data = catalogue_data(cohort.catalogue)
    for entry in data["tests"][:2]:
        entry.update(cost=0, group=None, discounted_cost=None)
    return replace(cohort, catalogue=parse_catalogue(data))
