"""Published example messages, which lie beside the checkout and are not distributed."""

import json

import pytest

from tests.support.hospital import Chart, verdict


def sample(shared, name):
    return json.loads((shared / "samples" / f"{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bloodpressure", {"trestbps": 107}),
        ("bloodpressure-dar", {"trestbps": 107}),
        *((name, {}) for name in ("f001-glucose", "unsat", "f205-egfr", "heart-rate", "bmi")),
    ],
)
def test_fhir_observations(hospital, shared, name, expected):
    resource = sample(shared, f"fhir/observation-example-{name}")
    chart = Chart(hospital).open(patient_ref=resource["subject"]["reference"].split("/")[1])
    receipt = chart.fhir(resource)
    assert receipt["observations"] == expected
    assert {note["reason"] for note in receipt["skipped"]} == {"unknown_code"}


def test_a_search_page_with_nothing_for_the_model(chart, shared):
    assert chart.fhir(sample(shared, "fhir/bundle-example"))["used"] == []


def test_a_synthea_record(hospital, shared):
    record = sample(shared, "synthea/adult-female-trimmed")
    chart = Chart(hospital).open(patient_ref=record["entry"][0]["resource"]["id"])
    found = chart.fhir(record)["observations"]
    assert found.pop("age") >= 66
    expected = {
        "sex": "female",
        "chol": pytest.approx(183.37, abs=0.01),
        "trestbps": pytest.approx(135, abs=0.5),
    }
    assert found == expected


def test_an_old_glucose_message_needs_only_an_assigning_authority(hospital, shared):
    message = (shared / "samples/hl7v2/ORU-R01-RMGEAD.hl7").read_bytes()
    chart = Chart(hospital).open(identifiers=[{"system": "GHH", "value": "555-44-4444"}])
    assert verdict(chart.hl7(message)) == "AE"
    assert verdict(chart.hl7(message.replace(b"555-44-4444", b"555-44-4444^^^GHH"))) == "AA"
    assert (chart.found["sex"], chart.found["fbs"]) == ("female", "yes")


@pytest.mark.parametrize(
    ("name", "system", "value", "expected"),
    [
        ("LAB-ORU-1", "1", "10006579", "AA"),
        ("LAB-ORU-2", "1", "10006579", "AA"),
        ("LRI_2.0-NG_CBC_Typ_Message", "NIST MPI", "PATID1234", "CA"),
    ],
)
def test_blood_counts_give_only_age_and_sex(hospital, shared, name, system, value, expected):
    message = (shared / f"samples/hl7v2/{name}.hl7").read_bytes()
    chart = Chart(hospital).open(identifiers=[{"system": system, "value": value}])
    assert (verdict(chart.hl7(message)), chart.found) == (expected, {})
    assert verdict(chart.hl7(message.replace(b"|T|2.5", b"|P|2.5"))) == expected
    assert (set(chart.found), chart.state["pending"]) == ({"age", "sex"}, [])


def test_cds_requests_for_other_orders_and_other_cards(hospital, shared):
    for hook in ("order-select", "order-sign"):
        assert Chart(hospital).cards(hook, **sample(shared, f"cds-hooks/context-{hook}")) == []
    reply = hospital.post("/cds-services/heart/feedback", json=sample(shared, "cds-hooks/feedback"))
    assert reply.json() == {"recorded": 0, "unknown": 2}
