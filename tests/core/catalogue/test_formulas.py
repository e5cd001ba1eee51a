"""Formulas give what a person would work out, a range for a bound, and refuse all else."""

import json
import math
import random

import numpy as np
import pytest

from workup import CatalogueError, FindingError, load_catalogue
from workup.catalogue import Range, Reading, derived_readings, parse_catalogue, read_quantity

COLUMNS = ["a", "b", "sex", "White cells", "in", "µ", "base excess"]
FINDINGS = {
    "sex": {"choices": {"female": "F", "male": "M"}},
    "base excess": {"min": -30, "max": 30},
}


def catalogue(**derived):
    tests = [{"name": "All", "columns": COLUMNS, "cost": 1}]
    return parse_catalogue(
        {"label": "dx", "tests": tests, "findings": FINDINGS, "derived": derived}
    )


def result(formula, values):
    readings = {
        name: Reading(*value[::-1]) if isinstance(value, tuple) else Reading(value)
        for name, value in values.items()
    }
    return derived_readings(catalogue(x=formula), readings).get("x")


@pytest.mark.parametrize(
    "formula, values, expected",
    [
        ("a + b * 2 ** 3 / 4 - -1", {"a": 1, "b": 3}, 8),
        ("-a ** 2", {"a": 3}, -9),
        ("a ** 3 + a ** -2", {"a": -2}, -7.75),
        ("a - b", {"a": 0.3, "b": 0.1}, 0.2),
        ("a - b", {"a": 10000.3, "b": 10000.1}, 0.2),
        ("a * 3 >= 3.3 and a * 3 <= 3.3", {"a": 1.1}, 1),
        ("a / 3 * 3 == a", {"a": 1}, 1),
        ("abs(a) + min(a, b, 0) + max(a, b)", {"a": -2, "b": 5}, 5),
        ("sqrt(a) + log(b, 10) + log(1)", {"a": 9, "b": 1000}, 6),
        ("round(a) + round(b, 1)", {"a": 2.5, "b": 6.45}, 9.5),
        ("(1 <= a < 2) + 2 * (not b) + 4 * (a > 5 or b == 0)", {"a": 1, "b": 0}, 7),
        ("0.7 if sex == 'Female' else 0.9", {"sex": "female"}, 0.7),
        ('1 + ("M" != sex)', {"sex": "male"}, 1),
        ("`White cells` +\n in + µ + 007", {"White cells": 1, "in": 2, "µ": 3}, 13),
        ("a / b if b != 0 else 5", {"a": 1, "b": 0}, 5),
        ("b != 0 and a / b > 1", {"a": 1, "b": 0}, 0),
    ],
)
def test_exact_values(formula, values, expected):
    assert result(formula, values) == Range(expected, expected)


@pytest.mark.parametrize(
    "formula, values",
    [
        ("a / b", {"a": 1, "b": 0}),
        ("a / b", {"a": 0, "b": 0}),
        ("1 / (a / b)", {"a": 1, "b": 0}),
        ("1 / (a + 0.2 - b)", {"a": 0.1, "b": 0.3}),
        ("0 * (a / b) > 5", {"a": 1, "b": 0}),
        ("min(1, a / b)", {"a": 1, "b": 0}),
        ("a ** -1", {"a": 0}),
        ("log(a)", {"a": 0}),
        ("sqrt(a)", {"a": -1}),
        ("a ** 0.5", {"a": -4}),
        ("a ** 9 ** 9 ** 9", {"a": 9}),
        ("a if a > 0 else b", {"a": 1}),
        ("b ** 0", {}),
    ],
)
def test_no_result(formula, values):
    assert result(formula, values) is None


@pytest.mark.parametrize(
    "formula, values, shown",
    [
        ("abs(b - a)", {"a": ("<", 5), "b": 7}, "2 to 7"),
        ("abs(b - a)", {"a": ("<", 5), "b": 5}, "0 to 5"),
        ("abs(b - a)", {"a": 60, "b": (">", 10000)}, "at least 9940"),
        ("abs(b - a) < 3", {"a": ("<", 3), "b": ("<", 3)}, "1"),
        ("abs(b - a) < 3", {"a": ("<=", 3), "b": ("<", 3)}, "0 to 1"),
        ("b / a", {"a": ("<", 5), "b": 10}, "at least 2"),
        ("a * 2", {"a": ("<", -1)}, "at most -2"),
        ("`base excess` * 2", {"base excess": ("<", 2)}, "-60 to 4"),
        ("10 if a > 3 else 20", {"a": ("<", 5)}, "10 to 20"),
        ("min(a, 1)", {"a": (">", 5)}, "1"),
    ],
)
def test_a_bound_gives_a_range(formula, values, shown):
    assert str(result(formula, values)) == shown


