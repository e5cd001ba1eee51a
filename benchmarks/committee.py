"""Rounds, referrals and budgets, each against the plain alternative, on the same five folds.

    python -m benchmarks.committee DATA [--only PART ...] [--jobs 2]

DATA is as for `python -m benchmarks`. Rounds and referrals need its `appendicitis`.
"""

import argparse
import csv
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory

from benchmarks.pathway.protocol import Setup, split, table, task_at, with_error
from workup.arrays import TIE, Bools, Floats
from workup.catalogue import catalogue_data, parse_catalogue
from workup.decision import REFER, RULE_IN, RULE_OUT, play
from workup.model import Model, OperatingPoint
from workup_training.fitting import Cohort, Fitted, Runner, Task, as_model, patient_returns
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.panel import Panel, best_panels, panel_cost
from workup_training.methods.pathway import Sample
from workup_training.methods.pathway.fit import fit_policies

FOLDS = range(5)
WAITING_PRICES, ERROR_PRICES = (0, 30, 150), (500, 2000)
THRESHOLDS, REFERRAL_PRICES = {"rule_out": 0.05, "rule_in": 0.85}, (2000, 5000, 20_000)
BUDGETS = {
    "appendicitis": (15, 25, 40, 95, 120),
    "breast": (1, 2, 3, 5),
    "coronary": (12, 25, 60, 120),
    "heart531": (3, 20, 95, 110),
    "pima": (2, 18, 20, 25),
    "thyroid": (12, 23, 26, 38),
}


def appendicitis_fold(folder: Path, fold: int) -> dict[tuple[Any, ...], Floats]:
    """For each situation, (patients, figures): see `_figures`."""
    task, test = split(folder, fold)
    with (folder / "raw" / "prices.csv").open(encoding="utf-8") as file:
        minutes = [float(row["turnaround min"]) for row in csv.DictReader(file)]
    tests = catalogue_data(test.catalogue)["tests"]
    timed = [entry | {"turnaround": each} for entry, each in zip(tests, minutes, strict=True)]
    fit = fit_classifier(task)
    found: dict[tuple[Any, ...], Floats] = {}
    singly = _pathway(task_at(_with(task.cohort, tests=timed), ERROR_PRICES), fit)
    for waiting in WAITING_PRICES:
        fitting, held = (
            _with(each, tests=timed, waiting_price=waiting) for each in (task.cohort, test)
        )
        priced = task_at(fitting, ERROR_PRICES)
        rivals = {
            "rounds": _pathway(priced, fit) if waiting else singly,
            "singly": singly,
            "panel": _panels(priced, fit, best_panels(priced, fit)),
        }
        for name, model in rivals.items():
            found |= {
                (waiting, p.error_price, name): _figures(model, p, held) for p in model.points
            }
    fitting, held = (_with(each, thresholds=THRESHOLDS) for each in (task.cohort, test))
    forced = replace(_pathway(task_at(task.cohort, REFERRAL_PRICES), fit), catalogue=held.catalogue)
    for name, model in (
        ("trained", _pathway(task_at(fitting, REFERRAL_PRICES), fit)),
        ("relabelled", forced),
    ):
        found |= {(p.error_price, name): _figures(model, p, held) for p in model.points}
    return found


def appendicitis(setup: Setup) -> str:
    folds = setup.run(appendicitis_fold, product([setup.data / "appendicitis"], FOLDS))
    found = {key: np.concatenate([fold[key] for fold in folds]).T for key in folds[0]}
    rounds, referrals = [], []
    for waiting, price in product(WAITING_PRICES, ERROR_PRICES):
        ours, singly, panel = (
            found[waiting, price, name] for name in ("rounds", "singly", "panel")
        )
        lead = with_error(ours[0] - max(singly[0], panel[0], key=np.mean), signed=True)
        returns = (f"{each[0].mean():.3f}" for each in (ours, singly, panel))
        minutes = "{:.0f}, {:.0f}".format(*np.percentile(ours[2], [50, 90]))
        rounds.append([waiting, price, *returns, lead, minutes, f"{(ours[3] <= 2).mean():.0%}"])
    for price in REFERRAL_PRICES:
        (returns_, spend, _, _, disposition, ill), other = (
            found[price, "trained"],
            found[price, "relabelled"],
        )
        out, in_ = disposition == RULE_OUT, disposition == RULE_IN
        referrals.append(
            [
                price,
                f"{out.mean():.0%} ({ill[out].sum():.0f} of {out.sum()} ill)",
                f"{in_.mean():.0%} ({(1 - ill[in_]).sum():.0f} of {in_.sum()} well)",
                f"{(disposition == REFER).mean():.0%}",
                f"{spend.mean():.0f}",
                with_error(returns_ - other[0], signed=True),
            ]
        )
    first = ["Per hour", "Error price", "Rounds", "One at a time", "Panel at once"]
    second = ["Error price", "Ruled out", "Ruled in", "Referred", "Spend"]
    return "\n\n".join(
        [
            table([*first, "Lead on the better", "Minutes", "At most two priced rounds"], rounds),
            table([*second, "Return against thresholds applied afterwards"], referrals),
        ]
    )


