"""What one patient's answer says, case by case."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, clinic_model, fit_model, plain_cohort
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup_training.describe import reference_of

UNSURE = {"age": 50, "pain": "dull", "pregnant": "no", "enzyme": 92, "marker": 5.6}


def ask(values, price=3000, model=None, **facts):
    readings = {
        name: value if value is None or isinstance(value, Reading) else Reading(value)
        for name, value in values.items()
    }
    return advise(model or clinic_model(), Case(readings, **facts), price)


def codes(answer):
    return [warning.code for warning in answer.warnings]


def test_eligibility_is_established_first():
    answer = ask({"pain": "sharp"})
    assert answer.next.test == "age"
    assert "applies to the patient" in answer.explanation.summary


@pytest.mark.parametrize(
    ("age", "verdict"),
    [
        (17, "does not meet"),
        (Reading(18, "<"), "does not meet"),
        (Reading(30, "<"), "could not be established"),
        (None, "could not be established"),
    ],
)
def test_an_ineligible_patient_gets_only_the_reason(age, verdict):
    answer = ask({"age": age})
    assert (answer.status, answer.probabilities, answer.next) == ("ineligible", None, None)
    assert "Age is at least 18" in answer.explanation.summary
    assert verdict in answer.explanation.summary


def test_a_bound_that_settles_eligibility_is_used_with_a_warning():
    answer = ask({"age": Reading(89, ">")})
    assert answer.status == "awaiting_test"
    assert codes(answer) == ["bound"]


def test_a_test_is_justified_by_its_chance_of_changing_the_diagnosis():
    answer = ask(UNSURE)
    assert answer.next.test == "scan"
    assert 0.1 < answer.explanation.chance_of_change < 0.7
    assert "60 EUR" in answer.explanation.summary


def test_evidence_points_both_ways():
    evidence = ask({"age": 50, "pain": "none", "enzyme": 135}).explanation.evidence
    favours = {item.finding: item.favours for item in evidence}
    assert (favours["pain"], favours["enzyme"]) == ("well", "ill")


def test_runners_up_rank_an_informative_test_above_a_useless_one():
    alternatives = ask({"age": 50}, 300).explanation.alternatives
    assert alternatives[0].test != "pregnant"
    assert alternatives[0].gain > 0.02


@pytest.mark.parametrize(
    ("values", "facts", "reason"),
    [
        (UNSURE, {"budget": 10}, "budget"),
        (UNSURE, {"unavailable": frozenset({"scan"})}, "unavailable"),
        (UNSURE | {"pregnant": "yes"}, {}, "unavailable"),
        (UNSURE | {"size": None, "density": None}, {}, "unavailable"),
    ],
)
def test_a_worthwhile_test_that_cannot_be_had_makes_the_answer_inconclusive(values, facts, reason):
    answer = ask(values, **facts)
    assert (answer.stop_reason, answer.diagnosis.conclusive) == (reason, False)
    assert answer.explanation.summary.startswith("Inconclusive")


def test_a_refused_test_that_was_not_wanted_changes_nothing():
    sure = {"age": 70, "pain": "sharp", "enzyme": 138, "marker": 8}
    answer = ask(sure, 300, unavailable=frozenset({"scan"}))
    assert (answer.stop_reason, answer.diagnosis.conclusive) == ("not_worth_cost", True)


def test_a_rule_orders_a_test_whatever_its_price():
    answer = ask({"age": 70, "pain": "sharp", "enzyme": 200}, 300)
    assert answer.next.test == "marker"
    assert "clinical rule" in answer.explanation.summary


def test_omitted_findings_are_asked_for_again_at_no_cost():
    answer = ask(UNSURE | {"size": 20}, paid=frozenset({"scan"}), spent=60, budget=60)
    assert (answer.next.test, answer.next.findings, answer.next.cost) == ("scan", ["density"], 0)


def test_an_unknown_contraindication_is_pointed_out():
    answer = ask(UNSURE | {"pregnant": None})
    assert (answer.next.test, codes(answer)) == ("scan", ["contraindication_unchecked"])


def test_a_pending_test_is_waited_for_and_its_price_is_set_aside():
    assert ask(UNSURE, pending=frozenset({"scan"})).next.pending
    values = {name: value for name, value in UNSURE.items() if name != "marker"}
    answer = ask(values, pending=frozenset({"marker"}), budget=65)
    assert (answer.next.test, answer.next.pending) == ("marker", True)


def test_low_confidence_is_never_presented_as_a_diagnosis():
    model = clinic_model()
    strict = with_catalogue(model, min_confidence=0.9999)
    answer = ask({"age": 70, "pain": "sharp", "enzyme": 130, "marker": 6}, 300, strict)
    assert not answer.diagnosis.conclusive
    assert "probability is below" in answer.explanation.summary


def test_a_value_outside_the_training_range_is_pointed_out():
    model = replace(clinic_model(), reference={"findings": {"enzyme": {"low": 20, "high": 160}}})
    assert codes(ask({"age": 50, "enzyme": 4000}, model=model)) == ["outside_training_range"]
    assert codes(ask({"age": 50, "enzyme": 100}, model=model)) == []


def test_a_floor_covers_only_patients_who_followed_the_pathway():
    model = replace(clinic_model(), floor={"min_sensitivity": 0.9})
    assert codes(ask({"age": 50}, model=model)) == []
    assert codes(ask({"age": 50, "grade": 12}, model=model)) == ["floor_not_covered"]
    assert codes(ask({"age": 50}, model=model, budget=0)) == ["floor_not_covered"]


@cache
def paired_model():
    """Two tests from one sample, and only their difference tells."""
    rng = np.random.default_rng(0)
    labels, level = rng.integers(2, size=400), 3 * rng.standard_normal(400)
    values = np.column_stack([level + 2 * labels, level]) + 0.3 * rng.standard_normal((400, 2))
    tests = [
        {"name": name, "columns": [name], "cost": 5, "group": "blood", "discounted_cost": 1}
        for name in ("t0", "t1")
    ]
    return fit_model(plain_cohort(values, labels, tests=tests), (1000,))


def test_tests_that_share_a_sample_and_nearly_always_follow_are_offered_together():
    step = advise(paired_model(), Case()).next
    assert {step.test, *step.together} == {"t0", "t1"}
    assert advise(paired_model(), Case(budget=5.5)).next.together == []


def with_catalogue(model, **fields):
    return replace(model, catalogue=model.catalogue.model_copy(update=fields))


def test_the_summary_says_that_a_pending_test_is_already_ordered():
    assert "already ordered" in ask(UNSURE, pending=frozenset({"scan"})).explanation.summary
    assert "already ordered" not in ask(UNSURE).explanation.summary


def test_a_stop_names_the_burden_that_counted_against_the_best_test_left():
    sure = UNSURE | {"age": 70, "size": 34, "density": 50}
    summary = ask(sure, 300).explanation.summary
    assert "biopsy" in summary
    assert "120 EUR and a burden counted as 30 EUR" in summary


def test_a_probability_just_short_of_the_confidence_needed_is_not_rounded_up_to_it():
    values = {"age": 70, "pain": "sharp", "enzyme": 130, "marker": 6}
    needed = round(ask(values, 300).diagnosis.probability + 1e-4, 4)
    answer = ask(values, 300, with_catalogue(clinic_model(), min_confidence=needed))
    limit, stated = map(float, re.findall(r"([\d.]+)%", answer.explanation.summary))
    assert stated < limit == round(100 * needed, 2)


def test_a_price_below_a_hundredth_is_not_shown_as_zero():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=100)
    cohort = plain_cohort(rng.standard_normal((100, 1)) + 2 * labels[:, None], labels, [0.004])
    assert "price of 0.004 units" in advise(fit_model(cohort, (1,)), Case()).explanation.summary


def test_a_category_or_a_finding_that_training_never_met_is_pointed_out():
    cohort = clinic_cohort(50)
    pain, marker = (cohort.catalogue.column_index[name] for name in ("pain", "marker"))
    cohort.values[:, pain], cohort.values[:, marker] = np.arange(50) % 2, np.nan
    model = replace(clinic_model(), reference=reference_of(cohort))
    assert codes(ask({"age": 50, "pain": "dull"}, model=model)) == []
    assert codes(ask({"age": 50, "pain": "sharp"}, model=model)) == ["outside_training_range"]
    assert codes(ask({"age": 50, "marker": 5}, model=model)) == ["outside_training_range"]


def test_a_pending_test_counts_towards_the_limit_on_tests():
    model, values = replace(clinic_model(), max_tests=1), {"age": 50}
    assert ask(values, model=model).next.test != "pregnant"
    step = ask(values, model=model, pending=frozenset({"pregnant"})).next
    assert (step.test, step.pending) == ("pregnant", True)
