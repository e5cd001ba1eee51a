"""Derived findings and `any` bind in every clinical rule."""

import pytest

from tests.support.cohorts import CLINIC
from tests.support.protocols import following
from workup.advice import Case, advise
from workup.catalogue import Reading, parse_catalogue
from workup.errors import CatalogueError, ProtocolError

DERIVED = {"derived": {"ratio": {"formula": "enzyme / age", "title": "Ratio"}}}
HIGH_RATIO = {"finding": "ratio", "op": ">", "value": 3}
SHARP = {"finding": "pain", "op": "==", "value": "sharp"}
EITHER = {"any": [SHARP, HIGH_RATIO]}
WELL = "steps: {one: {then: [{answer: well}]}}"


def advice(text, rules, **findings):
    readings = {name: value and Reading(value) for name, value in findings.items()}
    return advise(following(text, DERIVED | rules), Case(readings))


def with_test(name, **fields):
    return [test | fields if test["name"] == name else test for test in CLINIC["tests"]]


def test_a_red_flag_asks_for_each_alternative_and_names_the_one_that_holds():
    rules = {"red_flags": [{"when": [EITHER], "message": "Call"}]}
    assert advice(WELL, rules, age=30, pain="dull").next.test == "enzyme"
    assert advice(WELL, rules, age=30, pain="dull", enzyme=90).diagnosis.disposition == "rule_out"
    flagged = advice(WELL, rules, age=30, pain="dull", enzyme=91)
    assert "Call (Ratio is above 3)" in flagged.explanation.summary
    assert [w.finding for w in flagged.warnings if w.code == "red_flag"] == ["ratio"]
    unknown = advice(WELL, rules, age=30, pain="dull", enzyme=None)
    assert unknown.diagnosis.disposition == "refer"
    assert [w.finding for w in unknown.warnings if w.code == "red_flag_unchecked"] == ["ratio"]


def test_eligibility_asks_no_further_once_an_alternative_holds():
    rules = {"eligibility": [EITHER]}
    assert advice(WELL, rules, age=30, pain="sharp").diagnosis.label == "well"
    assert advice(WELL, rules, age=30, pain="dull").next.test == "enzyme"
    refused = advice(WELL, rules, age=30, pain="dull", enzyme=60)
    assert "only where (pain is sharp or Ratio is above 3)" in refused.explanation.summary


def test_a_contraindication_is_screened_by_all_the_inputs_of_its_formula():
    rules = {"tests": with_test("scan", contraindicated_if=[HIGH_RATIO], requires=[])}
    text = """steps: {one: {order: [scan], then: [
        {when: [{finding: size, op: ">", value: 1}], answer: ill}, {answer: well}]}}"""
    assert advice(text, rules, age=30).next.test == "enzyme"
    assert advice(text, rules, age=30, enzyme=90).next.test == "scan"
    barred = advice(text, rules, age=30, enzyme=91).diagnosis.unsettled_by
    assert "contraindicated: Ratio is above 3" in barred.message


def test_must_order_follows_a_derived_finding():
    rules = {"must_order": [{"when": [HIGH_RATIO], "test": "marker"}]}
    assert advice(WELL, rules, age=30, enzyme=91).next.test == "marker"
    assert advice(WELL, rules, age=30, enzyme=90).next is None


def test_a_protocol_shows_the_derived_value_and_blames_its_missing_input():
    text = """steps: {one: {order: [enzyme], then: [
        {when: [{finding: ratio, op: ">", value: 3}], answer: ill}, {answer: well}]}}"""
    assert "Ratio is above 3 (it is 4)" in advice(text, {}, age=25, enzyme=100).explanation.summary
    assert "enzyme is missing" in advice(text, {}, age=25, enzyme=None).explanation.summary
    with pytest.raises(ProtocolError, match=r"reads 'ratio', but .* before the test 'enzyme'"):
        advice(text.replace("[enzyme]", "[]"), {})


@pytest.mark.parametrize(
    "condition, message",
    [
        ({"any": []}, "eligibility.0.any: this needs at least one entry"),
        ({"any": [SHARP | {"opp": 1}]}, "eligibility.0.any.0.opp: .*'op'"),
        ({"any": [SHARP | {"value": "sharpe"}]}, "'sharpe', which is unknown"),
    ],
)
def test_a_fault_inside_any_is_named(condition, message):
    with pytest.raises(CatalogueError, match=message):
        parse_catalogue(CLINIC | {"eligibility": [condition]})
