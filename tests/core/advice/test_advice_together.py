"""A patient's answer does not depend on who else is advised at the same time."""

import random
from dataclasses import replace

import pytest

from tests.core.decision.test_committee_rules import models as committee_models
from tests.core.decision.test_decisions import TESTS, results
from tests.support.cohorts import clinic_model
from tests.support.protocols import following
from workup.advice import Case, advise, advise_each
from workup.catalogue import Reading

NAMES = list(TESTS)


def model_named(name):
    plain = {"plain": clinic_model, "protocol": following}
    return plain[name]() if name in plain else committee_models()[name]


def cases_met(model, price, with_budget, patients):
    """Work-ups that mostly follow the advice, with refusals, orders, bounds and empty results."""
    chance = random.Random(0)
    for row in range(patients):
        budget = chance.uniform(0, 220) if with_budget else None
        case = Case(unavailable=frozenset(chance.sample(NAMES, row % 2)), budget=budget)
        while True:
            yield case
            asked = advise(model, case, price).next
            left = [name for name in NAMES if TESTS[name].columns[0] not in case.readings]
            if not left or (asked is None and chance.random() < 0.7):
                break
            test = asked.test if asked and chance.random() < 0.8 else chance.choice(left)
            if chance.random() < 0.3:
                yield replace(case, pending=frozenset([test]))
            found = results(row, test)
            if found.get("enzyme") and chance.random() < 0.3:
                found["enzyme"] = Reading(found["enzyme"].value, ">")
            case = replace(case, readings={**case.readings, **found})
            if any(found.values()):
                case = replace(case, paid=case.paid | {test}, spent=case.spent + TESTS[test].cost)


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, part in parts for k, v in leaves(part, f"{path}/{key}").items()}


@pytest.mark.parametrize("with_budget", [False, True])
@pytest.mark.parametrize(
    "name",
    ["plain", "trained", "untrained", "limited", "no rounds", "protocol"],
)
def test_an_answer_is_the_same_alone_and_among_others(name, with_budget):
    model = model_named(name)
    price = model.error_prices[-1]
    cases = list(cases_met(model, price, with_budget, patients=25))
    random.Random(0).shuffle(cases)
    assert len(cases) > 60
    for start in range(0, len(cases), 12):
        some = cases[start : start + 12]
        for case, answer in zip(some, advise_each(model, some, price), strict=True):
            alone = leaves(advise(model, case, price).model_dump())
            assert leaves(answer.model_dump()) == pytest.approx(alone, abs=1e-11)


def test_a_budget_is_never_given_to_a_patient_who_has_none():
    with pytest.raises(ValueError, match="cannot be decided together"):
        advise_each(clinic_model(), [Case(budget=10), Case()])
