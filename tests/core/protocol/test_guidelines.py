"""A protocol can say published kinds of rule to the letter. None of this is clinical advice.

The troponin and diabetes rules have the published shape, with invented cut-offs. Every expected
answer is worked out here in exact arithmetic, without workup.
"""

from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from tests.support.protocols import read
from workup.catalogue import (
    BOUND_CODES,
    as_number,
    derived_readings,
    parse_catalogue,
    read_quantity,
)
from workup.protocol import CompiledProtocol, protocol_yaml


def catalogue(tests, **fields):
    entries = [
        {"name": name, "cost": 1} | (entry if isinstance(entry, dict) else {"columns": entry})
        for name, entry in tests.items()
    ]
    diagnoses = {"yes": None, "no": None}
    return parse_catalogue({"label": "dx", "tests": entries, "diagnoses": diagnoses} | fields)


def readings(catalogue, patient):
    """A result is a value, or a (value, unit, comparator) as a laboratory sends it."""
    sent = {name: each if isinstance(each, tuple) else (each,) for name, each in patient.items()}
    return {name: read_quantity(catalogue, name, *each) for name, each in sent.items()}


def answers(catalogue, text, patients):
    """Each patient's answer, with the step at which it was given."""
    protocol = read(text, catalogue)
    assert read(protocol_yaml(protocol, catalogue), catalogue) == protocol
    values = np.full((len(patients), len(catalogue.columns)), np.nan)
    bounds = np.zeros(values.shape, int)
    for row, patient in enumerate(patients):
        for name, reading in readings(catalogue, patient).items():
            place = row, catalogue.column_index[name]
            values[place] = as_number(catalogue, name, reading)
            bounds[place] = BOUND_CODES[reading.comparator]
    compiled = CompiledProtocol(protocol, catalogue)
    route = compiled.follow(values, bounds, np.ones((len(values), len(catalogue.tests)), bool))
    words = [*catalogue.labels, "refer"]
    return [(words[a], compiled.names[s]) for a, s in zip(route.answer, route.step, strict=True)]


TROPONIN = catalogue(
    {
        "History": {"columns": ["hours"], "cost": 0},
        "First": ["t0"],
        "Second": {"columns": ["t1"], "repeats": "First", "after": [50, 70]},
    },
    derived={"change": "abs(t1 - t0)"},
)
ONE_HOUR = """
steps:
  arrival:
    order: [First]
    then:
      - {when: [{finding: t0, op: "<", value: 7}, {finding: hours, op: ">", value: 4}], answer: no}
      - {when: [{finding: t0, op: ">=", value: 70}], answer: yes}
      - {go: later}
  later:
    order: [Second]
    then:
      - when: [{finding: t0, op: "<", value: 17}, {finding: change, op: "<", value: 4}]
        answer: no
      - {when: [{finding: change, op: ">=", value: 8}], answer: yes}
      - {refer: true}
"""


def test_troponin_at_arrival_and_after_an_hour():
    def by_hand(hours, first, second):
        if first < 7 and hours > 4:
            return "no", "arrival"
        if first >= 70:
            return "yes", "arrival"
        change = abs(second - first)
        return "no" if first < 17 and change < 4 else "yes" if change >= 8 else "refer", "later"

    firsts = [Fraction(tenths, 10) for tenths in range(80, 200)] + [Fraction(69, 10), 7, 69, 70]
    changes = [sign * Fraction(tenths, 10) for tenths in (39, 40, 79, 80) for sign in (1, -1)]
    cases = [(h, t, t + d) for h, t, d in product((4, 4.1), firsts, changes) if t + d >= 0]
    assert any(float(c) - float(b) < 8 == c - b for _, b, c in cases)  # floats alone would fail
    patients = [{"hours": h, "t0": float(first), "t1": float(second)} for h, first, second in cases]
    assert answers(TROPONIN, ONE_HOUR, patients) == [by_hand(*case) for case in cases]


