"""A result from another kind of specimen is not the finding's."""

import pytest

from tests.support.hospital import bundle, concept, obx
from workup.catalogue import parse_catalogue
from workup.messages import is_unexpected_specimen


@pytest.mark.parametrize(
    ("title", "specimen", "is_unexpected"),
    [
        ("Urea", "UR", True),
        ("Urea", "Serum specimen", False),
        ("Urinary urea", "UR", False),
        ("Urinary urea", "SER", True),
        ("CSF glucose", "Cerebrospinal fluid sample", False),
        ("Urea", "Probe 7", False),
    ],
)
def test_a_finding_is_of_blood_unless_it_is_named_otherwise(title, specimen, is_unexpected):
    tests = [{"name": "x", "columns": ["x"], "cost": 1}]
    catalogue = parse_catalogue(
        {"label": "dx", "tests": tests, "findings": {"x": {"title": title}}}
    )
    assert is_unexpected_specimen(catalogue, "x", specimen) == is_unexpected


@pytest.mark.parametrize("place", ["SPM", "OBR", "bundle", "contained", "display"])
def test_a_stated_specimen_is_read(chart, place):
    for code, name, found in (("URC", "Urine", {}), ("SER", "Serum", {"oldpeak": 2})):
        specimen = {"resourceType": "Specimen", "id": "s", "type": concept(code, "urn:types")}
        result = chart.observation(concept("oldpeak", "urn:workup:heart"), 2, "mm")
        local = obx("oldpeak^ST^urn:workup:heart", 2, "mm")
        if place == "SPM":
            chart.hl7(chart.oru(local, f"SPM|1|||{code}^^HL70487"))
        elif place == "OBR":
            chart.hl7(chart.oru(local, at=f"{'|' * 8}17&{name}&L"))
        elif place == "bundle":
            chart.fhir(bundle(result | {"specimen": {"reference": "Specimen/s"}}, specimen))
        elif place == "contained":
            chart.fhir(result | {"specimen": {"reference": "#s"}, "contained": [specimen]})
        else:
            chart.fhir(result | {"specimen": {"display": name}})
        assert chart.found == found
