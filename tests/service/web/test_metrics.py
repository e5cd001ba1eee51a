"""One worker's metrics. test_workers.py has the sum over several."""

import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.service import running, start

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "operations.md"
FOR_ANOTHER_PATIENT = (
    "MSH|^~\\&|LAB|GENERAL|WORKUP|CLINIC|20260101080000+0000||ORU^R01|1|P|2.5.1\r"
    "PID|1||8^^^GENERAL\r"
)


@pytest.fixture
def http(described_models, tmp_path):
    with running(described_models, f"sqlite:///{tmp_path / 'workup.db'}") as client:
        yield client


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_a_rejected_hl7_message_is_a_refusal_and_a_repeated_request_is_not(http):
    patient = {"identifiers": [{"system": "GENERAL", "value": "7"}]}
    for _ in range(2):
        session = start(http, {"Idempotency-Key": "once"}, **patient)
    ack = http.post(f"/sessions/{session['id']}/hl7", content=FOR_ANOTHER_PATIENT)
    assert ack.status_code == 200
    refusals = [(s.labels, s.value) for s in samples(http) if s.name == "workup_refusals_total"]
    assert refusals == [({"code": "other_patient"}, 1)]


def test_the_manual_names_only_metrics_that_exist_and_every_one(http):
    http.get("/absent")
    served = {s.name for s in samples(http) if not s.name.endswith(("_created", "_sum", "_count"))}
    section = MANUAL.read_text(encoding="utf-8").partition("## Metrics")[2]
    named = set(re.findall(r"workup_\w+", section))
    assert named == served | {"workup_http_request_duration_seconds"}
