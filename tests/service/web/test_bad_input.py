from dataclasses import replace

import pytest

from tests.support.cohorts import CLINIC, clinic_model
from tests.support.service import refusal, running, start
from workup import save_model
from workup.catalogue import parse_catalogue

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("body", "status", "code", "words"),
    [
        ('{"observations": {"pain": 1, "enzym": 80}}', 422, "unknown_finding", "'enzyme'?"),
        ('{"observations": {"scan": 1}}', 422, "unknown_finding", "size, density"),
        ('{"observations": {"enzyme": "7777"}}', 422, "wrong_type", "must be a number"),
        ('{"observations": {"enzyme": true}}', 422, "wrong_type", "must be a number"),
        ('{"observations": {"enzyme": [7777]}}', 422, "wrong_type", "must be a number"),
        ('{"observations": {"enzyme": NaN}}', 422, "not_finite", "finite"),
        ('{"observations": {"enzyme": -Infinity}}', 422, "not_finite", "finite"),
        ('{"observations": {"enzyme": 1e999}}', 422, "not_finite", "finite"),
        ('{"observations": {"marker": 1' + "0" * 400 + "}}", 422, "not_finite", "finite"),
        ('{"observations": {"marker": 1' + "0" * 5000 + "}}", 400, "invalid_json", "digits"),
        ('{"observations": {"enzyme": 7777}}', 422, "impossible_value", "above 5000 U/L"),
        ('{"observations": {"pain": "7777"}}', 422, "unknown_category", "dull"),
        ('{"observations": {"pain": NaN}}', 422, "unknown_category", "dull"),
        ('{"observations": {"age": {"value": 5, "unit": "kg"}}}', 422, "unknown_unit", "Use: a"),
        ('{"observations": {"age": {"value": {}}}}', 422, "wrong_type", "number"),
        ('{"observations": {"age": {"unit": "a"}}}', 422, "invalid_request", "value"),
        ('{"observations": {"age": {"value": 5, "units": "a"}}}', 422, "invalid_request", "unit,"),
        ('{"observations": {"age": 5, "age": 6}}', 422, "contradiction", "twice"),
        ('{"observations": [7777]}', 422, "invalid_request", "observations"),
        ('{"observation": {}}', 422, "invalid_request", "'observations'?"),
        ('{"unavailable": ["scna"]}', 422, "unknown_test", "'scan'?"),
        ('{"unavailable": "scan"}', 422, "invalid_request", "list"),
        ('{"unavailable": ["blood"], "pending": ["marker"]}', 422, "contradiction", "marker"),
        ('{"retract": ["\\u0000"]}', 422, "unknown_finding", "not a finding"),
        ('{"retract": ["\\ud800"]}', 400, "invalid_json", "UTF-8"),
        (b'{"retract": ["\xff"]}', 400, "invalid_json", "UTF-8"),
        ('{"observations": 7777', 400, "invalid_json", "line 1"),
        ("", 422, "invalid_request", "body"),
        ("[]", 422, "invalid_request", "body"),
        ("[" * 60 + "]" * 60, 422, "too_deep", "48"),
        ("[" * 100_000, 422, "too_deep", "48"),
        (" " * 3_000_000, 413, "body_too_large", "bytes"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_report_is_explained_and_changes_nothing(api, body, status, code, words):
    session = start(api)
    response = api.post(f"/sessions/{session['id']}/observe", content=body, headers=JSON)
    assert refusal(response) == (status, code)
    assert words in response.json()["detail"]
    assert "7777" not in response.json()["detail"]
    assert api.get(f"/sessions/{session['id']}").json() == session


@pytest.mark.parametrize(
    "time", ["2020-01-01T10:00:00", "2020-01-01", "20200101", 1577836800, "0001-01-01T00:00+14:00"]
)
def test_a_time_must_be_an_instant(api, time):
    body = {"observations": {"age": {"value": 50, "observed_at": time}}}
    assert refusal(api.post("/sessions", json=body)) == (422, "invalid_request")


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ('{"model": "clinik"}', "unknown_model", "'clinic'?"),
        ('{"error_price": 5}', "unknown_error_price", "300, 3000"),
        ('{"budget": -1}', "invalid_request", "budget"),
        ('{"budget": NaN}', "invalid_request", "budget"),
        ('{"budget": true}', "invalid_request", "budget"),
        ('{"budgte": 1}', "invalid_request", "'budget'?"),
        ('{"patient_ref": " "}', "invalid_request", "blank"),
        ('{"identifiers": [{"value": "7"}]}', "invalid_request", "system"),
    ],
)
def test_a_bad_opening_is_explained(api, body, code, words):
    for path in ("/sessions", "/recommend"):
        response = api.post(path, content=body, headers=JSON)
        assert refusal(response) == (422, code)
        assert words in response.json()["detail"]


def test_every_fault_is_listed_with_its_place(api):
    problem = api.post("/sessions", json={"observations": {"a/b": 1, "age": -1}}).json()
    pointers = [fault["pointer"] for fault in problem["errors"]]
    assert pointers == ["#/observations/a~1b", "#/observations/age"]


def test_an_unknown_diagnosis_lists_the_valid_ones(api):
    response = api.post(f"/sessions/{start(api)['id']}/outcome", json={"diagnosis": "flu"})
    assert refusal(response) == (422, "unknown_diagnosis")
    assert "ill, well" in response.json()["detail"]


def test_wrong_routes_methods_and_media_types_get_problems(api):
    assert refusal(api.get("/nowhere")) == (404, "not_found")
    assert refusal(api.put("/sessions")) == (405, "method_not_allowed")
    assert refusal(api.post("/sessions", data={"a": "1"})) == (415, "unsupported_media_type")


def test_a_body_with_no_declared_length_is_limited_too(api):
    chunks = (b" " * 500_000 for _ in range(5))
    assert refusal(api.post("/sessions", content=chunks, headers=JSON)) == (413, "body_too_large")


def test_odd_text_is_stored_or_refused_on_each_database(client):
    ref = "Zoë'; DROP TABLE sessions; -- 😀"
    session = start(client, patient_ref=ref)
    assert client.get("/sessions", params={"patient": ref}).json()["sessions"] == [session]
    assert refusal(client.get("/sessions/%00")) == (404, "session_not_found")
    assert refusal(client.get("/models/%00/versions")) == (404, "model_not_found")
    assert refusal(client.post("/models/%00/rollback")) == (404, "model_not_found")
    assert refusal(client.get("/audit?actor=%00")) == (422, "invalid_request")
    last_cursor = f"{'9' * 17}_{session['id']}"
    assert client.get("/sessions", params={"cursor": last_cursor}).json()["sessions"] == [session]


def test_a_result_past_the_catalogues_age_limit_is_refused(tmp_path, sqlite_url):
    model = clinic_model()
    findings = CLINIC["findings"] | {"enzyme": {"max_age_days": 30}}
    limited = replace(model, catalogue=parse_catalogue(CLINIC | {"findings": findings}))
    save_model(limited, tmp_path / "clinic")
    body = {"observations": {"enzyme": {"value": 80, "observed_at": "2020-01-01T00:00:00Z"}}}
    with running(tmp_path / "clinic", sqlite_url) as client:
        assert refusal(client.post("/sessions", json=body)) == (422, "too_old")
