"""Which tests are asked at the bedside, and so get no order."""

import pytest

from workup.catalogue import parse_catalogue
from workup_service.formats.orders import is_bedside

CODES = [{"system": "http://loinc.org", "code": "2345-7"}]


@pytest.mark.parametrize(
    ("test", "bedside"),
    [
        ({"cost": 0}, True),
        ({"cost": 0, "delayed": True}, False),
        ({"cost": 0, "codes": CODES}, False),
        ({"cost": 0, "group": "blood"}, False),
        ({"cost": 0.5}, False),
        ({"cost": 9, "turnaround": 0}, True),
        ({"cost": 1, "visit": "consultation", "codes": CODES}, True),
        ({"cost": 9, "visit": "consultation"}, False),
        ({"cost": 1, "visit": "radiology"}, False),
    ],
)
def test_a_test_keeps_its_order_unless_the_catalogue_shows_it_to_be_a_question(test, bedside):
    tests = [
        {"name": "Age", "columns": ["age"], "cost": 1, "visit": "consultation"},
        {"name": "It", "columns": ["it"]} | test,
        {"name": "Scan", "columns": ["scan"], "cost": 200, "turnaround": 60},
    ]
    findings = {"age": {"from_patient": "birth_date", "unit": "years"}}
    catalogue = parse_catalogue({"label": "dx", "tests": tests, "findings": findings})
    assert is_bedside("It", catalogue) == bedside
