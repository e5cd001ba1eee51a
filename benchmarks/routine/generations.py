"""Deploying a model, confirming some outcomes, and retraining on its episodes, again and again."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.pathway.protocol import table
from benchmarks.routine import clinic
from benchmarks.routine.estimates import METHOD, truth_of
from workup.arrays import Floats
from workup.decision import play
from workup.model import Model
from workup_training.fitting import Cohort, Runner
from workup_training.methods import fit_model

GENERATIONS, PATIENTS, FOR_TRUTH = 5, 2000, 40_000
# The chance that an outcome is confirmed, for a patient who was called well, and called ill.
CONFIRMED = np.array([0.15, 0.8])
USUAL_MARKER, WEAK_MARKER = 1.4, 0.2


def episodes_of(model: Model, cohort: Cohort, rng: np.random.Generator) -> Cohort:
    """What an export would hold: only the tests that were advised, and only some outcomes."""
    episodes = play(model, model.point(), cohort.values)
    values = np.where(episodes.tests_asked[:, cohort.rules.test_of_column], cohort.values, np.nan)
    confirmed = rng.random(len(cohort)) < CONFIRMED[episodes.diagnosis]
    return replace(cohort, values=values, labels=np.where(confirmed, cohort.labels, -1))


def true_returns(marker: float, seed: int, generations: int = GENERATIONS) -> Floats:
    """Of the first model and each retrained one, once the blood test separates by `marker`.

    The last is that of a model trained on as many complete patients with that blood test.
    """
    rng = np.random.default_rng([4, seed])
    records = clinic.patients(PATIENTS, rng, marker=USUAL_MARKER)[0]
    models = [fit_model(METHOD, clinic.task_for(records))]
    for _ in range(generations):
        more = episodes_of(models[-1], clinic.patients(PATIENTS, rng, marker=marker)[0], rng)
        values, labels = np.r_[records.values, more.values], np.r_[records.labels, more.labels]
        records = replace(records, values=values, labels=labels)
        models.append(fit_model(METHOD, clinic.task_for(records)))
    ideal = clinic.patients(len(records), rng, marker=marker)[0]
    models.append(fit_model(METHOD, clinic.task_for(ideal)))
    return np.array([truth_of(model, FOR_TRUTH, marker=marker)[-1] for model in models])


def report(cohorts: int, runner: Runner) -> str:
    rows = []
    for name, marker in (("Stays the same", USUAL_MARKER), ("Becomes weak", WEAK_MARKER)):
        returns = np.mean(list(runner.map(partial(true_returns, marker), range(cohorts))), axis=0)
        rows.append([name, *(f"{each:.3f}" for each in returns)])
    generations = map(str, range(1, GENERATIONS + 1))
    return table(["The blood test", "First model", *generations, "Complete records"], rows)
