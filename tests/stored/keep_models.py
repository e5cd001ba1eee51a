"""The models of an archive, between them of every kind, and what `replay` prints for each."""

import json
import tempfile
from pathlib import Path

import numpy as np

from tests.support.cohorts import CLINIC, clinic_cohort
from tests.support.committee import COMMITTEE
from tests.support.serial import serial_model
from tests.support.tables import workup, write_csv
from workup import load_model, save_model
from workup.catalogue import catalogue_data, parse_catalogue
from workup.model import recode

HEART = Path(__file__).parents[2] / "models" / "heart"
THREE_DIAGNOSES = CLINIC | {"diagnoses": CLINIC["diagnoses"] | {"grave": "Gravely ill"}}
# A long, smooth run of findings is read as a curve, which a model stores in a part of its own.
SAMPLES = [f"sample{number}" for number in range(32)]
WAVEFORM = {"label": "diagnosis", "tests": [{"name": "trace", "columns": SAMPLES, "cost": 5}]}
# A scan that finds no mass gives no density.
WITH_BLANKS = CLINIC | {"findings": CLINIC["findings"] | {"density": {"blank_is_result": True}}}
QUESTIONS = [f"question{number}" for number in range(44)]
INTERVIEW = {
    "label": "diagnosis",
    "tests": [{"name": q, "columns": [q], "cost": int(n >= 12)} for n, q in enumerate(QUESTIONS)],
}
# Usual care is the recorded biopsies.
BIOPSY = {"name": "biopsy", "columns": ["grade"], "cost": 400}
WITH_REFERENCE_TEST = CLINIC | {"tests": [*CLINIC["tests"][:-1], BIOPSY], "refer_to": "biopsy"}
SERIAL_ROWS = [["trop", "trop_2"], ["60", ""], ["20", "35"], ["12", "13"], ["20", ""]]


def run(*arguments):
    done = workup(*arguments)
    assert done.code == 0, done.err
    return done.out


def keep_models(folder):
    quick = "--error-price 3000 --no-evaluate"
    floors = "--error-price 3000 --min-sensitivity 0.8 --min-specificity 0.6"
    small = "--error-price 1000 --max-nodes 8"
    trained = {
        "floor": (CLINIC, clinic_rows(400), floors),
        "three-diagnoses": (THREE_DIAGNOSES, clinic_rows(200, some_are_grave=True), small),
        "waveform": (WAVEFORM, waveform_rows(150), quick),
        "paper-sampled": (CLINIC, clinic_rows(150), f"{quick} --method paper-sampled"),
        "dagger": (CLINIC, clinic_rows(150), f"{quick} --method dagger"),
        "committee": (CLINIC | COMMITTEE, clinic_rows(300), quick),
        "flowchart": (CLINIC, clinic_rows(200), f"{quick} --method flowchart"),
        "blanks": (WITH_BLANKS, rows_with_blanks(300), quick),
        "interview": (INTERVIEW, interview_rows(300), "--error-price 50 --no-evaluate"),
        "routine": (CLINIC, routine_rows(400), "--error-price 3000"),
        "matched": (WITH_REFERENCE_TEST, routine_rows(300, unconfirmed=0), "--match-present"),
    }
    save_model(serial_model(), folder / "models" / "serial")
    save_model(ageless_heart(), folder / "models" / "heart")
    with tempfile.TemporaryDirectory() as scratch:
        data, catalogue_file = Path(scratch, "patients.csv"), Path(scratch, "catalogue.json")
        for name, (catalogue, rows, options) in trained.items():
            write_csv(data, rows)
            catalogue_file.write_text(json.dumps(catalogue))
            out = folder / "models" / name
            run("train", data, "--catalogue", catalogue_file, "--out", out, *options.split())
        write_csv(data, clinic_rows(200, seed=2))
        run("adapt", folder / "models" / "committee", data, "--out", folder / "models" / "adapted")


def ageless_heart():
    """The shipped model with no limit on a result's age, since the archive's results grow old."""
    model = load_model(HEART)
    data = catalogue_data(model.catalogue)
    for finding in data["findings"].values():
        finding.pop("max_age_days", None)
    return recode(model, parse_catalogue(data))


