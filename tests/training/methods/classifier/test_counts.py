"""Interviews of many sparse questions, and columns with hundreds of categories."""

from functools import cache

import numpy as np
import pytest

from tests.support.cohorts import fit_model, plain_cohort, task_for
from workup import load_model
from workup.advice import Case, advise
from workup.decision import play
from workup.model import save_model
from workup_training.methods.classifier import fit_classifier

pytestmark = pytest.mark.slow

DIAGNOSES, QUESTIONS = 24, 40
CHANCES = np.where(np.random.default_rng(0).random((DIAGNOSES, QUESTIONS)) < 0.2, 0.85, 0.02)


def interviews(patients, seed):
    """Each patient volunteers some of the first ten symptoms, and repeats them if asked."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(DIAGNOSES, size=patients)
    answers = rng.random((patients, QUESTIONS)) < CHANCES[labels]
    said = answers[:, :10] & (rng.random((patients, 10)) < 0.5)
    tests = [{"name": "complaint", "columns": [f"said{i}" for i in range(10)], "cost": 0}]
    tests += [{"name": f"t{i}", "columns": [f"t{i}"], "cost": 1} for i in range(QUESTIONS)]
    return plain_cohort(np.hstack([said, answers]), labels, tests=tests)


@cache
def trained():
    return fit_model(interviews(600, 1), (100,))


def test_no_small_graph_holds_two_dozen_diagnoses_so_the_navigator_is_chosen(tmp_path):
    save_model(trained(), tmp_path / "model")
    model, fresh = load_model(tmp_path / "model"), interviews(500, 2)
    [point] = model.points
    assert point.summary["navigator"]
    assert point.summary["nodes_after"] <= 8
    episodes = play(model, point, fresh.values)
    assert np.mean(episodes.diagnosis == fresh.labels) > 0.85
    assert episodes.spend.mean() < 10
    assert advise(model, Case()).next.test == "complaint"


def test_a_symptom_that_was_volunteered_is_neither_asked_for_nor_counted_twice():
    model, fresh = trained(), interviews(500, 2)
    asked = play(model, model.points[0], fresh.values).asked
    about = (asked[:, :, None] == np.arange(1, 11)).any(axis=1)
    said = fresh.values[:, :10] == 1
    assert about[said].mean() < 0.03 < about[~said].mean()

    [counts] = [member for member in model.classifier.members if member.kind == "counts"]
    assert len(counts.implied) == 10


def test_a_column_of_five_hundred_categories_is_read():
    rng = np.random.default_rng(0)
    codes = np.resize(rng.permutation(500), 1500)
    labels = (codes % 2 == 0) ^ (rng.random(1500) < 0.05)
    values = np.column_stack([codes, rng.standard_normal(1500)])
    findings = {"t0": {"choices": {f"c{code}": f"c{code}" for code in range(500)}}}
    cohort = plain_cohort(values, labels, findings=findings, categorical=["t0"])
    classifier = fit_classifier(task_for(cohort, [100])).served
    each = np.column_stack([np.arange(500), np.zeros(500)])
    guesses = classifier.predict(classifier.encode(each)).argmax(axis=1)
    assert np.mean(guesses == (np.arange(500) % 2 == 0)) > 0.95
