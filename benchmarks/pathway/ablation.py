"""What each part of the default method earns: the return that is lost without it.

The split is not the one of the other benchmarks. Each part is switched off by replacing the name
that it has in the trainer, so this file fails loudly when one of those names changes.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.pathway.context import ERROR_PRICE, PATIENTS, context_cohort
from benchmarks.pathway.protocol import (
    Setup,
    development_rows,
    prices_for,
    returns_of,
    table,
    task_at,
    with_error,
)
from workup.arrays import Floats
from workup.decision import play
from workup_training.fitting import Cohort, Task, as_model, assign_folds
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.classifier import fit as classifier_fit
from workup_training.methods.pathway import fit_policies

_FOLDS, _FOLD_SEED = 3, 27
_LARGE = 1000  # patients, from which one fold is enough
_NEVER = 10**9
_CONTEXT = "cube-nm"  # generated, and not read from a folder
_CLASSIFIER, _PATHWAY = "workup_training.methods.classifier.", "workup_training.methods.pathway."
_recipes = classifier_fit._recipes


class Part(NamedTuple):
    target: str
    replacement: Any
    sets: tuple[str, ...]  # those on which the part acts


def _member(name: str, *sets: str) -> Part:
    def others(*arguments: Any) -> list[Any]:
        recipes = _recipes(*arguments)
        return [r for r in recipes if getattr(r.fit, "func", r.fit).__name__ != f"fit_{name}"]

    return Part(f"{_CLASSIFIER}fit._recipes", others, sets)


def _of_classifier(name: str, replacement: Any, *sets: str) -> Part:
    return Part(_CLASSIFIER + name, replacement, sets)


def _of_search(name: str, replacement: Any, *sets: str) -> Part:
    return Part(_PATHWAY + name, replacement, sets)


_SMALL, _BIG = ("heart531", "ionosphere", "appendicitis"), ("spam", "segmentation", "thyroid")
PARTS = {
    "Discriminant": _member("discriminant", "heart531", "appendicitis", "hypothyroid"),
    "Mixture": _member("mixture", "ionosphere", "segmentation", "breast"),
    "Networks": _member("network", "ionosphere", "spam", "segmentation"),
    "Trees": _member("trees", "appendicitis", "thyroid", "spam"),
    "Logistic": _member("logistic", "gmd", "mz10", "icu"),
    "Counts": _member("counts", "gmd", "thyroid", "appendicitis"),
    "Treating interviews apart": _of_classifier("fit._INTERVIEW_TESTS", _NEVER, "gmd", "mz10"),
    "No discriminant in a large cohort": _of_classifier(
        "fit._DISCRIMINANT_PATIENTS", _NEVER, "spam", "thyroid", "icu"
    ),
    "No trees in a wide table": _of_classifier("fit._TREE_CELLS", _NEVER, "gmd"),
    "Rare answers only counted": _of_classifier("layout._WIDE", _NEVER, "gmd", "mz10"),
    "Steps at thresholds": _of_classifier(
        "encoding._STEP_PATIENTS", _NEVER, "hypothyroid", "thyroid", "segmentation"
    ),
    "Curves": _of_classifier("encoding._CURVE_FINDINGS", _NEVER, "waveforms"),
    "Choosing the networks' length": _of_classifier(
        "fit.training_length", lambda *_: 0.3, "segmentation", "ionosphere", "icu"
    ),
    "Look-ahead": _of_search("grow.Grower._look_ahead", lambda *_: False, *_SMALL, *_BIG, _CONTEXT),
    "Branching": _of_search("grow._ROUNDS", 0, *_SMALL, *_BIG, _CONTEXT),
    "Shortcuts": _of_search("fit._SHORTCUT_ROUNDS", 0, *_BIG),
    "The penalty on rare nodes": _of_search("prune._ALPHA", 0.0, *_SMALL, *_BIG),
    "Shipping a large graph": _of_search("select._NOISE_OF_LARGE", _NEVER, *_BIG, _CONTEXT),
    "Training the navigator on its own routes": _of_search(
        "navigator._ROUNDS", 0, "ionosphere", "spam", "segmentation"
    ),
}


def _folds(folder: Path) -> Iterator[tuple[Task, Cohort]]:
    if folder.name == _CONTEXT:
        training, test = (context_cohort(PATIENTS, seed)[0] for seed in (27, 28))
        yield task_at(training, [ERROR_PRICE]), test
        return
    cohort = development_rows(folder)
    folds = assign_folds(cohort, _FOLDS, _FOLD_SEED)
    price = max(prices_for(folder, cohort))  # at which the most tests are ordered
    for fold in range(1 if len(cohort) >= _LARGE else _FOLDS):
        yield task_at(cohort.take(folds != fold), [price]), cohort.take(folds == fold)


def _returns(task: Task, fit: CrossFit, test: Cohort) -> Floats:
    model = as_model(task, fit_policies(task, fit))
    return returns_of(play(model, model.point(), test.values), test, model.default_error_price)


def run_set(folder: Path) -> dict[str, Floats]:
    """By part, the return that each test patient loses without it."""
    losses: dict[str, list[Floats]] = {}
    for task, test in _folds(folder):
        fit = fit_classifier(task)
        whole = _returns(task, fit, test)
        for name, part in PARTS.items():
            if folder.name in part.sets:
                with patch(part.target, part.replacement):
                    its_fit = fit_classifier(task) if part.target.startswith(_CLASSIFIER) else fit
                    losses.setdefault(name, []).append(whole - _returns(task, its_fit, test))
    return {name: np.concatenate(parts) for name, parts in losses.items()}


def report(setup: Setup) -> str:
    names = [
        name
        for name in (_CONTEXT, *setup.sets)
        if any(name in part.sets for part in PARTS.values())
    ]
    found = dict(zip(names, setup.run(run_set, [(setup.data / n,) for n in names]), strict=True))
    rows = []
    for part in PARTS:
        if losses := {name: found[name][part] for name in names if part in found[name]}:
            best = max(losses, key=lambda name: losses[name].mean())
            mean = np.mean([each.mean() for each in losses.values()])
            most = f"{with_error(losses[best], signed=True)} on `{best}`"
            rows.append([part, len(losses), f"{mean:+.3f}", most])
    return table(["Part", "Sets", "Mean gain", "Largest gain"], rows)