def rows_with_blanks(patients, **options):
    rows = clinic_rows(patients, **options)
    for number, row in enumerate(rows[1:]):
        if row[-1] == "well" and number % 2:
            row[rows[0].index("density")] = ""
        # No well patient has sharp pain, which makes it a sign.
        if row[-1] == "well" and row[1] == "2":
            row[1] = "1"
    return rows


def routine_rows(patients, unconfirmed=0.5):
    """Those with a low enzyme often lack the biopsy, and a confirmed diagnosis."""
    rows, rng = clinic_rows(patients), np.random.default_rng(0)
    for row in rows[1:]:
        if float(row[rows[0].index("enzyme")]) < 95:
            row[-2] = "" if rng.random() < 0.6 else row[-2]
            row[-1] = "" if rng.random() < unconfirmed else row[-1]
    return rows


def interview_rows(patients, seed=0):
    chances = np.random.default_rng(0).beta(0.5, 2, (5, len(QUESTIONS)))
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(chances), size=patients)
    answers = np.where(rng.random((patients, len(QUESTIONS))) < chances[labels], "yes", "no")
    rows = ([*row, f"illness{label}"] for row, label in zip(answers, labels, strict=True))
    return [[*QUESTIONS, "diagnosis"], *rows]


def waveform_rows(patients, seed=0):
    rng, rows = np.random.default_rng(seed), [[*SAMPLES, "diagnosis"]]
    for ill in rng.random(patients) < 0.4:
        wave = np.sin(np.arange(len(SAMPLES)) * (0.3 + 0.05 * ill) + rng.uniform(0, 6))
        rows.append([*rng.normal(wave, 0.3).round(1), "ill" if ill else "well"])
    return rows


def clinic_rows(patients, some_are_grave=False, **options):
    cohort = clinic_cohort(patients, **options)
    rows = [[*cohort.catalogue.columns, "diagnosis"]]
    for values, label in zip(cohort.values, cohort.labels, strict=True):
        diagnosis = cohort.catalogue.labels[label]
        if some_are_grave and diagnosis == "ill" and values[-1] > 14:
            diagnosis = "grave"
        rows.append(["" if np.isnan(value) else f"{value:g}" for value in values] + [diagnosis])
    return rows


def heart_rows(patients):
    rng = np.random.default_rng(0)
    ranges = {"age": (30, 78), "sex": (0, 1), "cp": (1, 4), "trestbps": (100, 180)}
    ranges |= {"chol": (150, 350), "fbs": (0, 1), "restecg": (0, 2), "exang": (0, 1)}
    ranges |= {"oldpeak": (0, 4), "slope": (1, 3), "ca": (0, 3), "thalach": (90, 190)}
    columns = {name: rng.integers(low, high + 1, patients) for name, (low, high) in ranges.items()}
    columns["thal"] = rng.choice([3, 6, 7], patients)
    cells = np.column_stack(list(columns.values())).astype(str)
    cells[:, 1:][rng.random(cells[:, 1:].shape) < 0.1] = ""
    return [list(columns), *cells.tolist()]


def keep_replays(folder):
    """Gaps lead patients off the pathway, and a child is ineligible."""
    heart, clinic = heart_rows(80), clinic_rows(80, seed=1, missing=0.1)
    heart[1][0] = clinic[1][0] = "12"
    own = {"heart": heart, "waveform": waveform_rows(20, seed=1)}
    own |= {"interview": interview_rows(20, seed=1), "blanks": rows_with_blanks(40, seed=1)}
    own |= {"serial": SERIAL_ROWS}
    (folder / "replay").mkdir()
    for model in (folder / "models").iterdir():
        data = write_csv(folder / "replay" / f"{model.name}.csv", own.get(model.name, clinic))
        printed = {
            price: run("replay", model, data, "--error-price", price)
            for price in load_model(model).error_prices
        }
        data.with_suffix(".json").write_text(json.dumps(printed))
