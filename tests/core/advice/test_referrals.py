"""What an answer says of a referral, a red flag, a round, and a test that cannot be had."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from tests.core.advice.test_advice import UNSURE, ask, codes
from tests.support.cohorts import clinic_cohort, clinic_model, fit_model
from tests.support.committee import (
    FOR_EVERYONE,
    RED_FLAGS,
    REQUIRES,
    THRESHOLDS,
    clinic_model_under,
    committee_model,
)
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup.predictors import Choice, Outlook, Unexplained
from workup_training.describe import reference_of

WELL = {"age": 30, "pain": "none", "pregnant": "no", "marker": 3, "size": 12, "density": 30}
ILL = {"age": 70, "pain": "sharp", "pregnant": "no", "size": 31, "density": 52}
NO_SCAN = {"unavailable": frozenset({"scan"})}


def test_a_referral_never_looks_like_a_diagnosis():
    answer = ask(UNSURE, model=clinic_model_under(THRESHOLDS), **NO_SCAN)
    assert (answer.diagnosis.disposition, answer.diagnosis.conclusive) == ("refer", False)
    assert answer.explanation.summary.startswith("Refer this patient: the chance of Ill is")
    assert "between the 5% that rules it out and the 90%" in answer.explanation.summary


def test_a_model_without_thresholds_or_flags_gives_no_disposition():
    assert ask(WELL, 300).diagnosis.disposition is None


def test_a_red_flag_is_excluded_before_a_rule_out():
    model = clinic_model_under(THRESHOLDS | RED_FLAGS)
    answer = ask(WELL, 300, model)
    assert answer.next.test == "enzyme"
    assert "exclude a red flag" in answer.explanation.summary
    assert ask(WELL | {"enzyme": 70}, 300, model).diagnosis.disposition == "rule_out"


@pytest.mark.parametrize(
    ("enzyme", "facts"),
    [
        ({"enzyme": None}, {}),
        ({"enzyme": Reading(60, ">")}, {}),
        ({}, {"unavailable": frozenset({"enzyme"})}),
        ({}, {"budget": 1}),
    ],
)
def test_a_red_flag_that_cannot_be_excluded_refers(enzyme, facts):
    answer = ask(WELL | enzyme, 300, clinic_model_under(THRESHOLDS | RED_FLAGS), **facts)
    assert (answer.diagnosis.disposition, answer.diagnosis.unsettled_by.test) == ("refer", "enzyme")
    assert "red_flag_unchecked" in codes(answer)


def test_a_flag_for_known_findings_orders_nothing_and_warns():
    values = {"age": 20, "pain": "none", "enzyme": 40, "marker": 2}
    answer = ask(values, 300, clinic_model_under(THRESHOLDS | RED_FLAGS))
    assert (answer.diagnosis.disposition, codes(answer)) == ("rule_out", ["red_flag_unchecked"])


def test_a_red_flag_ends_the_work_up_and_names_what_is_owed():
    answer = ask({"enzyme": 138}, model=clinic_model_under(THRESHOLDS | RED_FLAGS | FOR_EVERYONE))
    assert (answer.stop_reason, answer.diagnosis.disposition) == ("red_flag", "refer")
    assert [(w.code, w.test) for w in answer.warnings] == [
        ("red_flag", None),
        ("must_order_owed", "pain"),
    ]
    assert answer.warnings[0].message == "Call the surgeon"
    assert answer.explanation.summary.startswith("Red flag: Call the surgeon")


def test_a_flagged_patient_is_ruled_in_only_with_the_required_test():
    model, values = clinic_model_under(THRESHOLDS | RED_FLAGS | REQUIRES), ILL | {"enzyme": 138}
    assert ask(values, model=model).diagnosis.disposition == "refer"
    assert ask(values | {"marker": 7}, model=model).diagnosis.disposition == "rule_in"


def test_a_red_flag_shows_for_an_ineligible_patient():
    answer = ask({"age": 12, "enzyme": 200}, model=clinic_model_under(RED_FLAGS))
    assert (answer.status, answer.stop_reason, answer.diagnosis) == ("ineligible", "red_flag", None)
    assert codes(answer)[0] == "red_flag"


def test_a_diagnosis_is_never_concluded_without_the_test_that_it_requires():
    model = clinic_model_under(REQUIRES)
    assert ask(ILL, 300, model).next.test == "marker"
    assert not ask(ILL | {"marker": None}, 300, model).diagnosis.conclusive
    assert ask(ILL | {"marker": 7}, 300, model).diagnosis.conclusive


@pytest.mark.parametrize(
    ("values", "facts", "obstacle", "words"),
    [
        (UNSURE, {"budget": 10}, "budget", "10 EUR left"),
        (UNSURE, NO_SCAN, "unavailable", "it is unavailable"),
        (UNSURE | {"pregnant": "yes"}, {}, "contraindicated", "pregnant is yes"),
    ],
)
def test_an_inconclusive_answer_names_the_test_and_what_is_in_its_way(
    values, facts, obstacle, words
):
    answer = ask(values, **facts)
    found = answer.diagnosis.unsettled_by
    assert (found.test, found.cost, found.obstacle) == ("scan", 60, obstacle)
    assert "CT scan, at 60 EUR" in answer.explanation.summary
    assert words in answer.explanation.summary


def test_an_ordered_test_that_becomes_contraindicated_warns_at_once():
    ordered = {"pending": frozenset({"scan"})}
    answer = ask(UNSURE | {"pregnant": "yes"}, **ordered)
    [warning] = answer.warnings
    assert (warning.code, warning.test, warning.finding) == ("contraindicated", "scan", "pregnant")
    assert "must not be done: pregnant is yes" in warning.message
    assert codes(ask(UNSURE, **ordered)) == []


def test_the_limit_on_tests_treats_answers_alike_on_and_off_the_pathway():
    model = fit_model(clinic_cohort(), (3000,), max_tests=1, max_nodes=4)
    test = advise(model, Case({"age": Reading(50)})).next.test
    [finding] = model.catalogue.tests[model.catalogue.test_index[test]].columns
    values, paid = {"age": 50, finding: UNSURE[finding]}, {"paid": frozenset({test})}
    on = ask(values, model=model, **paid)
    off = ask(values | {"pregnant": "no"}, model=model, **paid)
    assert (on.on_pathway, off.on_pathway) == (True, False)
    for answer in (on, off):
        assert (answer.stop_reason, answer.diagnosis.conclusive) == ("max_tests", False)
        assert answer.diagnosis.unsettled_by.obstacle == "max_tests"


def test_while_part_of_a_round_is_awaited_the_answer_says_what_else_to_order():
    values, model = {"age": 50, "pain": "dull", "pregnant": "no"}, committee_model()
    step = ask(values, model=model).next
    first, *rest = [step.test, *step.together]
    assert rest
    answer = ask(values, model=model, pending=frozenset({first}))
    assert (answer.next.awaited, answer.next.pending) == ([first], False)
    assert [answer.next.test, *answer.next.together] == rest
    assert "Meanwhile, order" in answer.explanation.summary
    answer = ask(values, model=model, pending=frozenset({first, *rest}))
    assert (answer.next.pending, answer.next.together) == (True, [])
    assert "No other test is advised meanwhile" in answer.explanation.summary


def test_a_contraindication_to_a_test_that_is_not_needed_leaves_the_diagnosis():
    sure = {"age": 25, "pain": "none", "enzyme": 45, "marker": 2.5}
    model = clinic_model()
    assert ask(sure | {"pregnant": "no"}, model=model).diagnosis.conclusive
    assert ask(sure | {"pregnant": "yes"}, model=model).diagnosis.conclusive


@dataclass(frozen=True)
class Stops(Unexplained):
    """Orders nothing, and gives every test the same rough gain."""

    gain: float

    def choose(self, view):
        gains = np.full(view.done.shape, self.gain)
        outlook = Outlook(gain=gains, change=gains * np.nan)
        return Choice(gains - np.inf, np.full(len(gains), -1), outlook=outlook)


@pytest.mark.parametrize(("gain", "words"), [(0.001, "not expected"), (0.9, "rougher estimate")])
def test_a_test_is_not_called_too_dear_beside_a_figure_that_says_otherwise(gain, words):
    model = replace(
        clinic_model_under(THRESHOLDS | {"referral_cost": 30}),
        reference=reference_of(clinic_cohort()),
    )
    model = replace(model, points=(replace(model.point(300), policy=Stops(gain)),))
    way = ask(UNSURE, 300, model).diagnosis.unsettled_by
    assert way.obstacle == "price" and words in way.message
