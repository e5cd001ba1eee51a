"""The bias of the adjusted figures, and how often their 95% intervals hold the truth.

One model is trained on complete patients, and its true figures are measured on very many more. It
is then measured on many cohorts of routine records, as `workup validate` does.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.pathway.protocol import table
from benchmarks.routine import clinic
from benchmarks.routine.clinic import Habit, everyone
from workup.arrays import Floats
from workup.model import Model
from workup_training.evaluation import MODEL, Played, Trial, lineup_of, main_figures
from workup_training.fitting import Cohort, Runner
from workup_training.methods import DEFAULT_METHOD, METHODS, fit_model

FIGURES = ("sensitivity", "specificity", "mean_cost", "return")
PATIENTS, FOR_TRUTH = 4000, 200_000
METHOD = METHODS[DEFAULT_METHOD]


@dataclass(frozen=True)
class Doctors:
    scanning: Habit
    confirming: Habit


DOCTORS = {
    "Scan a sixth at random": Doctors(clinic.at_random, everyone),
    "Scan those who look ill": Doctors(clinic.by_findings, everyone),
    "Scan those in doubt": Doctors(clinic.when_in_doubt, everyone),
    "Confirm those who look ill": Doctors(everyone, clinic.by_findings),
    "Both, and follow up abnormal scans": Doctors(clinic.by_findings, clinic.by_findings_and_scan),
    "Never scan those who look well": Doctors(clinic.only_if_looking_ill, everyone),
    "Never confirm those who look well": Doctors(everyone, clinic.only_if_looking_ill),
    "Scan by an unrecorded sign †": Doctors(clinic.by_unrecorded_sign, everyone),
    "Confirm by an unrecorded sign †": Doctors(everyone, clinic.by_unrecorded_sign),
}


def figures_of(played: Played) -> dict[str, Any]:
    found: dict[str, Any] = dict(main_figures(played[MODEL][0]))
    return {name: found[name] for name in FIGURES}


def trial_of(model: Model, cohort: Cohort) -> Trial:
    return Trial(cohort, [lineup_of(METHOD, model)])


def truth_of(model: Model, count: int = FOR_TRUTH, **population: float) -> Floats:
    fresh = clinic.patients(count, np.random.default_rng(1), **population)[0]
    return np.array(
        [each["value"] for each in trial_of(model, fresh).adjusted(figures_of).values()]
    )


def records_of(doctors: Doctors, patients: int, seed: int) -> Cohort:
    rng = np.random.default_rng([2, seed])
    return clinic.as_recorded(
        *clinic.patients(patients, rng), doctors.scanning, doctors.confirming, rng
    )


def measured(trial: Trial) -> Floats:
    """(5, figures): unadjusted, adjusted, its two limits, and whether it is only a range."""
    plain, found = figures_of(trial.as_recorded(MODEL)), trial.adjusted(figures_of).values()
    rows = [(each["value"], each["low"], each["high"], "range" in each) for each in found]
    return np.vstack([[each["value"] for each in plain.values()], np.transpose(rows)])


def one_cohort(model: Model, doctors: Doctors, patients: int, seed: int) -> Floats:
    return measured(trial_of(model, records_of(doctors, patients, seed)))


def coverage(found: Floats, truth: Floats) -> Floats:
    """By figure, from `measured` for each cohort."""
    covered: Floats = ((found[:, 2] <= truth) & (truth <= found[:, 3])).mean(axis=0)
    return covered


def row_of(name: str, found: Floats, truth: Floats) -> list[str]:
    errors, covered = (found[:, :2] - truth[..., None, :]).mean(axis=0), coverage(found, truth)
    ranged = found[:, 4].mean(axis=0)
    cells = [
        f"{errors[0, at]:+{style}} → {'range' if ranged[at] > 0.5 else f'{errors[1, at]:+{style}}'}"
        f" ({covered[at]:.0%})"
        for at, style in enumerate((".3f", ".3f", ".1f", ".3f"))
    ]
    return [name, *cells, f"{ranged.max():.0%}"]


HEADER = ["The doctors", "Sensitivity", "Specificity", "Spend", "Return", "Given a range"]


def report(cohorts: int, runner: Runner) -> str:
    complete = clinic.patients(PATIENTS, np.random.default_rng(0))[0]
    model = fit_model(METHOD, clinic.task_for(complete))
    truth, rows = truth_of(model), []
    for name, doctors in DOCTORS.items():
        work = partial(one_cohort, model, doctors, PATIENTS)
        rows.append(row_of(name, np.array(list(runner.map(work, range(cohorts)))), truth))
    true = ", ".join(f"{name} {value:.3f}" for name, value in zip(FIGURES, truth, strict=True))
    return f"The truth: {true}.\n\n{table(HEADER, rows)}"
