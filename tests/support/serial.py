"""A model that repeats a test, on invented patients and cut-offs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

from tests.support.cohorts import fit_model
from tests.support.protocols import read
from workup.catalogue import parse_catalogue
from workup.model import OperatingPoint
from workup.predictors import ProtocolPolicy
from workup_training.describe import describe
from workup_training.fitting import Cohort

CATALOGUE = {
    "label": "diagnosis",
    "positive": "infarction",
    "diagnoses": {"other": "Other", "infarction": "Infarction"},
    "currency": "EUR",
    "referrals": True,
    "tests": [
        {"name": "Troponin", "columns": ["trop"], "cost": 12},
        {
            "name": "Second troponin",
            "columns": ["trop_2"],
            "cost": 12,
            "repeats": "Troponin",
            "after": [50, 90],
        },
    ],
    "findings": {
        "trop": {"title": "Troponin", "unit": "ng/L"},
        "trop_2": {"title": "Second troponin"},
    },
    "derived": {"rise": {"formula": "trop_2 - trop", "unit": "ng/L", "title": "Rise"}},
}
# Its first rule is a bad one, so that the probabilities speak against it.
PROTOCOL = """\
steps:
  first:
    order: [Troponin]
    then:
      - {when: [{finding: trop, op: ">", value: 50}], answer: other}
      - {go: second}
  second:
    order: [Second troponin]
    then:
      - {when: [{finding: rise, op: ">=", value: 8}], answer: infarction}
      - {answer: other}
"""


@cache
def serial_model():
    rng = np.random.default_rng(0)
    ill = np.arange(200) % 2
    first = 10 + 25 * ill + 6 * rng.standard_normal(200)
    values = np.c_[first, first + 15 * ill + rng.standard_normal(200)]
    catalogue = parse_catalogue(CATALOGUE)
    labels = np.where(ill, *map(catalogue.labels.index, ("infarction", "other")))
    cohort = Cohort(catalogue, values, labels)
    model = fit_model(cohort, [300])
    policy = ProtocolPolicy.of(read(PROTOCOL, catalogue))
    point = OperatingPoint(300.0, model.points[0].losses, policy)
    return describe(replace(model, points=(point,)), cohort)


def taken(value, minutes_ago):
    time = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=minutes_ago)
    return {"value": value, "observed_at": time.isoformat()}
