"""A result that the model does not read still raises a red flag, and can stop a rule-out."""

from dataclasses import replace

import pytest

from tests.core.advice.test_advice import UNSURE, ask, codes
from tests.core.advice.test_referrals import ILL, WELL
from tests.support.cohorts import CLINIC, clinic_model
from tests.support.committee import RED_FLAGS, THRESHOLDS, clinic_model_under
from tests.support.protocols import following
from workup.catalogue import Reading

CLEAR = WELL | {"enzyme": 70}


def others(**values):
    return {"others": {name: tuple(map(Reading, each)) for name, each in values.items()}}


def flagging(*when):
    conditions = [dict(zip(("finding", "op", "value"), each, strict=True)) for each in when]
    return clinic_model_under(THRESHOLDS | {"red_flags": [{"when": conditions, "message": "Call"}]})


def test_an_outranked_result_raises_its_flag_and_is_named():
    model = clinic_model_under(THRESHOLDS | RED_FLAGS)
    assert ask(CLEAR, 300, model, **others(enzyme=[72])).diagnosis.disposition == "rule_out"
    answer = ask(CLEAR, 300, model, **others(enzyme=[72, 138]))
    assert (answer.status, answer.stop_reason) == ("inconclusive", "red_flag")
    assert answer.warnings[0].raised_by == ["enzyme 138 U/L"]
    assert "enzyme 138 U/L" in answer.explanation.summary


def test_an_acknowledged_flag_still_stops_a_rule_out_and_a_new_result_raises_it_again():
    model = clinic_model_under(THRESHOLDS | RED_FLAGS)
    seen = ask({"age": 30, "enzyme": 138}, 300, model).red_flags
    answer = ask(CLEAR, 300, model, acknowledged=seen, **others(enzyme=[138]))
    assert (answer.red_flags, answer.stop_reason) == (frozenset(), "results_disagree")
    assert answer.diagnosis.disposition == "refer"
    again = ask(CLEAR, 300, model, acknowledged=seen, **others(enzyme=[138, 139]))
    assert again.red_flags > seen
    in_use = ask(CLEAR | {"enzyme": 138}, 300, model, acknowledged=seen)
    assert (in_use.stop_reason, in_use.red_flags) == ("red_flag", seen)


def test_the_conditions_of_a_flag_may_hold_for_different_samples_but_a_band_for_one():
    both = flagging(("enzyme", ">", 100), ("marker", ">", 6))
    assert "red_flag" not in codes(ask(CLEAR, 300, both, **others(enzyme=[110])))
    assert "red_flag" in codes(ask(CLEAR, 300, both, **others(enzyme=[110], marker=[7])))
    band = flagging(("enzyme", ">", 100), ("enzyme", "<", 120))
    assert "red_flag" not in codes(ask(CLEAR, 300, band, **others(enzyme=[130])))
    assert "red_flag" in codes(ask(CLEAR, 300, band, **others(enzyme=[130, 110])))


def test_nothing_is_ruled_out_against_another_result_and_both_are_shown():
    model = clinic_model_under(THRESHOLDS)
    known = {"age": 50, "pain": "dull", "pregnant": "no", "size": 14, "density": 38}
    assert ask(known, 300, model, **others(size=[13])).diagnosis.disposition == "rule_out"
    answer = ask(known, 300, model, **others(size=[13, 30]))
    assert (answer.stop_reason, answer.diagnosis.disposition) == ("results_disagree", "refer")
    assert "size is 14 in the result in use, but was also 30 " in answer.explanation.summary
    assert (answer.warnings[0].code, answer.warnings[0].finding) == ("results_disagree", "size")


def test_a_lower_result_does_not_undo_a_rule_in():
    model = clinic_model_under(THRESHOLDS)
    answer = ask(ILL, 300, model, unreadable=frozenset({"size"}), **others(size=[10]))
    assert answer.diagnosis.disposition == "rule_in"


@pytest.mark.parametrize(("grade", "other", "alike"), [(9, 18, 9.5), (16, 6, 17)])
def test_without_dispositions_the_answer_is_inconclusive_if_the_diagnosis_would_differ(
    grade, other, alike
):
    known = {"age": 50, "size": 23, "density": 42, "grade": grade}
    assert ask(known, 300, **others(grade=[alike])).status == "diagnosed"
    answer = ask(known, 300, **others(grade=[other]))
    assert (answer.status, answer.stop_reason) == ("inconclusive", "results_disagree")


