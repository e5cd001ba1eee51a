"""A sign that only the ill ever showed is not outweighed by reassuring results."""

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort, task_for
from workup.predictors import Answers, Signs
from workup_training.methods.classifier import fit_classifier

NAN = np.nan


@pytest.mark.parametrize(("blank_is_result", "no"), [(False, 0), (True, 0), (True, NAN)])
def test_a_perforation_is_not_ruled_out_by_a_normal_diameter(blank_is_result, no):
    """The sign is seldom recorded, and only in patients whose diameter already says enough."""
    rng = np.random.default_rng(0)
    ill = rng.random(400) < 0.55
    diameter = rng.standard_normal(400) + 3 * ill
    perforated = np.where(rng.random(400) < np.where(ill, 0.3, 0.02), ill & (diameter > 3), NAN)
    perforated[perforated == 0] = no
    on_holiday = ~ill & (rng.random(400) < 0.2)
    cohort = plain_cohort(
        np.column_stack([diameter, perforated, on_holiday]),
        ill,
        tests=[{"name": "scan", "columns": ["diameter", "perforated", "holiday"], "cost": 1}],
        findings={"perforated": {"blank_is_result": blank_is_result}},
        positive="1",
    )
    classifier = fit_classifier(task_for(cohort, [100])).served
    cases = np.array([[-1, NAN, 0], [-1, 1, 0], [NAN, NAN, NAN]])
    without, with_sign, untested = classifier.predict(classifier.encode(cases))[:, 1]
    assert without < 0.05
    assert with_sign > 0.7
    assert untested == pytest.approx(ill.mean(), abs=0.01)
    assert len(classifier.signs.floors) == 1  # nothing overrules on behalf of health


@pytest.mark.parametrize("blank_is_result", [False, True])
def test_a_no_that_was_only_written_down_for_the_ill_is_no_sign(blank_is_result):
    rng = np.random.default_rng(0)
    ill = rng.random(300) < 0.5
    abscess = np.where(ill & (rng.random(300) < 0.5), rng.random(300) < 0.5, NAN)
    cohort = plain_cohort(
        np.column_stack([rng.standard_normal(300) + 3 * ill, abscess]),
        ill,
        tests=[{"name": "scan", "columns": ["diameter", "abscess"], "cost": 1}],
        findings={"abscess": {"choices": {"no": 0, "yes": 1}, "blank_is_result": blank_is_result}},
        positive="1",
    )
    classifier = fit_classifier(task_for(cohort, [100])).served
    scores = np.nan_to_num(classifier.encode(np.array([[-1, 0], [-1, 1]])))
    assert classifier.signs.answers.given(scores).any(axis=1).tolist() == [False, True]


def test_a_floor_only_raises_and_signs_that_disagree_share_the_probability():
    answers = Answers(np.arange(2), np.zeros(2), np.full(2, np.inf))
    signs = Signs(answers, np.array([[0.8, 0, 0], [0, 0.8, 0]]))
    before = np.array([[0.1, 0.1, 0.8], [0.9, 0.05, 0.05], [0.1, 0.1, 0.8], [0.1, 0.1, 0.8]])
    after = signs.applied(before.copy(), np.array([[1, 0], [1, 0], [1, 1], [0, -1.0]]))
    assert after[0] == pytest.approx([0.8, 0.2 / 9, 1.6 / 9])
    assert after[2] == pytest.approx([0.5, 0.5, 0])
    assert (after[[1, 3]] == before[[1, 3]]).all()
