"""What an answer says of the tests that were not done is true of them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.stored.decisions.keep import archived_models, as_case, invented_cases
from workup.advice import Case, advise, case_state
from workup.catalogue import Reading


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return archived_models(tmp_path_factory.mktemp("archives"))


def can_settle(model, price, case, test):
    """Tries every level and a grid of numbers, apart from the code under test."""
    grids, catalogue = [], model.catalogue
    columns = catalogue.tests[catalogue.test_index[test]].columns
    for seen in (model.reference["findings"][name] for name in columns):
        levels = np.flatnonzero(seen["shares"]) if "levels" in seen else None
        grids.append(np.linspace(seen["low"], seen["high"], 25) if levels is None else levels)
    results = np.array(list(product(*grids)), float)
    values = np.repeat(case_state(model, case).values, len(results), axis=0)
    values[:, [catalogue.column_index[name] for name in columns]] = results
    after = model.classifier.predict(model.classifier.encode(values))
    return not model.referral(model.point(price)).answers(after)[1].all()


@pytest.mark.parametrize("name", ["heart", "committee", "dagger+rules", "floor+waiting"])
def test_a_named_test_can_settle_the_doubt_and_none_that_can_is_worth_nothing(models, name):
    model, rng, named = models[f"release-0.2.0/{name}"], np.random.default_rng(1), 0
    for _ in range(60):
        *_, (price, facts) = invented_cases(model, rng)
        answer = advise(model, case := as_case(facts), price)
        if answer.status != "inconclusive" or answer.stop_reason == "red_flag":
            continue
        chances = np.array([list(answer.probabilities.values())])
        if model.referral(model.point(price)).answers(chances)[1][0]:
            assert all(other.gain > 0 for other in answer.explanation.alternatives)
            if obstacle := answer.diagnosis.unsettled_by:
                named += 1
                assert can_settle(model, price, case, obstacle.test), facts
    assert named >= 3


def man_of_55(pain, **facts):
    values = {"age": 55, "sex": "male", "cp": pain, "trestbps": 140} | facts.pop("also", {})
    return Case({name: Reading(value) for name, value in values.items()}, **facts)


def test_a_test_whose_results_all_leave_the_doubt_is_not_named(models):
    heart = models["release-0.2.0/heart"]
    case = man_of_55("non-anginal pain", also={"chol": 200})
    answer = advise(heart, case)
    assert not can_settle(heart, None, case, "fbs")
    assert can_settle(heart, None, case, answer.diagnosis.unsettled_by.test)


def test_a_budget_does_not_buy_a_rule_out_that_the_next_test_may_overturn(models):
    heart = models["release-0.2.0/heart"]
    free = advise(heart, case := man_of_55("atypical angina"))
    assert free.explanation.chance_of_change > 0.5
    answer = advise(heart, replace(case, budget=3))
    assert (answer.status, answer.stop_reason) == ("inconclusive", "budget")
    assert answer.diagnosis.unsettled_by.test == free.next.test
    assert "the budget of 3" in answer.explanation.summary


def test_every_stop_for_the_budget_names_it_and_only_an_unlikely_change_is_conclusive(models):
    model, rng, stands = models["release-0.2.0/heart"], np.random.default_rng(0), []
    for _ in range(40):
        for price, facts in invented_cases(model, rng):
            case = replace(as_case(facts), budget=facts["spent"], pending=frozenset())
            answer = advise(model, case, price)
            if answer.stop_reason == "budget":
                assert "does not fit the budget of" in answer.explanation.summary
                stands.append(answer.diagnosis.conclusive)
                if answer.diagnosis.conclusive:
                    free = advise(model, replace(case, budget=None), price)
                    assert (free.explanation.chance_of_change or 0) < 0.2
    assert set(stands) == {True, False}
