"""A declared blank in a test that was done is a result. No other gap is."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.support.cohorts import fit_model, plain_cohort
from tests.support.service import report, running, start
from workup import load_model
from workup.catalogue import parse_catalogue
from workup.client import Client
from workup.decision import play
from workup.model import save_model
from workup_training import PathwayClassifier
from workup_training.fitting import blank_warnings, telling_blanks
from workup_training.replays import replay_offline, replay_served
from workup_training.settings import TrainingSettings
from workup_training.tables import read_cohort, read_patients
from workup_training.train import Listener, train

NAN = np.nan


def scans(declared):
    """Every value is noise. The ill are scanned more often, and more often have a diameter."""
    rng = np.random.default_rng(0)
    ill = rng.random(800) < 0.5
    values = rng.standard_normal((800, 3))
    values[rng.random(800) < np.where(ill, 0.1, 0.9), 1] = NAN
    values[rng.random(800) < 0.2, 2] = NAN
    values[rng.random(800) < np.where(ill, 0.1, 0.5)] = NAN
    tests = [{"name": "scan", "columns": ["fluid", "diameter", "wall"], "cost": 1}]
    findings = {name: {"blank_is_result": True} for name in declared}
    return plain_cohort(values, ill, tests=tests, findings=findings)


@cache
def trained(*declared):
    return fit_model(scans(declared), (100,))


def chance_of_illness(model, *rows):
    return play(model, model.points[0], np.array(rows)).probabilities[:, 1]


def test_a_declared_blank_is_evidence_and_a_test_that_was_not_done_is_none(tmp_path):
    save_model(trained("diameter", "wall"), tmp_path / "model")
    model = load_model(tmp_path / "model")
    blank, measured, not_done = chance_of_illness(model, [0, NAN, 0], [0, 0, 0], [NAN] * 3)
    assert blank < 0.25
    assert measured > 0.8
    assert not_done == pytest.approx(scans(()).labels.mean(), abs=0.01)


def test_an_undeclared_blank_is_no_evidence():
    assert np.ptp(chance_of_illness(trained(), [0, NAN, 0], [0, 0, 0], [NAN] * 3)) < 0.05


def test_over_the_api_a_finding_still_to_be_reported_is_not_a_blank(tmp_path):
    model, first = trained("diameter", "wall"), {"fluid": 0, "wall": 0}
    save_model(model, tmp_path / "scan")
    with running([tmp_path / "scan"], f"sqlite:///{tmp_path}/workup.db") as client:
        waiting = report(client, start(client), first)
        never_came = report(client, start(client, observations=first), unavailable=["scan"])
        blank = report(client, waiting, {"diameter": None})
    assert (waiting["status"], waiting["next"]["findings"]) == ("awaiting_test", ["diameter"])
    assert 0.35 < never_came["probabilities"]["1"] == waiting["probabilities"]["1"] < 0.7
    assert blank["probabilities"]["1"] == pytest.approx(chance_of_illness(model, [0, NAN, 0])[0])
    strongest = blank["explanation"]["evidence"][0]
    assert (strongest["finding"], strongest["favours"]) == ("diameter", "0")


def test_training_names_the_undeclared_blanks_that_go_with_the_diagnosis():
    assert telling_blanks(scans(["diameter"])) == []
    listener = Listener()
    train(scans(()), TrainingSettings(error_prices=[100]), listener, evaluate=False)
    [warning] = [warning for warning in listener.warnings if "blank_is_result" in warning]
    assert "a blank in diameter goes with" in warning


def test_training_says_that_a_lone_findings_blank_cannot_be_a_result():
    declared = {"t0": {"blank_is_result": True}}
    [warning] = blank_warnings(plain_cohort(np.eye(2), [0, 1], findings=declared))
    assert "no effect on t0" in warning


SCAN = parse_catalogue(
    {
        "label": "dx",
        "tests": [{"name": "scan", "columns": ["fluid", "diameter"], "cost": 1}],
        "findings": {"diameter": {"blank_is_result": True}},
    }
)
NEW_PATIENTS = pd.DataFrame({"fluid": [0.5] * 3, "diameter": ["", "pending", "0"]})


def with_pending():
    """Only the well have a blank, and the diameter of most of the ill is still pending."""
    rng = np.random.default_rng(0)
    ill = np.arange(400) % 2
    without = np.where(ill, "pending", "")
    diameter = np.where(
        rng.random(400) < np.where(ill, 0.7, 0.9), without, rng.random(400).round(2).astype(str)
    )
    return pd.DataFrame({"fluid": rng.random(400).round(2), "diameter": diameter, "dx": ill})


def test_pending_is_no_blank_in_training_or_in_either_replay(tmp_path):
    with_pending().to_csv(tmp_path / "past.csv", index=False)
    NEW_PATIENTS.to_csv(tmp_path / "new.csv", index=False)
    model = fit_model(read_cohort(tmp_path / "past.csv", SCAN), (100,))
    patients = read_patients(tmp_path / "new.csv", model.catalogue)
    blank, pending, _ = offline = replay_offline(model, model.point(), patients)
    assert blank.diagnosis == "0" and blank.probability > 0.75
    assert pending.probability == pytest.approx(0.5, abs=0.08)

    save_model(model, tmp_path / "scan")
    with running([tmp_path / "scan"], f"sqlite:///{tmp_path}/workup.db") as service:
        client = Client("http://localhost", http=service)
        served = replay_served(client, "scan", model, model.point(), patients, print)
    for ours, theirs in zip(served, offline, strict=True):
        assert vars(ours) == vars(theirs) | {"probability": pytest.approx(theirs.probability)}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pending_is_no_blank_to_the_estimator():
    past = with_pending()
    estimator = PathwayClassifier(catalogue=SCAN, error_price=100)
    estimator.fit(past.drop(columns="dx"), past.dx)
    blank, pending, _ = estimator.predict_proba(NEW_PATIENTS)[:, 1]
    assert blank < 0.25 and pending == pytest.approx(0.5, abs=0.08)
