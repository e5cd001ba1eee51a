# mypy: ignore-errors
"""Synthetic cohorts, and a small trained model with every kind of catalogue rule."""

from functools import cache

import numpy as np

from workup.catalogue import loss_matrix, parse_catalogue
from workup_training.fitting import Cohort, Target, Task, as_model
from workup_training.methods import METHODS

CLINIC = {
    "label": "diagnosis",
    "positive": "ill",
    "currency": "EUR",
    "intended_use": "Synthetic patients, for tests.",
    "diagnoses": {"ill": "Ill", "well": "Well"},
    "tests": [
        {"name": "age", "columns": ["age"], "cost": 0},
        {"name": "pain", "columns": ["pain"], "cost": 1},
        {"name": "pregnant", "columns": ["pregnant"], "cost": 1},
        {
            "name": "enzyme",
            "columns": ["enzyme"],
            "cost": 8,
            "group": "blood",
            "discounted_cost": 3,
        },
        {
            "name": "marker",
            "columns": ["marker"],
            "cost": 9,
            "group": "blood",
            "discounted_cost": 4,
        },
        {
            "name": "scan",
            "title": "CT scan",
            "columns": ["size", "density"],
            "cost": 60,
            "delayed": True,
            "contraindicated_if": {"finding": "pregnant", "op": "==", "value": "yes"},
        },
        {"name": "biopsy", "columns": ["grade"], "cost": 120, "burden": 30, "requires": ["scan"]},
    ],
    "findings": {
        "age": {"title": "Age", "unit": "a", "min": 0, "max": 120},
        "pain": {"choices": {"none": 0, "dull": 1, "sharp": 2}},
        "pregnant": {"choices": {"no": 0, "yes": 1}},
        "enzyme": {"unit": "U/L", "min": 0, "max": 5000},
    },
    "eligibility": [{"finding": "age", "op": ">=", "value": 18}],
    "must_order": [{"when": {"finding": "enzyme", "op": ">", "value": 140}, "test": "marker"}],
}


def clinic_cohort(patients=600, seed=0, missing=0.0):
    """Adults of the CLINIC catalogue. Dearer tests say more."""
    rng = np.random.default_rng(seed)
    ill = rng.random(patients) < 0.4

    def signal(strength):
        return rng.standard_normal(patients) + strength * ill

    values = np.column_stack(
        [
            np.clip(50 + 12 * signal(0.3), 18, 95).round(),
            np.digitize(signal(0.9), [0.0, 1.0]),
            rng.random(patients) < 0.1,
            np.clip(80 + 20 * signal(1.0), 1, None).round(),
            (5 + signal(0.9)).round(2),
            (20 + 4 * signal(1.6)).round(1),
            (40 + 5 * signal(1.0)).round(1),
            (10 + signal(4.0)).round(2),
        ]
    ).astype(float)
    values[:, 1:][rng.random((patients, 7)) < missing] = np.nan
    return Cohort(parse_catalogue(CLINIC), values, np.where(ill, 0, 1))


def plain_cohort(values, labels, costs=None, **catalogue):
    """One test per column, named t0, t1 and so on; diagnoses are "0", "1" and so on."""
    labels = np.asarray(labels, int)
    costs = [1] * values.shape[1] if costs is None else costs
    data = {
        "label": "diagnosis",
        "diagnoses": {str(label): None for label in range(labels.max() + 1)},
        "tests": [{"name": f"t{i}", "columns": [f"t{i}"], "cost": c} for i, c in enumerate(costs)],
    }
    return Cohort(parse_catalogue(data | catalogue), np.asarray(values, float), labels)


def task_for(cohort, error_prices, **settings):
    losses = loss_matrix(cohort.catalogue)
    return Task(cohort, [Target(float(price), losses) for price in error_prices], **settings)


def fit_model(cohort, error_prices, method="pathway", **settings):
    """A playable model, with no evaluation or description."""
    task = task_for(cohort, error_prices, **settings)
    return as_model(task, METHODS[method].fit(task))


@cache
def clinic_model(seed=0):
    """Error prices 300 (the default) and 3000. Another seed gives another version."""
    return fit_model(clinic_cohort(seed=seed), (300, 3000), seed=seed)
