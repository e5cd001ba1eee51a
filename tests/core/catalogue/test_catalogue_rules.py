"""A catalogue that contradicts itself is refused, by the name of the field."""

import re

import pytest

from tests.support.tables import WARD
from workup import CatalogueError
from workup.catalogue import catalogue_data, parse_catalogue


def blood(**fields):
    return {"tests": [*WARD["tests"][:3], WARD["tests"][3] | fields]}


def crp(**fields):
    return {"findings": {"crp": fields}}


def rule(finding, op, value):
    return {"finding": finding, "op": op, "value": value}


PAIN = {"findings": {"pain": {"choices": {"dull": 1, "sharp": 2}}}}
CYCLE = [
    {"name": "age", "columns": ["age"], "cost": 1, "requires": "pain"},
    {"name": "pain", "columns": ["pain"], "cost": 1, "contraindicated_if": rule("age", "<", 5)},
]
REFUSED = {
    "label: this field is required": {"label": None},
    "tests: this needs at least one entry": {"tests": []},
    "tests: this must be a list": {"tests": {"age": 1}},
    "tests.0: this must be a mapping": {"tests": ["age"]},
    "tests.blood.cost: the price is blank": blood(cost=None),
    "tests.blood.cost: this must be greater than or equal to 0": blood(cost=-1),
    "tests.blood.cost: this must be a finite number": blood(cost=float("nan")),
    "tests.blood.cost: this must be a plain number": blood(cost=True),
    "tests.blood.burden: this must be a plain number": blood(burden="high"),
    "tests.blood.columns: this needs at least one entry": blood(columns=[]),
    "discounted_cost needs a group": blood(discounted_cost=1),
    "discounted_cost is above cost": blood(group="draw", discounted_cost=8),
    "a test's name cannot hold ';'": blood(name="a;b"),
    "the test 'age' appears 2 times": blood(name="age"),
    "the column 'age' appears 2 times": blood(columns=["age"]),
    "the column 'diagnosis' appears 2 times": blood(columns=["diagnosis"]),
    "the column 'crp' appears 2 times": {"ignore": ["crp"]},
    "names 'pian', which is unknown. Did you mean 'pain'?": blood(requires=["pian"]),
    "wait for each other: blood → blood": blood(requires=["blood"]),
    "these tests wait for each other": {"tests": CYCLE},
    "categorical names 'sex'": {"categorical": ["sex"]},
    "findings names 'sex'": {"findings": {"sex": {}}},
    "findings.crp: min is above max": crp(min=2, max=1),
    "the choice '1' could also mean another": crp(choices={"1": 2, "2": 1}),
    "conversions need a unit": crp(conversions={"mg/dL": 10}),
    "findings.crp.choices: this must be a mapping": crp(choices=["low", "high"]),
    "min_confidence: this must be less than or equal to 1": {"min_confidence": 80},
    "error_costs.ill.well: this must be greater": {"error_costs": {"ill": {"well": -1}}},
    "eligibility.0: this must be a mapping": {"eligibility": "age >= 18"},
    "eligibility.0.op: this must be '<'": {"eligibility": rule("age", "=>", 18)},
    "a condition names 'weight'": {"eligibility": rule("weight", ">", 1)},
    "needs a number": {"eligibility": rule("age", ">", "adult")},
    "its op must be 'in'": {"eligibility": rule("age", "==", [1, 2])},
    "must use ==, != or in": {"eligibility": rule("pain", ">", 1)},
    "Did you mean 'sharp'?": PAIN | {"eligibility": rule("pain", "==", "shrap")},
    "must_order names 'ct'": {"must_order": [{"when": rule("age", ">", 80), "test": "ct"}]},
    "Did you mean 'eligibility'?": {"eligability": []},
    "tests.blood.require: this is not a catalogue field. Did you mean 'requires'?": blood(
        require=["age"]
    ),
    "Did you mean 'unit'?": crp(units="mg/L"),
    "Did you mean 'otherwise'?": crp(threshold={"otherwize": "no"}),
    "Did you mean 'factor'?": crp(unit="mg/L", conversions={"mg/dL": {"factr": 10}}),
    "Did you mean 'system'?": crp(answers={"yes": [{"sistem": "x", "code": "y"}]}),
    "Did you mean 'title'?": {"diagnoses": {"ill": {"titel": "Ill"}}},
    "Did you mean 'value'?": {"must_order": [{"when": {"values": 1}, "test": "age"}]},
}


@pytest.mark.parametrize("message", REFUSED)
def test_is_refused(message):
    with pytest.raises(CatalogueError, match=re.escape(message)):
        parse_catalogue(WARD | REFUSED[message])


def test_one_item_needs_no_list_and_reads_back():
    short = parse_catalogue(WARD | blood(requires="age") | {"eligibility": rule("age", ">", 17)})
    full = WARD | blood(requires=["age"]) | {"eligibility": [rule("age", ">", ["17"])]}
    assert short == parse_catalogue(full) == parse_catalogue(catalogue_data(short))


def test_many_problems_are_counted_and_not_all_listed():
    tests = [{"name": f"t{n}", "columns": [f"t{n}"], "cost": None} for n in range(25)]
    with pytest.raises(CatalogueError, match=r"tests\.t9\.cost: .*\n  and 15 more$"):
        parse_catalogue({"label": "y", "tests": tests})
