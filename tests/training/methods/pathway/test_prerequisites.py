"""A decisive scan waits for a question that says nothing, and weak tests wait for nothing."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.cohorts import fit_model, plain_cohort
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup.decision import play
from workup.predictors import Graph

pytestmark = pytest.mark.slow

WEAK, QUESTION, SCAN = 8, 8, 9
WAITS = {
    "requires": {"requires": ["question"]},
    "screen": {"contraindicated_if": [{"finding": "question", "op": "==", "value": 1}]},
}


def cohort(patients, seed, rule, **catalogue):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    values = rng.standard_normal((patients, WEAK + 2)) + np.outer(labels, [0.35] * WEAK + [0, 3.5])
    values[:, QUESTION] = rng.random(patients) < 0.03
    tests = [{"name": f"t{i}", "columns": [f"t{i}"], "cost": 3} for i in range(WEAK)] + [
        {"name": "question", "columns": ["question"], "cost": 1},
        {"name": "scan", "columns": ["scan"], "cost": 10} | WAITS[rule],
    ]
    return plain_cohort(values, labels, tests=tests, **catalogue)


@cache
def trained(rule):
    return fit_model(cohort(500, 0, rule), (100,))


def played(rule, **situation):
    model, fresh = trained(rule), cohort(2000, 1, rule)
    episodes = play(model, model.points[0], fresh.values, **situation)
    return episodes, np.mean(episodes.diagnosis == fresh.labels) - episodes.spend.mean() / 100


def only(*tests):
    return np.isin(np.arange(WEAK + 2), tests)


@pytest.mark.parametrize("rule", WAITS)
def test_the_pathway_goes_straight_for_the_scan(rule):
    # The question and the scan alone return about 0.85.
    assert played(rule)[1] > 0.82


@pytest.mark.parametrize("rule", WAITS)
def test_the_navigator_sees_the_scan_behind_the_question(rule):
    model = fit_model(cohort(500, 0, rule), (100,), max_nodes=1)
    refused = frozenset(f"t{i}" for i in range(1, WEAK))
    answer = advise(model, Case({"t0": Reading(0.2)}, unavailable=refused))
    assert answer.next.test == "question"
    assert answer.explanation.chance_of_change > 0.3


@pytest.mark.parametrize(
    "situation", [{"unavailable": only(SCAN)}, {"known": only(SCAN)}, {"budget": 10.5}]
)
def test_the_question_is_not_bought_for_a_scan_that_will_not_follow(situation):
    episodes, _ = played("screen", **situation)
    assert np.mean(episodes.asked[:, 0] == QUESTION) < 0.1


def test_the_question_is_not_bought_for_a_patient_whom_other_results_have_settled():
    # The gain of the first edge counts the tests after it, and so is large even at little doubt.
    model = trained("screen")
    sets = np.array([only(), only(QUESTION), only(QUESTION, SCAN), only(QUESTION, SCAN, 0)])
    graph = Graph(sets, np.arange(3), np.array([QUESTION, SCAN, 0]), np.arange(1, 4))
    policy = model.points[0].policy
    gains = np.zeros((3, policy.gains.shape[1]))
    gains[0, 3] = 10
    policy = replace(policy, graph=graph, gains=gains, changes=gains, follows=sets, hands_over=None)
    sure = Case({f"t{i}": Reading(4) for i in range(WEAK)})

    def asked(case, policy):
        points = (replace(model.points[0], policy=policy),)
        answer = advise(replace(model, points=points), case)
        return answer.next and answer.next.test

    assert (asked(Case(), policy), asked(sure, policy)) == ("question", None)
    assert asked(sure, replace(policy, confirms_prerequisites=None)) == "question"


@pytest.mark.parametrize("situation", [{"unavailable": only(SCAN)}, {"known": only(SCAN)}])
def test_nor_is_it_bought_in_rounds_for_a_scan_that_will_not_follow(situation):
    patients = cohort(500, 0, "screen")
    tests = [test.model_dump() | {"turnaround": 10} for test in patients.catalogue.tests]
    patients = plain_cohort(patients.values, patients.labels, tests=tests, waiting_price=1)
    model = fit_model(patients, (100,))
    first = [
        play(model, model.points[0], patients.values, **s).asked[:, 0] for s in ({}, situation)
    ]
    assert np.mean(first[0] == QUESTION) > 0.9 > 0.1 > np.mean(first[1] == QUESTION)


def test_a_rule_buys_no_prerequisite_for_a_test_that_the_budget_cannot_reach():
    rule = {"when": {"finding": "t0", "op": ">", "value": 2}, "test": "scan"}
    model = fit_model(cohort(100, 0, "requires", must_order=[rule]), (0.1,))
    answer = advise(model, Case({"t0": Reading(3)}, budget=10.5))
    assert (answer.stop_reason, answer.diagnosis.conclusive) == ("budget", False)

    answer = advise(model, Case({"t0": Reading(3)}, budget=11))
    assert answer.next.test == "question"
    assert "calls for scan" in answer.explanation.summary


def test_a_patient_left_in_doubt_by_a_contraindication_gets_no_diagnosis():
    model, values = trained("screen"), cohort(500, 1, "screen").values
    values[:, QUESTION] = 1
    episodes = play(model, model.points[0], values)
    unsure = episodes.probabilities.max(axis=1) < 0.75
    assert unsure.sum() > 50
    assert not episodes.conclusive[unsure].any()


def test_what_a_needed_but_contraindicated_scan_requires_is_tried_before_giving_up():
    patients = cohort(500, 0, "requires")
    tests = [test.model_dump() for test in patients.catalogue.tests]
    tests[0]["cost"] = 0
    tests[SCAN]["contraindicated_if"] = [{"finding": "t0", "op": ">", "value": 2.5}]
    model = fit_model(plain_cohort(patients.values, patients.labels, tests=tests), (100,))
    refused = frozenset(f"t{i}" for i in range(1, WEAK))
    answer = advise(model, Case({"t0": Reading(3)}, unavailable=refused))
    assert answer.next.test == "question"
    assert "may be enough" in answer.explanation.summary

    results = {"t0": Reading(3), "question": Reading(0)}
    answer = advise(model, Case(results, unavailable=refused))
    assert (answer.diagnosis.conclusive, answer.diagnosis.unsettled_by.test) == (False, "scan")
