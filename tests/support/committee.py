"""The clinic under a committee's rules: thresholds, red flags, required tests and rounds."""

from dataclasses import replace
from functools import cache

from tests.support.cohorts import CLINIC, clinic_cohort, clinic_model, task_for
from workup.catalogue import parse_catalogue
from workup_training.fitting import as_model
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.pathway.fit import fit_policies

TURNAROUNDS = {"pain": 0, "pregnant": 10, "enzyme": 45, "marker": 60, "scan": 90, "biopsy": 240}
THRESHOLDS = {"thresholds": {"rule_out": 0.05, "rule_in": 0.9}}
RED_FLAGS = {
    "red_flags": [
        {"when": {"finding": "enzyme", "op": ">", "value": 135}, "message": "Call the surgeon"},
        {
            "when": {"finding": "size", "op": ">", "value": 32},
            "message": "A large mass",
            "if_known": True,
        },
    ]
}
REQUIRES = {"diagnoses": {"ill": {"title": "Ill", "requires": ["marker"]}, "well": "Well"}}
FOR_EVERYONE = {"must_order": [*CLINIC["must_order"], {"test": "pain"}]}
ROUNDS = {
    "waiting_price": 30,
    "tests": [test | {"turnaround": TURNAROUNDS.get(test["name"])} for test in CLINIC["tests"]],
}
COMMITTEE = THRESHOLDS | RED_FLAGS | REQUIRES | FOR_EVERYONE | ROUNDS | {"referral_cost": 600}


def under(rules, cohort):
    return replace(cohort, catalogue=parse_catalogue(CLINIC | rules))


def clinic_model_under(rules):
    """The clinic model, which was not trained for these rules."""
    return replace(clinic_model(), catalogue=parse_catalogue(CLINIC | rules))


@cache
def clinic_fit():
    return fit_classifier(task_for(clinic_cohort(), (1,)))


def trained_under(rules, error_price=3000):
    task = task_for(under(rules, clinic_cohort()), (error_price,))
    return as_model(task, fit_policies(task, clinic_fit()))


@cache
def committee_model():
    """Trained for every rule at once, at the error price 3000."""
    return trained_under(COMMITTEE)
