"""The models that the console's tests serve, beside the shipped heart."""

import shutil
from dataclasses import replace

import numpy as np

from tests.support.cohorts import CLINIC, clinic_cohort, clinic_model, fit_model
from tests.support.committee import COMMITTEE, clinic_model_under, committee_model, under
from tests.support.serial import serial_model
from workup import save_model
from workup.bundled_files import bundled
from workup.catalogue import parse_catalogue
from workup_training.describe import describe
from workup_training.fitting import Cohort
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, train

MARKUP = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>&amp;"
PLACES = [f"E_2.V_{n}" for n in range(22)]
GENES = [f"gene{n}" for n in range(24)]


def write_models(folder):
    clinic = describe(clinic_model(), clinic_cohort())
    floor = {"min_sensitivity": 0.925, "min_specificity": None, "confidence": 0.95}
    save_model(clinic, folder / "clinic")
    save_model(replace(clinic, floor=floor), folder / "floored")
    save_model(describe(committee_model(), under(COMMITTEE, clinic_cohort())), folder / "committee")
    priced_age = [CLINIC["tests"][0] | {"cost": 1}, *CLINIC["tests"][1:]]
    save_model(clinic_model_under({"tests": priced_age}), folder / "priced-age")
    save_model(_interview(), folder / "interview")
    save_model(serial_model(), folder / "serial")
    save_model(_awkward(), folder / "awkward")
    few = clinic_cohort(120)
    save_model(describe(fit_model(few, [300], "cloning"), few), folder / "no-pathway")
    # This method is the quickest to cross-validate.
    priced = under({"error_costs": {"ill": {"well": 3}}}, few)
    evaluated = train(
        priced, TrainingSettings(error_prices=[300]), Listener(), method="paper-random"
    )
    save_model(evaluated, folder / "evaluated")
    shutil.copytree(bundled("models") / "heart", folder / "heart")


def _interview():
    """49 diagnoses, questions answered by 0 or 1, and a test in which a blank is a result."""
    questions = [f"q{n}" for n in range(6)]
    catalogue = {
        "label": "condition",
        "diagnoses": {f"c{n}": f"Condition {n} with a name of some length" for n in range(49)},
        "tests": [
            {"name": "rash", "title": "Skin", "columns": ["rash", "rash_size"], "cost": 0},
            *({"name": name, "columns": [name], "cost": 1} for name in questions),
            {"name": "E_1", "title": "Do you cough?", "columns": ["E_1"], "cost": 1},
            {"name": "E_2", "title": "Where does it hurt?", "columns": PLACES, "cost": 1},
        ],
        "findings": {"rash_size": {"title": "Size of the rash", "blank_is_result": True}},
    }
    rng = np.random.default_rng(0)
    labels = np.arange(490) % 49
    answers = (labels[:, None] >> np.arange(6)) % 2 + 0.1 * rng.standard_normal((490, 6))
    size = np.where(labels < 25, np.nan, rng.random(490))
    yes_or_no = np.c_[labels < 10, rng.random((490, len(PLACES))) < 0.1]
    values = np.c_[rng.random(490), size, answers, yes_or_no]
    cohort = Cohort(parse_catalogue(catalogue), values, labels)
    return describe(fit_model(cohort, [200]), cohort)


def _awkward():
    """Seven diagnoses, a test of 24 findings, and markup wherever a catalogue holds words."""
    catalogue = {
        "label": "kind",
        "title": f"Model {MARKUP}",
        "intended_use": f"Use {MARKUP}",
        "currency": "<b>",
        "diagnoses": {f"d{n}": f"D{n} {MARKUP}" for n in range(7)},
        "tests": [
            {"name": "a/b", "title": f"Test {MARKUP}", "columns": ["constructor"], "cost": 0},
            {"name": "level", "columns": ["x/y~z"], "cost": 1},
            {"name": "genes", "title": "Gene panel", "columns": GENES, "cost": 5},
        ],
        "findings": {
            "constructor": {"title": f"Finding {MARKUP}", "choices": {MARKUP: 0, "other": 1}},
            "x/y~z": {"title": "Level", "unit": "<mark>", "max": 100},
        },
    }
    rng = np.random.default_rng(0)
    labels = np.arange(280) % 7
    values = rng.standard_normal((280, 2 + len(GENES)))
    values[:, 0] = rng.random(280) < 0.2 + 0.1 * labels
    values[:, 1] += labels
    values[np.arange(280), 2 + labels] += 4
    cohort = Cohort(parse_catalogue(catalogue), values, labels)
    return describe(fit_model(cohort, [200]), cohort)
