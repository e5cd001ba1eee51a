"""Which tests are asked at the bedside, and so get no order."""

import pytest

from workup.catalogue import parse_catalogue
from workup_service.formats.orders import is_bedside


@pytest.mark.parametrize(
    ("test", "scan", "bedside"),
    [
        ({"cost": 0}, {}, True),
        ({"cost": 0, "delayed": True}, {}, False),
        ({"cost": 9}, {"delayed": True}, False),
        ({"cost": 9}, {"turnaround": 60}, True),
        ({"cost": 900}, {"turnaround": 60}, False),
        ({"cost": 9, "visit": "consultation"}, {}, True),
        ({"cost": 9, "visit": "radiology"}, {}, False),
    ],
)
def test_a_priced_test_keeps_its_order_unless_the_catalogue_says_more(test, scan, bedside):
    tests = [
        {"name": "Age", "columns": ["age"], "cost": 1, "visit": "consultation"},
        {"name": "It", "columns": ["it"]} | test,
        {"name": "Scan", "columns": ["scan"], "cost": 200} | scan,
    ]
    findings = {"age": {"from_patient": "birth_date", "unit": "years"}}
    catalogue = parse_catalogue({"label": "dx", "tests": tests, "findings": findings})
    assert is_bedside("It", catalogue) == bedside
