"""A value between two printed bands counts as either, and bands that overlap are refused."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cohorts import CLINIC
from tests.support.protocols import following, read
from workup import load_model, save_model
from workup.advice import Case, advise
from workup.catalogue import Reading, parse_catalogue
from workup.errors import ProtocolError
from workup.predictors import ProtocolPolicy
from workup.protocol import CompiledProtocol, Protocol

pytestmark = pytest.mark.filterwarnings("ignore:.*can lie between the bands")
CATALOGUE = parse_catalogue(CLINIC | {"derived": {"months": "age * 12"}})
PRINTED = {"<= 35": 3, ">= 35.1, <= 36": 1, ">= 38.1, <= 39": 1, ">= 39.1": 2}


def scoring(bands, finding="age", also=""):
    lines = ["scores:", "  s:"]
    for band, points in bands.items():
        limits = map(str.split, band.split(", "))
        when = ", ".join(f'{{finding: {finding}, op: "{op}", value: {x}}}' for op, x in limits)
        lines.append(f"    - {{when: [{when}{also}], points: {points}}}")
    branches = '[{when: [{score: s, op: ">=", value: 2}], answer: ill}, {answer: well}]'
    return "\n".join([*lines, f"steps: {{one: {{order: [pain], then: {branches}}}}}"])


def points(text, age, bound=0):
    values = np.zeros((1, len(CATALOGUE.columns)))
    bounds = np.zeros(values.shape, int)
    values[0, 0], bounds[0, 0] = age, bound
    low, high = CompiledProtocol(read(text, CATALOGUE), CATALOGUE).score("s", values, bounds)
    return low.item(), high.item()


@pytest.mark.parametrize(
    "bands, value, expected",
    [
        (PRINTED, 35, (3, 3)),
        (PRINTED, 35.04, (1, 3)),
        (PRINTED, 35.1, (1, 1)),
        (PRINTED, 37, (0, 0)),
        (PRINTED, 39.05, (1, 2)),
        ({">= 45, <= 64": 1, ">= 65": 2}, 64.5, (1, 2)),
        ({"<= 90": 3, ">= 91, <= 100": 2}, 90.5, (2, 3)),
        ({"< 45": 1, "> 45": 2}, 45, (1, 2)),
        ({"<= 30": 2, ">= 35, <= 40": 0, "> 40": 1}, 32, (0, 2)),
        ({"< 3": 1, "> 4": 1}, 3.5, (0, 0)),
        ({">= 50": 1, ">= 51": 1}, 50.5, (1, 1)),
    ],
)
def test_a_value_between_two_bands_counts_as_either(bands, value, expected):
    assert points(scoring(bands), value) == expected


def test_a_gap_adds_no_zero_to_what_a_bound_allows():
    assert points(scoring(PRINTED), 38.5, bound=2) == (1, 2)


def test_bands_of_a_derived_finding_and_bands_for_some_patients_have_gaps_too():
    assert points(scoring({"<= 23": 2, ">= 24": 1}, "months"), 1.95) == (1, 2)
    level = CATALOGUE.finding("pain").level_names[0]
    assert points(scoring(PRINTED, also=f', {{finding: pain, op: "==", value: {level}}}'), 35.04)[1]


def test_a_gap_that_could_change_the_answer_refers_and_says_why():
    model = following(scoring(PRINTED))
    answer = advise(model, Case({"age": Reading(35.04), "pain": Reading("dull")}))
    assert answer.diagnosis.disposition == "refer"
    assert "Age lies between two bands of the score" in answer.explanation.summary


@pytest.mark.parametrize("decimals, warnings", [(None, 1), (2, 1), (1, 0), (0, 0)])
def test_a_gap_is_pointed_out_unless_rounding_closes_it(decimals, warnings):
    findings, said = CLINIC["findings"] | {"age": {"decimals": decimals}}, []
    read(scoring(PRINTED), parse_catalogue(CLINIC | {"findings": findings}), said.append)
    assert len(said) == warnings
    assert all("line 4: 'age' can lie between the bands that end at 35 and" in s for s in said)


@pytest.mark.parametrize(
    "bands, shared",
    [
        ({">= 45, <= 65": 1, ">= 65": 2}, "of 65"),
        ({">= 65": 2, "<= 65": 1}, "of 65"),
        ({"== 65": 1, ">= 65": 2}, "of 65"),
        ({">= 45, < 65": 1, ">= 60, < 75": 2}, "from 60 to 65"),
    ],
)
def test_bands_that_overlap_are_refused(bands, shared):
    with pytest.raises(
        ProtocolError, match=f"line 4: .*{shared} for 'age' would get the points of both"
    ):
        read(scoring(bands))


def test_a_stored_model_with_such_bands_still_opens(tmp_path):
    model = following(scoring({">= 45, < 65": 1, ">= 65": 2}))
    document = model.point().policy.document.replace('"op":"<"', '"op":"<="')
    policy = ProtocolPolicy.of(Protocol.model_validate_json(document))
    save_model(replace(model, points=(replace(model.point(), policy=policy),)), tmp_path / "old")
    answer = advise(
        load_model(tmp_path / "old"), Case({"age": Reading(70), "pain": Reading("dull")})
    )
    assert answer.diagnosis.label == "ill"


def test_an_unquoted_greater_than_sign_is_explained():
    text = "steps:\n  one:\n    then:\n      - when:\n          - finding: age\n"
    text += "            op: >\n            value: 14\n        answer: ill\n      - answer: well\n"
    with pytest.raises(ProtocolError, match=r'line 6: .*put the sign in quotes, as in op: ">"'):
        read(text)
