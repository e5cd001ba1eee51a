"""An invented chest-pain model with a repeat, a formula, a red flag and an age limit."""

from functools import cache

import numpy as np

from tests.support.cohorts import fit_model
from workup.catalogue import parse_catalogue
from workup_training.fitting import Cohort

TROPONIN, WHITE_CELLS, LACTATE = "67151-1", "6690-2", "2524-7"
UNITS = {TROPONIN: "ng/L", WHITE_CELLS: "10*9/L", LACTATE: "mmol/L"}


def _coded(code, **more):
    return {"unit": UNITS[code], "codes": [{"system": "http://loinc.org", "code": code}]} | more


SERIAL = {
    "label": "diagnosis",
    "positive": "ill",
    "diagnoses": {"ill": "Ill", "well": "Well"},
    "thresholds": {"rule_out": 0.05, "rule_in": 0.9},
    "referral_cost": 400,
    "tests": [
        {"name": "Blood count", "columns": ["wbc"], "cost": 3, "turnaround": 20},
        {"name": "Lactate", "columns": ["lactate"], "cost": 500, "turnaround": 20},
        {"name": "Troponin", "columns": ["trop"], "cost": 12, "turnaround": 45},
        {
            "name": "Second troponin",
            "columns": ["trop_2"],
            "repeats": "Troponin",
            "after": [50, 90],
            "cost": 11,
            "turnaround": 45,
        },
    ],
    "findings": {
        "wbc": _coded(WHITE_CELLS, max_age_days=2),
        "lactate": _coded(LACTATE, take="highest"),
        "trop": _coded(TROPONIN),
    },
    "derived": {"rise": {"formula": "abs(trop_2 - trop)", "unit": "ng/L"}},
    "red_flags": [{"when": {"finding": "wbc", "op": ">", "value": 18}, "message": "Call now"}],
}


@cache
def serial_model():
    """Only the change in troponin tells the ill from the well."""
    rng = np.random.default_rng(0)
    ill = rng.random(500) < 0.3
    first = rng.uniform(4, 12, 500)
    second = first + np.where(ill, rng.uniform(15, 40, 500), rng.uniform(-2, 2, 500))
    values = np.column_stack([rng.uniform(5, 15, 500), rng.uniform(1, 3, 500), first, second])
    return fit_model(Cohort(parse_catalogue(SERIAL), values, (~ill).astype(int)), (2000,))
