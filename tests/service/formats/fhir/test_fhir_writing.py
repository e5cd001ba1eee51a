import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle

from tests.support.cohorts import fit_model, plain_cohort
from tests.support.hospital import AFTER_AGE, CHOLESTEROL, MRN, Chart, bundle, reasons
from tests.support.service import running
from workup import save_model

ADULT = {"age": 60}


def advice(chart):
    reply = chart.client.get(f"{chart.url}/fhir")
    assert reply.headers["content-type"] == "application/fhir+json"
    Bundle.model_validate(reply.json())
    [entry] = reply.json()["entry"]
    return entry["resource"]


def test_the_next_test_is_a_proposed_order_with_a_steady_id(hospital):
    chart = Chart(hospital).open(observations=ADULT)
    order = advice(chart)
    assert [order[name] for name in ("resourceType", "status", "intent")] == [
        "ServiceRequest",
        "draft",
        "proposal",
    ]
    assert order["code"]["coding"][0]["code"] == CHOLESTEROL
    assert order["subject"] == {"reference": f"Patient/{chart.ref}"}
    assert advice(chart) == order


def test_the_diagnosis_is_a_risk_assessment_that_keeps_a_bound_a_bound(hospital):
    chart = Chart(hospital).open(observations=ADULT | {"chol": {"value": 400, "comparator": ">"}})
    assessment = advice(chart)
    assert (assessment["resourceType"], assessment["status"]) == ("RiskAssessment", "final")
    first = assessment["prediction"][0]
    assert first["outcome"] == {"text": "Coronary artery disease"}
    assert first["probabilityDecimal"] == pytest.approx(chart.state["probabilities"]["1"], abs=1e-6)
    assert {"display": "Total cholesterol: > 400 mg/dL"} in assessment["basis"]
    hospital.post(f"{chart.url}/cancel", json={"reason": "Wrong patient."})
    assert advice(chart)["resourceType"] == "OperationOutcome"


def test_an_inconclusive_answer_says_so(hospital):
    assessment = advice(Chart(hospital).open(observations=ADULT, unavailable=AFTER_AGE))
    assert assessment["status"] == "preliminary"
    assert assessment["note"][0]["text"].startswith("Inconclusive")


def test_no_order_for_a_pending_test_or_an_ineligible_patient(chart):
    chart.observe(observations=ADULT, pending=["chol"])
    assert advice(chart)["issue"][0]["details"]["text"].startswith("Awaiting")
    chart.observe(observations={"age": 9})
    assert "not eligible" in advice(chart)["issue"][0]["details"]["text"]


def test_a_subject_with_no_fhir_id(hospital):
    chart = Chart(hospital).open(patient_ref="../Patient/1")
    assert advice(chart)["subject"]["identifier"] == {"system": MRN, "value": chart.number}
    assert "display" in advice(chart.open(patient_ref=None, identifiers=[]))["subject"]


def test_a_withdrawn_model_gives_no_order_and_no_card(heart_model, tmp_path):
    save_model(heart_model, tmp_path / "models" / "heart")
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db") as client:
        chart = Chart(client).open()
        client.post(
            "/models/heart/withdraw", json={"version": heart_model.version, "reason": "Harm."}
        )
        assert advice(chart)["resourceType"] == "OperationOutcome"
        assert chart.cards("order-sign", [chart.order()]) == []
        assert client.get("/cds-services").json() == {"services": []}


def test_a_catalogue_with_no_codes_works_through_local_ones(tmp_path):
    rows = np.arange(60)
    cohort = plain_cohort((rows % 2 + rows / 200)[:, None], rows % 2)
    save_model(fit_model(cohort, [100]), tmp_path / "models" / "bare")
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db") as client:
        chart = Chart(client, "bare").open()
        [code] = advice(chart)["code"]["coding"]
        assert code == {"system": "urn:workup:bare", "code": "t0"}
        result = chart.observation({"coding": [code]}, None, valueInteger=1)
        receipt = chart.fhir(bundle(chart.patient(gender="male"), result))
        assert (receipt["observations"], reasons(receipt)) == ({"t0": 1}, ["unknown_code"])