def budget_fold(folder: Path, fold: int) -> Floats:
    """(budgets, patients): the pathway's return less that of the best panel within the budget."""
    task, test = split(folder, fold)
    # The third of four error prices, or the higher of two.
    task = replace(task, targets=task.targets[:3][-1:])
    fit = fit_classifier(task)
    model, leads = _pathway(task, fit), []
    sample = Sample.of(task, fit, np.arange(min(len(task.cohort), 2000)))
    for budget in BUDGETS[folder.name]:
        panel = _panels(task, fit, [_best_panel_within(sample, task, budget)])
        ours, theirs = (
            patient_returns(
                test,
                play(each, each.points[0], test.values, budget=budget),
                each.default_error_price,
            )
            for each in (model, panel)
        )
        leads.append(ours - theirs)
    return np.array(leads)


def budgets(setup: Setup) -> str:
    rows = []
    for name in (name for name in BUDGETS if name in setup.sets):
        leads = np.hstack(setup.run(budget_fold, product([setup.data / name], FOLDS)))
        cells = (
            f"{b}: {with_error(d, signed=True)}" for b, d in zip(BUDGETS[name], leads, strict=True)
        )
        rows.append([name, "; ".join(cells)])
    return table(["Set", "Budget: lead on the best affordable panel"], rows)


def _best_panel_within(sample: Sample, task: Task, budget: float) -> Bools:
    """By a beam search of width three, on the training patients' out-of-fold return."""
    costs, beam = {sample.root: panel_cost(sample, task.targets[0], sample.root)}, [sample.root]
    while beam:
        wider = {sample.after(tests, test) for tests in beam for test in sample.next_tests(tests)}
        bills = {
            tests: sample.rules.spend(np.flatnonzero(sample.mask(tests))[None])[0]
            for tests in wider
        }
        fitting = [tests for tests in wider if bills[tests] <= budget + TIE]
        costs |= {tests: panel_cost(sample, task.targets[0], tests) for tests in fitting}
        beam = sorted(fitting, key=costs.__getitem__)[:3]
    return sample.mask(min(costs, key=costs.__getitem__))


def _with(cohort: Cohort, **fields: object) -> Cohort:
    return replace(cohort, catalogue=parse_catalogue(catalogue_data(cohort.catalogue) | fields))


def _pathway(task: Task, fit: CrossFit) -> Model:
    return as_model(task, fit_policies(task, fit))


def _panels(task: Task, fit: CrossFit, panels: Iterable[Bools]) -> Model:
    pairs = zip(task.targets, panels, strict=True)
    points = (OperatingPoint(t.error_price, t.losses, Panel(tests)) for t, tests in pairs)
    return as_model(task, Fitted(fit.served, tuple(points)))


def _figures(model: Model, point: OperatingPoint, held: Cohort) -> Floats:
    """Return, spend, minutes, priced rounds, disposition, and whether the patient was ill."""
    played = play(model, point, held.values, held.bounds)
    priced = (played.asked >= 0) & ~model.rules.free[played.asked]
    rounds = [len(set(row[paid])) for row, paid in zip(played.round, priced, strict=True)]
    returns, ill = (
        patient_returns(held, played, point.error_price),
        held.labels == model.rules.positive,
    )
    return np.column_stack([returns, played.spend, played.minutes, rounds, played.disposition, ill])


def main() -> None:
    parts = {"appendicitis": appendicitis, "budgets": budgets}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.committee", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    setup = Setup(options.data, options.sets, 1, Runner(options.jobs), Memory(None, verbose=0))
    for part in options.only:
        print(f"## {part}\n\n{parts[part](setup)}\n", flush=True)


if __name__ == "__main__":
    main()
