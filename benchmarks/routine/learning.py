"""What is learnt from routine records, and whether `train`'s own figures for it are right."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.pathway.protocol import table, with_error
from benchmarks.routine import clinic, estimates
from benchmarks.routine.estimates import DOCTORS, METHOD, Doctors, truth_of
from workup.arrays import Floats
from workup_training.evaluation import cross_validated_trial
from workup_training.fitting import Runner
from workup_training.methods import fit_model

PATIENTS, FOR_TRUTH = 7000, 40_000
_LEARNT = ("Scan those who look ill", "Scan those in doubt", "Both, and follow up abnormal scans")


def true_returns(seed: int) -> Floats:
    """After training on the complete patients, and then on each kind of record of them."""
    rng = np.random.default_rng([3, seed])
    complete, sign = clinic.patients(PATIENTS, rng)
    records = (
        clinic.as_recorded(complete, sign, each.scanning, each.confirming, rng)
        for each in map(DOCTORS.get, _LEARNT)
        if each
    )
    models = (fit_model(METHOD, clinic.task_for(cohort)) for cohort in (complete, *records))
    return np.array([truth_of(model, FOR_TRUTH)[-1] for model in models])


def cross_validated(doctors: Doctors, seed: int) -> Floats:
    """As `estimates.measured`, less the true figures of the model that is trained on everyone."""
    task = clinic.task_for(estimates.records_of(doctors, estimates.PATIENTS, seed))
    found = estimates.measured(cross_validated_trial(METHOD, replace(task, seed=seed)))
    found[:4] -= truth_of(fit_model(METHOD, task), FOR_TRUTH)
    return found


def report(cohorts: int, runner: Runner) -> str:
    returns = np.array(list(runner.map(true_returns, range(cohorts))))
    lost = [
        [name, with_error(returns[:, 0] - each)]
        for name, each in zip(_LEARNT, returns.T[1:], strict=True)
    ]
    return f"Trained on complete patients: {returns[:, 0].mean():.3f}.\n\n" + table(
        ["The doctors", "Return lost"], lost
    )


def report_cross_validated(cohorts: int, runner: Runner) -> str:
    name = _LEARNT[-1]
    found = np.array(list(runner.map(partial(cross_validated, DOCTORS[name]), range(cohorts))))
    return table(estimates.HEADER, [estimates.row_of(name, found, np.zeros(found.shape[-1]))])
