"""What a flowchart for use on paper gives up, against the default on the same folds."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.pathway.protocol import Setup, returns_of, split, table, with_error
from workup.arrays import Floats
from workup.decision import play
from workup_training.evaluation.cross_validation import FOLDS
from workup_training.fitting import Cohort, Fitted, Task, as_model
from workup_training.methods import METHODS
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.flowchart import learn_protocols
from workup_training.methods.pathway import fit_policies
from workup_training.methods.written import protocol_point

SETS = ("appendicitis", "coronary", "heart531", "pima", "thyroid")


def default_returns(task: Task, fit: CrossFit, test: Cohort) -> Floats:
    return _returns(task, fit_policies(task, fit), test)


def flowchart_returns(task: Task, fit: CrossFit, test: Cohort) -> tuple[Floats, list[int]]:
    """Each test patient's return, averaged over the prices, and the steps at each price."""
    task = METHODS["flowchart"].prepared(task)
    protocols = learn_protocols(task, fit)
    fitted = Fitted(fit.served, tuple(map(protocol_point, task.targets, protocols)))
    return _returns(task, fitted, test), [len(protocol.steps) for protocol in protocols]


def _returns(task: Task, fitted: Fitted, test: Cohort) -> Floats:
    model, test = as_model(task, fitted), replace(test, catalogue=task.cohort.catalogue)
    by_price = [
        returns_of(play(model, point, test.values, test.bounds), test, point.error_price)
        for point in model.points
    ]
    return np.asarray(np.mean(by_price, axis=0))


def run_fold(folder: Path, fold: int) -> tuple[Floats, Floats, list[int]]:
    task, test = split(folder, fold)
    fit = fit_classifier(task)
    return default_returns(task, fit, test), *flowchart_returns(task, fit, test)


def report(setup: Setup) -> str:
    names = [name for name in SETS if name in setup.sets]
    done = setup.run(run_fold, [(setup.data / n, fold) for n, fold in product(names, range(FOLDS))])
    rows: list[list[str]] = []
    means, errors = [], []
    for place, name in enumerate(names):
        folds = zip(*done[place * FOLDS : (place + 1) * FOLDS], strict=True)
        default, flowchart, steps = map(np.concatenate, folds)
        lead = flowchart - default
        means.append([default.mean(), flowchart.mean(), lead.mean()])
        errors.append(lead.std(ddof=1) / np.sqrt(len(lead)))
        figures = [
            f"{default.mean():.3f}",
            f"{flowchart.mean():.3f}",
            with_error(lead, signed=True),
        ]
        rows.append([name, *figures, f"{steps.mean():.1f}, at most {steps.max()}"])
    if names:
        ours, theirs, gap = np.mean(means, axis=0)
        gap_words = f"{gap:+.3f} ± {np.linalg.norm(errors) / len(names):.3f}"
        rows.append([f"**Mean of {len(names)}**", f"{ours:.3f}", f"{theirs:.3f}", gap_words, ""])
    return table(["Set", "Default", "Flowchart", "Paired difference", "Steps"], rows)
