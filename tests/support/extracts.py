"""A small extract, as a table and as FHIR, for the tests of `workup cohort`."""

import json

LOINC = "http://loinc.org"
CATALOGUE = {
    "label": "dx",
    "ignore": ["visit", "arrived", "decided"],
    "tests": [{"name": name, "columns": [name], "cost": 1} for name in ("glucose", "culture")],
    "findings": {
        "glucose": {
            "unit": "mg/dL",
            "conversions": {"mmol/L": 18},
            "max": 2000,
            "codes": [{"system": LOINC, "code": "2345-7"}],
            "not_within": [{"system": LOINC, "code": "72171-2"}],
        },
        "culture": {"choices": {"negative": 0, "positive": 1}},
    },
}
VISITS = [
    ["visit", "arrived", "decided", "dx"],
    ["1", "2026-03-01 08:00", "2026-03-01 10:00", "ill"],
    ["2", "2026-03-02 08:00", "", "well"],
]
HEADER = ["visit", "code", "value", "unit", "time"]
RESULTS = [
    ["1", "2345-7", "<60", "mg/dL", "2026-03-01 11:00"],
    ["1", "2345-7", "5.5", "mmol/L", "2026-03-01 09:00"],
    ["1", "2345-7", "400", "mg/dL", "2026-03-01 12:00"],
    ["1", "2345-7", "120", "mg/dL", "2026-03-01 14:00"],
    ["1", "2345-7", "900", "mg/dL", "2026-03-01 14:01"],
    ["1", "2345-7", "10", "mg/dL", "2026-03-01 07:59"],
    ["1", "2345-7", "clotted", "", "2026-03-01 08:30"],
    ["2", "2345-7", "7", "g/L", "2026-03-02 08:30"],
    ["2", "Culture", "POSITIVE", "", "2026-03-02 09:00"],
    ["2", "718-7", "13.1", "g/dL", "2026-03-02 09:00"],
    ["3", "2345-7", "80", "mg/dL", "2026-03-02 09:00"],
]
WINDOW = "--id visit --start arrived --within-hours 6"
COLUMNS = "--code code --value value --unit unit --time time"


def cells(result, name="glucose"):
    assert result.code == 0, result.err
    return [row[name] for row in result.rows]


def at(time, value="90", *more):
    return ["1", "2345-7", value, "mg/dL", time, *more]


def observation(name, hour, value, status="final", **more):
    return {
        "resourceType": "Observation",
        "id": name,
        "status": status,
        "subject": {"reference": "Patient/1"},
        "encounter": {"reference": "Encounter/e1"},
        "code": {"coding": [{"system": LOINC, "code": "2345-7"}]},
        "effectiveDateTime": f"2026-03-01T{hour:02}:00:00Z",
        "valueQuantity": {"value": value, "unit": "mmol/L"},
    } | more


def ndjson(*resources):
    return "".join(json.dumps(resource) + "\n" for resource in resources).encode()


# With this visit beside the one under test, the cohort is never empty.
OTHER_VISIT = ["2", "culture", "negative", "", "2026-03-02 09:00"]