@pytest.mark.parametrize("rules", [{}, THRESHOLDS])
def test_nothing_is_ruled_out_while_a_newer_result_is_unreadable(rules):
    answer = ask(CLEAR, 300, clinic_model_under(rules), unreadable=frozenset({"enzyme"}))
    assert (answer.status, answer.stop_reason) == ("inconclusive", "unreadable_result")
    assert "A newer result for enzyme could not be read" in answer.explanation.summary


SERIAL = """\
steps:
  first:
    order: [enzyme]
    then:
      - {when: [{finding: enzyme, op: "<", value: 50}], answer: well}
      - {go: second}
  second:
    order: [again]
    then:
      - {when: [{finding: enzyme_2, op: "<", value: 90}], answer: well}
      - {answer: ill}
"""


class IgnoresTheRepeat:
    def encode(self, values, unreported=None):
        return clinic_model().classifier.encode(values[:, :-1])

    def predict(self, scores):
        return clinic_model().classifier.predict(scores)


def serial(**rules):
    repeat = {"name": "again", "columns": ["enzyme_2"], "cost": 8, "repeats": "enzyme"}
    tests = {"tests": [*CLINIC["tests"], repeat | {"after": [50, 90]}]}
    return replace(following(SERIAL, tests | rules), classifier=IgnoresTheRepeat())


def test_a_flag_on_a_finding_is_raised_by_its_repeat():
    answer = ask({"age": 50, "enzyme": 60, "enzyme_2": 138}, 300, serial(**RED_FLAGS))
    assert (answer.stop_reason, answer.warnings[0].raised_by) == ("red_flag", ["enzyme 138 U/L"])


@pytest.mark.parametrize(
    ("first", "second", "disposition"),
    [(40, 45, "rule_out"), (40, 120, "refer"), (60, 80, "rule_out")],
)
def test_a_repeat_that_a_protocol_passes_over_can_stop_its_rule_out(first, second, disposition):
    answer = ask({"age": 50, "enzyme": first, "enzyme_2": second}, 300, serial())
    assert answer.diagnosis.disposition == disposition


@pytest.mark.parametrize("rules", [{}, THRESHOLDS])
def test_a_test_is_contraindicated_by_any_standing_result(rules):
    model, positive = clinic_model_under(rules), others(pregnant=["yes"])
    assert ask(UNSURE, 3000, model).next.test == "scan"
    answer = ask(UNSURE, 3000, model, **positive)
    assert (answer.status, answer.stop_reason) == ("inconclusive", "unavailable")
    assert "by another sample of this work-up (pregnant yes)" in answer.explanation.summary
    ordered = ask(UNSURE, 3000, model, pending=frozenset({"scan"}), **positive)
    assert ordered.next is None
    assert "must not be done" in ordered.warnings[0].message
    assert "result_pending" not in codes(ordered)


def test_a_repeat_contraindicates_a_test_as_its_first_result_would():
    scan = {"name": "scan", "columns": ["size", "density"], "cost": 60}
    scan["contraindicated_if"] = {"finding": "enzyme", "op": ">", "value": 100}
    repeat = {"name": "again", "columns": ["enzyme_2"], "cost": 8, "repeats": "enzyme"}
    tests = [scan if test["name"] == "scan" else test for test in CLINIC["tests"]]
    model = serial(tests=[*tests, repeat | {"after": [50, 90]}])
    for second, barred in ((80, False), (120, True)):
        known = {"age": 50, "enzyme": 60, "enzyme_2": second}
        answer = ask(known, 300, model, pending=frozenset({"scan"}))
        assert ("contraindicated" in codes(answer)) == barred


def test_a_contraindication_is_unchecked_while_a_newer_result_for_it_is_unreadable():
    assert "contraindication_unchecked" not in codes(ask(UNSURE))
    assert "contraindication_unchecked" in codes(ask(UNSURE, unreadable=frozenset({"pregnant"})))


def test_any_standing_result_calls_for_a_mandated_test():
    known = {"age": 50, "size": 23, "density": 42, "grade": 16, "enzyme": 100}
    assert ask(known, 300, **others(enzyme=[120])).status == "diagnosed"
    answer = ask(known, 300, **others(enzyme=[150]))
    assert answer.next.test == "marker"
    assert answer.explanation.summary.startswith("A clinical rule calls for marker")
