import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort
from tests.support.tables import ward_rows, workup, write_csv, write_ward
from workup import save_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(evaluated, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "clinic"
    save_model(evaluated, path)
    return path


def table(tmp_path, cohort):
    catalogue = cohort.catalogue
    rows = [
        [*("" if np.isnan(value) else f"{value:g}" for value in values), catalogue.labels[label]]
        for values, label in zip(cohort.values, cohort.labels, strict=True)
    ]
    return write_csv(tmp_path / "patients.csv", [[*catalogue.columns, "diagnosis"], *rows])


def test_show_gives_the_same_nodes_in_every_form(folder):
    pathways = json.loads(workup("show", folder, "--json").out)["pathways"]
    assert [pathway["error_price"] for pathway in pathways] == [300, 3000]
    ids = [str(node["id"]) for node in pathways[1]["nodes"]]
    drawing = ElementTree.fromstring(workup("show", folder, "--svg", "--error-price", 3000).out)
    assert [group.get("data-node") for group in drawing.iterfind(".//*[@data-node]")] == ids
    assert workup("show", folder, "--error-price", 3000).out.count("  Step ") == len(ids)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("show", "--json", "--svg"), "not both"),
        (("show", "--error-price", 7), "It offers: 300, 3000"),
        (("report", "--error-price", 7), "It offers: 300, 3000"),
        (("validate", "no-such.csv"), "no-such.csv"),
    ],
)
def test_a_mistake_gets_one_message(folder, arguments, message):
    result = workup(arguments[0], folder, *arguments[1:])
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_report_replaces_a_page_but_no_other_file(folder, tmp_path):
    for _ in range(2):
        assert workup("report", folder, "--out", tmp_path / "new" / "card").code == 0
    assert (tmp_path / "new" / "card").read_text(encoding="utf-8").startswith("<!doctype html>")
    before = (folder / "manifest.json").read_bytes()
    assert workup("report", folder, "--out", folder / "manifest.json").code == 2
    assert (folder / "manifest.json").read_bytes() == before


def test_validate_scores_what_replay_answers(folder, tmp_path):
    cohort = clinic_cohort(300, seed=9, missing=0.1)
    cohort.values[:10, 0] = 12
    data = table(tmp_path, cohort)
    result = workup("validate", folder, data, "--json", "--out", tmp_path / "page.html")
    figures = json.loads(result.out)
    replayed = list(csv.DictReader(io.StringIO(workup("replay", folder, data).out)))[10:]
    truth = np.array(cohort.catalogue.labels)[cohort.labels[10:]]
    assert (figures["patients"], figures["ineligible"]) == (290, 10)
    assert figures["unadjusted"]["accuracy"] == pytest.approx(
        np.mean(truth == [r["diagnosis"] for r in replayed])
    )
    assert "10 ineligible patients" in result.err
    assert "Validation report" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"{figures['sensitivity']:.1%}" in workup("validate", folder, data).out


def test_validate_notices_the_training_patients_in_any_order(folder, tmp_path):
    data = table(tmp_path, clinic_cohort().take(np.arange(600)[::-1]))
    assert "patients that the model was trained on" in workup("validate", folder, data).err


def test_validate_notices_another_unit(folder, tmp_path):
    cohort = clinic_cohort(100, seed=9)
    data = table(tmp_path, replace(cohort, values=cohort.values * [1, 1, 1, 1, 1, 10, 1, 1]))
    errors = workup("validate", folder, data).err
    assert "values of 'size' lie outside the training range" in errors
    assert "trained on" not in errors


def test_a_floor_from_training_to_validation(tmp_path):
    data, *catalogue = write_ward(tmp_path, ward_rows(300))
    options = ("--min-sensitivity", 0.85, "--error-price", 100, "--no-evaluate")
    assert workup("train", data, *catalogue, *options, "--out", tmp_path / "ward").code == 0
    floor = json.loads(workup("show", tmp_path / "ward", "--json").out)["floor"]
    assert floor["points"][0]["sensitivity"]["lower"] >= 0.85
    assert "sensitivity of at least 85%" in workup("show", tmp_path / "ward").out
    assert "sensitivity of at least 85%" in workup("report", tmp_path / "ward").out
    assert "that the model was trained on" in workup("validate", tmp_path / "ward", data).err


def test_todays_practice_reaches_evaluate_train_and_the_report(tmp_path):
    header, *rows = ward_rows(40)
    rows = [[*header, "said"], *([*row, "ill"] for row in rows)]
    common = (
        *write_ward(tmp_path, rows),
        "--usual-answer",
        "said",
        "--error-price",
        100,
        "--jobs",
        1,
    )
    [usual] = json.loads(workup("evaluate", *common, "--method", "usual-care", "--json").out)
    assert (usual["method"], usual["sensitivity"], usual["specificity"]) == ("usual-care", 1, 0)
    assert usual["mean_cost"] == 9.25 and len(usual["rivals"]) == 4
    said = workup("train", *common, "--patients-per-year", 2000, "--out", tmp_path / "model").out
    for words in (
        "Specificity",
        "Boosted trees on everything",
        "The same classifier on a fixed panel",
        "against usual care",
        "For 2,000",
    ):
        assert words in said
    assert "For 2,000 patients a year" in workup("report", tmp_path / "model").out
    assert "For 30 patients" in workup("report", tmp_path / "model", "--patients-per-year", 30).out


def test_matching_usual_care_needs_no_error_price(tmp_path):
    header, *rows = ward_rows(60)
    # The doctors are right, but for calling the first half of the patients well.
    said = [[*row, "well" if place < 30 else row[-1]] for place, row in enumerate(rows)]
    options = ("--usual-answer", "said", "--match-present", "--no-evaluate", "--jobs", 1)
    data = write_ward(tmp_path, [[*header, "said"], *said])
    assert "cheapest pathway tried" in workup("train", *data, *options, "--out", tmp_path / "m").out
