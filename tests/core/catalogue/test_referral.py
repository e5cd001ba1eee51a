"""Thresholds, what a referral costs, and the catalogues that are refused."""

import numpy as np
import pytest

from tests.support.cohorts import CLINIC
from workup.catalogue import loss_matrix, parse_catalogue, read_quantity, referral_for
from workup.errors import CatalogueError, FindingError

LIMITS = {"thresholds": {"rule_out": 0.05, "rule_in": 0.85}, "error_costs": {"ill": {"well": 4}}}
THREE = {"diagnoses": {"ill": None, "well": None, "other": None}}


def referral(rules, weights=1):
    catalogue = parse_catalogue(CLINIC | rules)
    return referral_for(catalogue, loss_matrix(catalogue) * weights, 1000)


def test_a_referral_costs_what_the_thresholds_imply_and_four_of_the_dearest_test():
    dearest = max(test["cost"] + test.get("burden", 0) for test in CLINIC["tests"])
    implied = referral(LIMITS).costs - 4 * dearest / 1000
    assert implied @ [0.05, 0.95] == pytest.approx(4 * 0.05)
    assert implied @ [0.85, 0.15] == pytest.approx(0.15)


def test_a_stated_cost_replaces_the_implied_one_and_leaves_the_thresholds():
    stated = referral(LIMITS | {"referral_cost": 300})
    assert (stated.costs.tolist(), stated.rule_out) == ([0.3, 0.3], 0.05)


def test_a_dearer_miss_makes_the_rule_out_stricter_in_odds():
    wary = referral(LIMITS, np.array([[3], [1]]))
    assert (wary.rule_out / (1 - wary.rule_out), wary.rule_in) == (
        pytest.approx(0.05 / 0.95 / 3),
        0.85,
    )


def test_no_other_diagnosis_is_concluded_while_the_positive_is_above_rule_out():
    chances = np.array([[0.06, 0.93, 0.01], [0.05, 0.15, 0.8], [0.85, 0.1, 0.05]])
    diagnosis, doubtful = referral(LIMITS | THREE).answers(chances)
    assert (diagnosis[1:].tolist(), doubtful.tolist()) == ([2, 0], [True, False, False])


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (
            LIMITS | {"thresholds": {"rule_out": 0.25, "rule_in": 0.9}},
            "the same at a probability of 0.2",
        ),
        (
            {"thresholds": {"rule_out": 0.1, "rule_in": 0.4}, "diagnoses": {}},
            "contradict error_costs",
        ),
        ({"thresholds": {"rule_out": 0.6, "rule_in": 0.4}}, "rule_out must be below rule_in"),
        ({"thresholds": {"rule_out": 5, "rule_in": 85}}, "less than 1"),
        ({"thresholds": {"rule_out": 0.1}}, "rule_in: this field is required"),
        (LIMITS | {"positive": None}, "name that diagnosis"),
        ({"referral_cost": 100}, "referral_cost needs"),
        ({"waiting_price": 30}, "needs a 'turnaround'"),
        ({"diagnoses": {"ill": {"requires": ["scna"]}}}, "Did you mean 'scan'"),
        ({"must_order": [{"test": "pain", "when": None}]}, "at least one entry"),
        ({"red_flags": [{"when": [], "message": "Refer"}]}, "at least one entry"),
        (
            {
                "red_flags": [
                    {"when": {"finding": "pain", "op": "==", "value": "x"}, "message": "Go"}
                ]
            },
            "names 'x', which is unknown",
        ),
        ({"findings": {"pain": {"choices": {"no": 0}, "whole_number": True}}}, "has choices"),
    ],
)
def test_rules_that_cannot_work_are_refused_with_the_reason(rules, words):
    with pytest.raises(CatalogueError, match=words):
        parse_catalogue(CLINIC | rules)


def test_a_finding_can_be_declared_a_whole_number():
    findings = CLINIC["findings"] | {"grade": {"whole_number": True}}
    catalogue = parse_catalogue(CLINIC | {"findings": findings})
    assert read_quantity(catalogue, "grade", 2.0).value == 2
    with pytest.raises(FindingError, match="must be a whole number"):
        read_quantity(catalogue, "grade", 1.5)
