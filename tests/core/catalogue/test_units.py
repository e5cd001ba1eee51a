import pytest

from workup import CatalogueError, FindingError
from workup.catalogue import Reading, parse_catalogue, read_quantity, unit_key


def catalogue_with(**finding):
    tests = [{"name": "t", "columns": ["x"], "cost": 1}]
    return parse_catalogue({"label": "y", "tests": tests, "findings": {"x": finding}})


@pytest.mark.parametrize(
    ("name", "value", "unit", "comparator", "expected"),
    [
        ("chol", 6.2, "mmol/L", None, Reading(239.754)),
        ("chol", 2.33, "g/l", None, Reading(233)),
        ("chol", 233, "MG/DL", None, Reading(233)),
        ("chol", 10, "mmol/l", ">", Reading(386.7, ">")),
        ("trestbps", 140, "mm[Hg]", None, Reading(140)),
        ("trestbps", 20, "kPa", None, Reading(150.012)),
        ("thalach", 150, "{beats}/min", None, Reading(150)),
        ("ca", 2, "{#}", None, Reading(2)),
        ("fbs", 6.66, "mmol/L", None, Reading("no")),
        ("fbs", 6.67, "mmol/L", None, Reading("yes")),
        ("fbs", 120, "mg/dL", None, Reading("no")),
        ("fbs", 1.2, "g/L", None, Reading("no")),
        ("fbs", 400, "mg/dL", ">", Reading("yes")),
        ("fbs", 120, "mg/dL", ">", Reading("yes")),
        ("fbs", 120, "mg/dL", "<=", Reading("no")),
        ("fbs", 1, None, None, Reading("yes")),
        ("chol", None, "mmol/L", None, None),
    ],
)
def test_reads(heart_catalogue, name, value, unit, comparator, expected):
    assert read_quantity(heart_catalogue, name, value, unit, comparator) == expected


@pytest.mark.parametrize(
    ("name", "value", "unit", "comparator", "code"),
    [
        ("chol", 233, "mg/L", None, "unknown_unit"),
        ("chol", 233, "", None, "unknown_unit"),
        ("chol", 2.33, "G/L", None, "unknown_unit"),
        ("chol", 233, "mmol/L", None, "impossible_value"),
        ("chol", 6.2, "mg/dL", None, "impossible_value"),
        ("chol", "6.2", "mmol/L", None, "wrong_type"),
        ("chol", 10**400, "mmol/L", None, "not_finite"),
        ("cp", 4, "mg/dL", None, "unknown_unit"),
        ("fbs", 7.1, "mg/dL", None, "impossible_value"),
        ("fbs", 130, None, None, "unknown_category"),
        ("fbs", 120, "mg/dL", ">=", "unsettled_bound"),
        ("fbs", 100, "mg/dL", ">", "unsettled_bound"),
        ("fbs", 200, "mg/dL", "<", "unsettled_bound"),
    ],
)
def test_refuses(heart_catalogue, name, value, unit, comparator, code):
    with pytest.raises(FindingError) as refusal:
        read_quantity(heart_catalogue, name, value, unit, comparator)
    assert refusal.value.code == code


def test_a_conversion_may_have_an_offset():
    fever = catalogue_with(unit="°C", conversions={"[degF]": {"factor": 5 / 9, "offset": -160 / 9}})
    assert read_quantity(fever, "x", 104, "°F") == Reading(40)


def test_spellings_of_micro_agree_and_prefixes_keep_their_case():
    assert unit_key("µg/dl") == unit_key("μg/dL") == unit_key("mcg/dL") == "ug/dL"
    assert unit_key("mU/L") != unit_key("MU/L")


@pytest.mark.parametrize(
    ("unit", "value"),
    [
        ("ng{FEU}/mL", 300),
        ("ng/ml FEU", 300),
        ("ng FEU/mL", 300),
        ("ng/mL{feu}", 300),
        ("ng{DDU}/mL", 600),
        ("ng/mL (DDU)", 600),
    ],
)
def test_d_dimer_units_are_told_apart_by_their_annotation(unit, value):
    dimer = catalogue_with(unit="ng{FEU}/mL", conversions={"ng{DDU}/mL": 2})
    assert read_quantity(dimer, "x", 300, unit) == Reading(value)


@pytest.mark.parametrize(
    ("own", "sent"),
    [
        ("ng{FEU}/mL", "ng{DDU}/mL"),
        ("ng{FEU}/mL", "ng/mL"),
        ("ng/mL", "ng{DDU}/mL"),
        ("{copies}/mL", "{Log_copies}/mL"),
        ("mg{P}/dL", "mg{PO4}/dL"),
        ("{copies}", "{Log_copies}"),
    ],
)
def test_an_annotation_that_may_change_the_meaning_is_part_of_the_unit(own, sent):
    with pytest.raises(FindingError, match="unknown unit"):
        read_quantity(catalogue_with(unit=own), "x", 300, sent)


def test_a_limit_is_also_given_in_the_unit_that_was_sent():
    fever = catalogue_with(
        unit="Cel", max=45, conversions={"°F": {"factor": 5 / 9, "offset": -160 / 9}}
    )
    with pytest.raises(FindingError, match=r"above 45 Cel \(113 °F\)"):
        read_quantity(fever, "x", 120, "degF")


THRESHOLD = {"op": ">", "value": 1, "unit": "mm", "then": "high", "otherwise": "low"}
CHOICES, CODE = {"low": 0, "high": 1}, {"system": "L", "code": "H"}


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        ({"conversions": {"mm": 2}}, "need a unit"),
        ({"unit": "mmHg", "conversions": {"mm[Hg]": 2}}, "appears 2 times"),
        ({"unit": "mm", "conversions": {"cm": 0}}, "greater than 0"),
        ({"threshold": THRESHOLD}, "need choices"),
        ({"choices": CHOICES, "threshold": THRESHOLD | {"then": "hihg"}}, "Did you mean 'high'"),
        ({"choices": CHOICES, "threshold": THRESHOLD | {"then": "low"}}, "both sides"),
        ({"choices": CHOICES, "answers": {"low": [CODE], "high": [CODE]}}, "appears 2 times"),
        ({"from_patient": "birth_date", "unit": "kg"}, "years, months"),
    ],
)
def test_a_catalogue_that_would_misread_is_refused(finding, words):
    with pytest.raises(CatalogueError, match=words):
        catalogue_with(**finding)


def test_the_plain_api_converts_keeps_the_original_and_refuses_an_unknown_unit(chart):
    sent = {"chol": {"value": 6.2, "unit": "mmol/L"}, "fbs": {"value": 6.67, "unit": "mmol/L"}}
    state = chart.observe(observations=sent)
    assert state["observations"] == {"chol": 239.754, "fbs": "yes"}
    assert state["originals"]["chol"] == {"value": 6.2, "unit": "mmol/L", "comparator": None}
    wrong = {"observations": {"chol": {"value": 200, "unit": "stone"}}}
    reply = chart.client.post(f"{chart.url}/observe", json=wrong)
    assert (reply.status_code, reply.json()["code"]) == (422, "unknown_unit")
    assert chart.state == state
