"""An invented clinic whose truth is known, and the ways in which its doctors leave gaps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from workup.arrays import Bools, Floats
from workup.catalogue import loss_matrix, parse_catalogue
from workup_training.fitting import Cohort, Target, Task

ERROR_PRICE = 1000.0
PREVALENCE = 0.25
AGE, EXAMINATION, BLOOD, SCAN = range(4)
CATALOGUE = parse_catalogue(
    {
        "label": "diagnosis",
        "positive": "ill",
        "diagnoses": {"well": None, "ill": None},
        "error_costs": {"ill": {"well": 2}},
        "tests": [
            {"name": "bedside", "columns": ["age", "examination"], "cost": 0},
            {"name": "blood", "columns": ["marker"], "cost": 10},
            {"name": "scan", "columns": ["scan"], "cost": 100},
        ],
    }
)

# From the patients, and a sign of illness that is never written down: each one's chance.
Habit = Callable[[Cohort, Floats], Floats]


def patients(count: int, rng: np.random.Generator, *, marker: float = 1.4) -> tuple[Cohort, Floats]:
    """Complete patients, and their unrecorded sign. `marker` is how well the blood test separates.

    The results share a cause besides the illness, and the marker is skewed and rises with age.
    """
    ill = rng.random(count) < PREVALENCE
    noise = 0.4 * rng.standard_normal((count, 1)) + 0.9 * rng.standard_normal((count, 4))
    scores = noise + np.outer(ill, [0.4, 1.0, marker, 2.8])
    scores[:, BLOOD] += 0.3 * scores[:, AGE]
    values = scores * [12, 1, 1, 1] + [55, 0, 0, 0]
    values[:, BLOOD] = np.exp(scores[:, BLOOD])
    sign = 1.5 * ill + 0.8 * noise[:, SCAN] + 0.6 * rng.standard_normal(count)
    return Cohort(CATALOGUE, values.round(2), ill.astype(int)), sign


def task_for(cohort: Cohort, seed: int = 0) -> Task:
    return Task(cohort, [Target(ERROR_PRICE, loss_matrix(CATALOGUE))], seed)


def looks_ill(cohort: Cohort) -> Floats:
    """From what everyone has: about 0 for the usual patient, with a spread of 1."""
    index: Floats = (cohort.values[:, EXAMINATION] + np.log(cohort.values[:, BLOOD] + 0.01)) / 1.9
    return index - 0.3


def everyone(cohort: Cohort, sign: Floats) -> Floats:
    return np.ones(len(cohort))


def at_random(cohort: Cohort, sign: Floats) -> Floats:
    return np.full(len(cohort), 1 / 6)


def by_findings(cohort: Cohort, sign: Floats) -> Floats:
    chance: Floats = 0.03 + 0.8 * expit(1.8 * looks_ill(cohort) - 2.3)
    return chance


def when_in_doubt(cohort: Cohort, sign: Floats) -> Floats:
    chance: Floats = 0.03 + 0.5 * np.exp(-(((looks_ill(cohort) - 0.7) / 0.5) ** 2))
    return chance


def by_findings_and_scan(cohort: Cohort, sign: Floats) -> Floats:
    """Most of those with an abnormal scan are followed up."""
    return np.where(np.nan_to_num(cohort.values[:, SCAN]) > 1.4, 0.9, by_findings(cohort, sign))


def by_unrecorded_sign(cohort: Cohort, sign: Floats) -> Floats:
    chance: Floats = 0.03 + 0.8 * expit(0.9 * looks_ill(cohort) + 1.3 * sign - 3)
    return chance


def only_if_looking_ill(cohort: Cohort, sign: Floats) -> Floats:
    return 0.6 * (looks_ill(cohort) > 0.3)


def as_recorded(
    cohort: Cohort, sign: Floats, scanning: Habit, confirming: Habit, rng: np.random.Generator
) -> Cohort:
    values = cohort.values.copy()
    values[rng.random(len(cohort)) >= scanning(cohort, sign), SCAN] = np.nan
    records = replace(cohort, values=values)
    confirmed: Bools = rng.random(len(cohort)) < confirming(records, sign)
    return records.with_labels(np.where(confirmed, cohort.labels, -1))