def test_troponin_below_the_limit_of_detection():
    seconds = {(4, None, "<"): "no", 3: "no", 4: "refer", 11.9: "refer", 12: "yes"}
    patients = [{"hours": 1, "t0": (4, None, "<"), "t1": second} for second in seconds]
    assert [answer for answer, _ in answers(TROPONIN, ONE_HOUR, patients)] == [*seconds.values()]


def test_age_adjusted_d_dimer():
    units = {"unit": "ug{FEU}/L", "conversions": {"mg{FEU}/L": 1000, "ug{DDU}/L": 2}}
    embolism = catalogue(
        {"History": {"columns": ["age"], "cost": 0}, "D-dimer": ["dimer"]},
        findings={"dimer": units},
        derived={"cut_off": "age * 10 if age >= 50 else 500", "excess": "dimer - cut_off"},
    )
    text = """
steps:
  dimer:
    order: [D-dimer]
    then: [{when: [{finding: excess, op: "<", value: 0}], answer: no}, {refer: true}]
"""
    patients, expected = [], []
    for age, step in product(range(18, 101), (-1, 0, 1)):
        level = max(500, 10 * age) + step
        for sent in (level, (level / 1000, "mg{FEU}/L"), (level / 2, "ug{DDU}/L")):
            patients.append({"age": age, "dimer": sent})
            expected.append(("no" if step < 0 else "refer", "dimer"))
    assert answers(embolism, text, patients) == expected


def test_fib_4_and_then_elastography():
    liver = catalogue(
        {"Bloods": ["age", "AST", "ALT", "Platelet count"], "Elastography": ["stiffness"]},
        derived={"FIB-4": "age * AST / (`Platelet count` * sqrt(ALT))"},
    )
    text = """
steps:
  score:
    order: [Bloods]
    then:
      - {when: [{finding: FIB-4, op: "<", value: 1.3}], answer: no}
      - when: [{finding: FIB-4, op: "<", value: 2}, {finding: age, op: ">=", value: 65}]
        answer: no
      - {when: [{finding: FIB-4, op: ">", value: 2.67}], answer: yes}
      - {go: scan}
  scan:
    order: [Elastography]
    then: [{when: [{finding: stiffness, op: "<", value: 8}], answer: no}, {refer: true}]
"""
    patients, expected, on_a_limit = [], [], set()
    for age, ast, root, count in product((39, 60, 64, 65, 89), range(20, 92), (5, 6), (200, 195)):
        index = Fraction(age * ast, count * root)
        on_a_limit.add(index)
        low = index < (2 if age >= 65 else Fraction("1.3"))
        expected.append("no" if low else "yes" if index > Fraction("2.67") else "refer")
        patients.append(
            {"age": age, "AST": ast, "ALT": root**2, "Platelet count": count, "stiffness": 8}
        )
    assert on_a_limit >= {Fraction("1.3"), 2, Fraction("2.67")}
    assert [answer for answer, _ in answers(liver, text, patients)] == expected
    assert answers(liver, text, [patients[0] | {"Platelet count": 0}]) == [("refer", "score")]