def test_the_range_holds_the_result_of_every_value_that_the_bounds_allow():
    rng, checked = random.Random(0), 0
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} ** 2 - {} ** 3)"]
    forms += [
        "min({}, {})",
        "({} < {})",
        "(abs({}) ** 0.5 + log(abs({})))",
        "({} if a >= 4 else {})",
    ]

    def written(depth):
        if not depth:
            return rng.choice(["a", "b", "a", "b", "3"])
        return rng.choice(forms).format(written(depth - 1), written(depth - 1))

    for _ in range(150):
        text = f"{written(2)} + 0 * a"
        formula = catalogue(x=text).formulas["x"]
        limits, sides = np.zeros((1, len(COLUMNS))), np.zeros((1, len(COLUMNS)), int)
        limits[0, :2], sides[0, :2] = (5, 2), (-2, rng.choice([0, 1]))
        (low,), (high,) = formula.ranges(limits, sides)
        for _ in range(0 if math.isnan(low) else 10):
            names = {"a": rng.uniform(0.1, 5), "b": 2 + sides[0, 1].item() * rng.uniform(0, 9)}
            try:
                true = eval(text, {"log": math.log}, names)
            except (ZeroDivisionError, ValueError):
                continue
            assert low - 1e-9 * (1 + abs(true)) <= true <= high + 1e-9 * (1 + abs(true)), text
            checked += 1
    assert checked > 1000


def test_a_formula_uses_others_in_any_order_and_after_their_rounding():
    derived = catalogue(twice="2 * third", third={"formula": "a / 3", "decimals": 1, "unit": "g"})
    found = derived_readings(derived, {"a": Reading(1), "b": None})
    assert found == {"twice": Range(0.6, 0.6), "third": Range(0.3, 0.3)}
    with pytest.raises(FindingError, match="It is worked out from a; report those"):
        read_quantity(derived, "twice", 4)


@pytest.mark.parametrize(
    "formula, message",
    [
        ("a +", "not a complete formula"),
        ("White cells * 2", "`backticks`"),
        ("a * 1,5", "write numbers as 1500.5"),
        ("max(a, 0,7)", "a number seems to hold a comma"),
        ("a // 2", "not a complete formula"),
        ("(a)(b)", "not a complete formula"),
        ("min(*a)", "min takes two or more"),
        ("a ^ 2", r"Write a power as \*\*"),
        ("a.real", "cannot hold '.'"),
        ("a # note", "cannot hold '#'"),
        ("__import__('os')", "no function '__import__'"),
        ("aa + 1", "no test gives the finding 'aa'"),
        ("1 + 2", "reads no finding"),
        ("x + 1", "use each other: x → x"),
        ("sex * 2", "'sex' is a category"),
        ("sex == female", 'put it in quotes: "female"'),
        ("sex == 'femail'", "'femail', which is unknown"),
        ("a == 'high'", "must be compared with a category"),
        ("round(a, b)", "plain number from 0 to 9"),
        ("abs(a, b)", "abs takes one value"),
        pytest.param("a + " * 600 + "a", "the limit is 2,000", id="long"),
        pytest.param("-" * 1500 + "a", "100 operations deep|not a complete", id="signs"),
        pytest.param("(" * 900 + "a" + ")" * 900, "not a complete formula", id="brackets"),
        pytest.param("(1<" * 40 + "a" + "<2)" * 40, "more than 500 numbers", id="chained"),
    ],
)
@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_a_bad_formula_is_refused_with_its_line(tmp_path, formula, message, suffix):
    tests = [{"name": "All", "columns": COLUMNS, "cost": 1}]
    start = json.dumps({"label": "dx", "tests": tests, "findings": FINDINGS})[:-1]
    text = f'{start},\n "derived": {{"fine": "a",\n "x": {{"formula": {json.dumps(formula)}}}}}}}'
    (path := tmp_path / f"catalogue.{suffix}").write_text(text)
    with pytest.raises(CatalogueError, match=f"line 3: derived.x.formula: .*({message})"):
        load_catalogue(path)


def test_formulas_that_double_each_other_are_refused():
    doubling = {f"d{n}": f"d{n - 1} * d{n - 1}" for n in range(1, 60)}
    with pytest.raises(CatalogueError, match=r"derived\.d8\.formula: it has more than 500"):
        catalogue(d0="a", **doubling)


def test_a_derived_finding_cannot_take_a_columns_name():
    with pytest.raises(CatalogueError, match="'a' is also the name of a column"):
        catalogue(a="b + 1")


def test_an_unquoted_comma_is_explained(tmp_path):
    text = (
        "label: dx\ntests: [{name: t, columns: [a], cost: 1}]\nderived:\n  x: {formula: min(a, 2)}"
    )
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(CatalogueError, match=r"line 4: .*a comma must be in quotes"):
        load_catalogue(tmp_path / "c.yaml")
