"""A FHIR result is read as the service reads it."""

import gzip
import json

import pytest

from tests.support.extracts import CATALOGUE, LOINC, VISITS, cells, ndjson, observation

TOLERANCE_TEST = {
    "resourceType": "DiagnosticReport",
    "status": "final",
    "code": {"coding": [{"system": LOINC, "code": "72171-2"}]},
    "result": [{"reference": "Observation/a"}],
}
REPORT = TOLERANCE_TEST | {"code": {"text": "Chemistry"}}
LATER = {"meta": {"lastUpdated": "2026-03-05T00:00:00Z"}}
BOUND = {"valueQuantity": {"value": 2, "unit": "mmol/L", "comparator": "<"}}


@pytest.mark.parametrize(
    "resources, flags, taken",
    [
        ([observation("a", 9, 5)], "", "90"),
        ([observation("a", 9, 5, **BOUND)], "", "<36"),
        ([observation("a", 9, 5, "preliminary")], "", "180"),
        ([observation("a", 9, 6, "corrected", **LATER), observation("a", 9, 5)], "", "108"),
        ([observation("a", 9, 5), observation("a", 9, 5, "entered-in-error")], "", "180"),
        ([observation("a", 9, 5, issued="2026-03-01T11:00:00Z")], "--until decided", "180"),
        ([observation("a", 9, 5, issued="2026-03-01T14:00:00Z")], "", "90"),
        ([observation("a", 9, 5, issued="2026-03-01T14:01:00Z")], "", "180"),
        ([observation("a", 9, 5), TOLERANCE_TEST], "", "180"),
        ([observation("a", 9, 5), REPORT], "", "90"),
        ([observation("a", 9, 5), REPORT | {"status": "entered-in-error"}], "", "180"),
        ([observation("a", 9, 5), REPORT | {"status": "cancelled"}], "", "180"),
        (
            [observation("a", 9, 5, code={"coding": [{"system": "urn:x", "code": "glucose"}]})],
            "",
            "180",
        ),
        ([observation("a", 9, 5, subject={"reference": "Group/1"})], "", "180"),
    ],
)
def test_fhir_is_read_as_the_service_reads_it(run, resources, flags, taken):
    result = run(
        gzip.compress(ndjson(*resources, observation("z", 10, 10))),
        f"--json --timezone UTC {flags}",
    )
    assert cells(result) == [taken, ""]
    assert sum(json.loads(result.out)["rows"].values()) == len(resources) + 1


def test_results_issued_after_the_window_are_counted(run):
    result = run(
        ndjson(observation("a", 9, 5, issued="2026-03-02T00:00:00Z"), observation("b", 9, 5)),
        "--json --timezone UTC",
    )
    assert "1 results were taken in a visit's window and issued after it" in result.err
    assert json.loads(result.out)["rows"]["outside the window"] == 1


def test_visits_may_be_encounters_and_a_patient_gives_the_age(run):
    catalogue = CATALOGUE | {
        "tests": [*CATALOGUE["tests"], {"name": "age", "columns": ["age"], "cost": 0}],
        "findings": CATALOGUE["findings"] | {"age": {"unit": "a", "from_patient": "birth_date"}},
    }
    patient = {"resourceType": "Patient", "id": "1", "birthDate": "1976-03-02"}
    visits = [VISITS[0], ["e1", *VISITS[1][1:]]]
    result = run(
        ndjson(observation("a", 9, 5), patient),
        "--timezone UTC",
        visits=visits,
        catalogue=catalogue,
    )
    assert (cells(result), cells(result, "age")) == (["90"], ["49"])


def test_a_cut_line_of_ndjson_is_named(run):
    assert "line 2: it is no FHIR" in run(ndjson(*[observation("a", 9, 5)] * 2)[:-9]).err


def test_ids_that_could_be_patients_or_encounters_are_refused(run):
    results = ndjson(observation("a", 9, 5, encounter={"reference": "Encounter/2"}))
    assert "both FHIR patients and encounters" in run(results, "--timezone UTC").err


def test_urine_and_blood_under_one_code_do_not_mix(run):
    results = [
        observation(id, hour, value, specimen={"reference": f"Specimen/{id}"})
        for id, hour, value in (("u", 9, 50), ("b", 10, 5))
    ]
    specimens = [
        {"resourceType": "Specimen", "id": id, "type": {"coding": [{"code": code}]}}
        for id, code in (("u", "122575003"), ("b", "119364003"))
    ]
    export = ndjson(*results, *specimens, observation("unstated", 8, 4))
    assert "several specimens: 'blood', 'urine'" in run(export, "--timezone UTC").err
    assert cells(run(export, "--timezone UTC --keep-specimen blood --take highest"))[0] == "90"
    assert cells(run(export, "--timezone UTC --keep-specimen glucose=urine"))[0] == "900"
    assert "Give the export's Specimen file" in run(ndjson(*results), "--timezone UTC").err