def test_confirming_diabetes():
    later = {"after": [1440, 129_600]}
    percent = {"mmol/mol": {"factor": 0.09148, "offset": 2.152}}
    glucose = {"unit": "mg/dL", "decimals": 0, "conversions": {"mmol/L": 18.016}}
    yes_or_no = {"choices": {"no": 0, "yes": 1}}
    diabetes = catalogue(
        {
            "Visit": {"columns": ["symptoms", "crisis", "random"], "cost": 0},
            "Bloods": ["a1c"],
            "Fasting": ["fasting"],
            "HbA1c again": {"columns": ["a1c_2"], "repeats": "Bloods", **later},
            "Fasting again": {"columns": ["fasting_2"], "repeats": "Fasting", **later},
        },
        findings={
            "a1c": {"unit": "%", "decimals": 1, "conversions": percent},
            "fasting": glucose,
            "random": glucose,
            "symptoms": yes_or_no,
            "crisis": yes_or_no,
        },
        derived={"abnormal": "(a1c >= 7.1) + (fasting >= 137)"},
    )
    text = """
steps:
  visit:
    then:
      - when:
          - {finding: random, op: ">=", value: 218}
          - any:
              - {finding: symptoms, op: "==", value: yes}
              - {finding: crisis, op: "==", value: yes}
        answer: yes
      - {go: both}
  both:
    order: [Bloods, Fasting]
    then:
      - {when: [{finding: abnormal, op: "==", value: 2}], answer: yes}
      - {when: [{finding: a1c, op: ">=", value: 7.1}], go: a1c}
      - {when: [{finding: fasting, op: ">=", value: 137}], go: fasting}
      - {answer: no}
  a1c:
    order: [HbA1c again]
    then: [{when: [{finding: a1c_2, op: ">=", value: 7.1}], answer: yes}, {refer: true}]
  fasting:
    order: [Fasting again]
    then: [{when: [{finding: fasting_2, op: ">=", value: 137}], answer: yes}, {refer: true}]
"""
    # Unrounded, 54 mmol/mol is 7.092% and 7.6 mmol/L is 136.9 mg/dL: both just under the cut-off.
    a1c = {7.0: False, 7.1: True, (53, "mmol/mol"): False, (54, "mmol/mol"): True}
    fasting = {136: False, 137: True, (7.5, "mmol/L"): False, (7.6, "mmol/L"): True}
    random = {217: False, (12.1, "mmol/L"): True}
    names = ("symptoms", "crisis", "random", "a1c", "fasting", "a1c_2", "fasting_2")

    def by_hand(symptoms, crisis, level, first_a1c, first_fasting, next_a1c, next_fasting):
        if random[level] and (symptoms or crisis):
            return "yes", "visit"
        if a1c[first_a1c] == fasting[first_fasting]:
            return "yes" if a1c[first_a1c] else "no", "both"
        if a1c[first_a1c]:
            return "yes" if a1c[next_a1c] else "refer", "a1c"
        return "yes" if fasting[next_fasting] else "refer", "fasting"

    cases = list(product((0, 1), (0, 1), random, a1c, fasting, a1c, fasting))
    patients = [dict(zip(names, case, strict=True)) for case in cases]
    assert answers(diabetes, text, patients) == [by_hand(*case) for case in cases]


@pytest.mark.parametrize("sex", ["female", "male"])
def test_ckd_epi_2021(sex):
    """Inker and colleagues, N Engl J Med 2021;385:1737."""
    kidney = catalogue(
        {"Bloods": ["age", "sex", "creatinine"]},
        findings={
            "sex": {"choices": {"female": "F", "male": "M"}},
            "creatinine": {"unit": "mg/dL", "conversions": {"umol/L": 1 / 88.4}},
        },
        derived={
            "ratio": 'creatinine / (0.7 if sex == "female" else 0.9)',
            "egfr": {
                "formula": '142 * min(ratio, 1) ** (-0.241 if sex == "female" else -0.302)'
                ' * max(ratio, 1) ** -1.2 * 0.9938 ** age * (1.012 if sex == "female" else 1)',
                "decimals": 0,
            },
        },
    )
    text = """
steps:
  rate:
    order: [Bloods]
    then: [{when: [{finding: egfr, op: "<", value: 60}], answer: yes}, {answer: no}]
"""
    knee, slope, factor = map(
        Decimal, ("0.7", "-0.241", "1.012") if sex == "female" else ("0.9", "-0.302", "1")
    )
    patients, rates = [], []
    for age, micromoles in product((18, 55, 90), [*range(58, 126, 1), 30, 400]):
        ratio = Decimal(micromoles) / Decimal("88.4") / knee
        rate = 142 * ratio ** (slope if ratio <= 1 else Decimal("-1.2")) * Decimal("0.9938") ** age
        rates.append(int((rate * factor).quantize(1, ROUND_HALF_UP)))
        patients.append({"age": age, "sex": sex, "creatinine": (micromoles, "umol/L")})
    assert {59, 60} <= set(rates)
    assert [derived_readings(kidney, readings(kidney, p))["egfr"].low for p in patients] == rates
    given = [answer for answer, _ in answers(kidney, text, patients)]
    assert given == ["yes" if rate < 60 else "no" for rate in rates]
