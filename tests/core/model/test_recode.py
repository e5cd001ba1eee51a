import json

import pytest

from tests.support.server import run_workup
from workup import CatalogueError, load_model
from workup.advice import Case, advise
from workup.bundled_files import bundled
from workup.catalogue import Reading, catalogue_data, parse_catalogue
from workup.catalogue.readings import read_value
from workup.model import recode
from workup_training.tables import read_cohort

CASE = Case({"age": Reading(60), "cp": Reading("asymptomatic"), "chol": Reading(240)})


def edited(model, *path, value):
    data = place = catalogue_data(model.catalogue)
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    return parse_catalogue(data)


def test_the_command_writes_a_new_version_that_decides_alike(heart_model, heart_models, tmp_path):
    catalogue = edited(
        heart_model, "findings", "chol", "codes", value=[{"system": "L", "code": "TC"}]
    )
    file = tmp_path / "site.json"
    file.write_text(json.dumps(catalogue_data(catalogue)))
    done = run_workup(
        "recode", heart_models / "heart", "--catalogue", file, "--out", tmp_path / "out"
    )
    assert done.returncode == 0, done.stderr
    recoded = load_model(tmp_path / "out")
    assert recoded.catalogue == catalogue and recoded.version != heart_model.version
    assert advise(recoded, CASE) == advise(heart_model, CASE)


def test_choices_in_another_order_keep_their_meaning(heart_model):
    choices = {"no pain": 4, "non-anginal pain": 3, "atypical angina": 2, "typical angina": 1}
    recoded = recode(heart_model, edited(heart_model, "findings", "cp", "choices", value=choices))
    assert recoded.catalogue.finding("cp").levels == ("1", "2", "3", "4")
    assert read_value(recoded.catalogue, "cp", "asymptomatic") == Reading("no pain")


def test_diagnoses_in_another_order_keep_their_meaning(heart_model):
    recoded = recode(heart_model, edited(heart_model, "diagnoses", value={"1": "Ill", "0": "Well"}))
    assert advise(recoded, CASE).probabilities == advise(heart_model, CASE).probabilities


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        (("tests", 4, "cost"), 9, "tests.chol.cost"),
        (("tests", 6, "name"), "ecg", "tests: their names"),
        (("findings", "chol", "unit"), "mg/L", "findings.chol.unit"),
        (("findings", "chol", "missing"), [0], "findings.chol.missing"),
        (("findings", "fbs", "threshold", "value"), 126, "findings.fbs.threshold.value"),
        (("findings", "sex", "choices"), {"female": 1, "male": 0}, "findings.sex.choices.male"),
        (("findings", "cp", "choices", "pleuritic"), 5, "findings.cp.choices.pleuritic"),
        (("categorical",), ["ca"], "categorical: ca"),
        (("eligibility",), [], "eligibility"),
        (("error_costs",), {"1": {"0": 5}}, "error_costs"),
        (("diagnoses", "2"), "Other", "diagnoses.2"),
    ],
)
def test_a_change_to_what_was_learned_is_refused(heart_model, path, value, named):
    with pytest.raises(CatalogueError, match=named):
        recode(heart_model, edited(heart_model, *path, value=value))


def test_the_shipped_model_has_the_shipped_catalogue(heart_catalogue):
    model = load_model(bundled("models") / "heart")
    assert model.catalogue == heart_catalogue
    assert model.rules.full_cost == pytest.approx(323.97)


def test_the_heart_catalogue_admits_every_patient(heart_catalogue, shared):
    cohort = read_cohort(shared / "data/heart/data.csv", heart_catalogue)
    assert len(cohort.labels) == 920 and cohort.catalogue == heart_catalogue
