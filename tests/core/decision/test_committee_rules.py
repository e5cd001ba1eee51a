"""No route breaks a committee's rule, whatever the policy asks for."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.decision.test_decisions import PATIENTS, TESTS, results, some_tests, value_of
from tests.support.committee import (
    COMMITTEE,
    ROUNDS,
    THRESHOLDS,
    TURNAROUNDS,
    clinic_model_under,
    committee_model,
)
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup.decision import DISPOSITIONS, Stop, play
from workup.predictors import Choice, Unexplained

NAMES = list(TESTS)


@dataclass(frozen=True)
class Reckless(Unexplained):
    """Wants an arbitrary set of tests, all at once, whatever the rules say."""

    def choose(self, view):
        digits = np.nansum(view.values, axis=1, keepdims=True) * np.arange(3, 3 + len(NAMES))
        worth = np.sin(digits) - 0.4
        return Choice(worth, np.full(len(worth), -1), worth > -0.6)


@cache
def models():
    untrained = clinic_model_under(COMMITTEE)
    point = untrained.point(3000)
    reckless = replace(untrained, points=(replace(point, policy=Reckless()),))
    one_at_a_time = {name: rule for name, rule in COMMITTEE.items() if name not in ROUNDS}
    return {
        "trained": committee_model(),
        "untrained": untrained,
        "reckless": reckless,
        "limited": replace(reckless, max_tests=2),
        "no rounds": clinic_model_under(one_at_a_time),
    }


def ordered(answer):
    return [answer.next.test, *(answer.next.together if answer.next.minutes is not None else ())]


def work_up(model, row, case, one_by_one=False):
    """Yields each case with its answer, following the advice to the end."""
    for _ in range(len(TESTS) + 1):
        answer = advise(model, case, 3000)
        yield case, answer
        if answer.next is None:
            return
        for test in ordered(answer)[: 1 if one_by_one else None]:
            found = results(row, test)
            case = replace(case, readings={**case.readings, **found})
            if any(found.values()):
                paid = np.isin(NAMES, list(case.paid))
                spent = case.spent + model.rules.prices(paid)[NAMES.index(test)]
                case = replace(case, paid=case.paid | {test}, spent=spent)
    raise AssertionError("the work-up did not end")


def flagged(case):
    return (value_of(case, "enzyme") or 0) > 135 or (value_of(case, "size") or 0) > 32


@settings(max_examples=250, deadline=None)
@given(
    name=st.sampled_from(["trained", "untrained", "reckless", "limited", "no rounds"]),
    row=st.integers(0, 199),
    known=some_tests,
    refused=some_tests,
    budget=st.none() | st.floats(0, 220),
    one_by_one=st.booleans(),
)
def test_no_route_breaks_a_rule(name, row, known, refused, budget, one_by_one):
    readings = {key: value for test in sorted(known) for key, value in results(row, test).items()}
    start = Case(readings, unavailable=refused, settled=known, budget=budget)
    for case, answer in work_up(models()[name], row, start, one_by_one):
        assert budget is None or case.spent <= budget + 1e-9
        assert (answer.stop_reason == "red_flag") == flagged(case)
        if answer.next is None:
            continue
        tests = ordered(answer)
        assert not set(tests) & (refused | known | case.paid)
        if "scan" in tests:
            assert "pregnant" not in tests
            assert value_of(case, "pregnant") != "yes"
        if "biopsy" in tests:
            assert value_of(case, "size") is not None or value_of(case, "density") is not None
        if name != "no rounds":
            assert answer.next.minutes == max(TURNAROUNDS.get(test, 0) for test in tests)
    found, chance = answer.diagnosis, answer.probabilities["ill"]
    assert found.conclusive == (found.disposition != "refer")
    if found.disposition == "rule_out":
        assert (found.label, flagged(case)) == ("well", False)
        assert chance <= 0.05
        assert value_of(case, "enzyme") is not None
    if found.disposition == "rule_in":
        assert (found.label, chance >= 0.9) == ("ill", True)
        assert value_of(case, "marker") is not None
    if found.conclusive and not flagged(case):
        assert value_of(case, "pain") is not None


@pytest.mark.parametrize("name", ["trained", "untrained", "reckless", "limited", "no rounds"])
@pytest.mark.parametrize("budget", [None, 70])
def test_a_patient_gets_the_same_rounds_alone_and_in_a_batch(name, budget):
    model = models()[name]
    batch = play(model, model.point(3000), PATIENTS.values, budget=budget)
    for row in range(40):
        *steps, last = (answer for _, answer in work_up(model, row, Case(budget=budget)))
        asked = batch.asked[row] >= 0
        assert [test for step in steps for test in ordered(step)] == [
            NAMES[test] for test in batch.asked[row, asked]
        ]
        assert [len(ordered(s)) for s in steps] == np.bincount(batch.round[row, asked]).tolist()
        assert sum(step.next.minutes or 0 for step in steps) == batch.minutes[row]
        assert last.diagnosis.disposition == DISPOSITIONS[batch.disposition[row]]
        assert last.stop_reason == Stop(batch.stop_reason[row]).name.lower()


def test_a_client_that_ignores_together_is_led_through_the_same_tests():
    model, split = committee_model(), 0
    for row in range(60):
        whole = list(work_up(model, row, Case()))
        single = list(work_up(model, row, Case(), one_by_one=True))
        split += len(single) > len(whole)
        (case, answer), (expected, _) = single[-1], whole[-1]
        if case.readings.keys() != expected.readings.keys():
            # A result made the rest of a round pointless.
            assert case.readings.keys() < expected.readings.keys()
            assert answer.stop_reason == "red_flag" or answer.diagnosis.conclusive
    assert split > 20


def test_the_limit_on_tests_cuts_a_round_short():
    model = replace(
        clinic_model_under(THRESHOLDS | ROUNDS | {"must_order": []}),
        points=models()["reckless"].points,
        max_tests=2,
    )
    episodes = play(model, model.point(3000), np.nan_to_num(PATIENTS.values))
    assert (episodes.asked > 0).sum(axis=1).max() == 2


@dataclass(frozen=True)
class Greedy(Unexplained):
    """Wants every test at once."""

    def choose(self, view):
        return Choice(np.ones(view.done.shape), np.full(len(view.done), -1), ~view.done)


def test_the_first_test_of_a_round_that_is_partly_ordered_waits_for_no_other():
    tests = [
        test | {"requires": ["marker"]} if test["name"] == "enzyme" else test
        for test in ROUNDS["tests"]
    ]
    model = clinic_model_under(ROUNDS | {"tests": tests})
    model = replace(model, points=(replace(model.point(3000), policy=Greedy()),))
    case = Case({"age": Reading(50)}, pending=frozenset({"pain", "pregnant"}))
    advised = advise(model, case, 3000).next
    assert (advised.test, advised.together) == ("marker", ["enzyme"])
