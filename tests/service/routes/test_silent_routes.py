"""No route shows a silent trial's advice, unless it is listed here. A new route is walked too."""

import re
from pathlib import Path

import pytest

import workup_service
from tests.support.hospital import Chart, obx
from tests.support.service import key_headers, running
from workup_service.routes import ROUTERS

FINDINGS = {"age": 61, "sex": "male", "cp": "asymptomatic", "trestbps": 137}
MAY_SHOW = {
    "clinical": set(),
    "audit": {"/sessions/{id}/events"},
    "admin": {"/patients/export"},
}


def routes():
    return [
        (method, route.path)
        for router in ROUTERS
        for route in router.routes
        for method in route.methods
    ]


def request_for(method, path, chart):
    """One that succeeds, where that takes more than an empty body."""
    if method != "POST":
        return {"params": {"name": "ca"} if path.endswith("/test") else {}}
    if path.endswith("/hl7"):
        return {"content": chart.oru(obx("0000-0"))}
    bodies = {
        "/sessions": {"model": "heart", "observations": FINDINGS},
        "/recommend": {"model": "heart", "observations": FINDINGS},
        "/sessions/{id}/observe": {"observations": FINDINGS},
        "/sessions/{id}/outcome": {"diagnosis": "0"},
        "/sessions/{id}/cancel": {"reason": "test"},
        "/sessions/{id}/fhir": chart.observation("0000-0"),
        "/cds-services/{name}": chart.hook("order-sign", [chart.order()]),
    }
    named = {"patient_ref": chart.ref} if path.startswith("/patients") else {}
    return {"json": bodies.get(path, named)}


@pytest.fixture(scope="module")
def telltales(heart_models, tmp_path_factory):
    """What an ordinary session with these findings says, and nothing else does."""
    with running(heart_models, f"sqlite:///{tmp_path_factory.mktemp('twin')}/a.db") as client:
        twin = Chart(client).open(observations=FINDINGS).state
    chances = [repr(each) for each in twin["probabilities"].values()]
    return [*chances, twin["explanation"]["summary"]]


@pytest.mark.parametrize("role", MAY_SHOW)
def test_every_route_hides_the_advice(heart_models, sqlite_url, telltales, role):
    shown, answered = set(), set()
    with running(heart_models, sqlite_url, shadow_models=["heart"]) as client:
        client.headers.update(key_headers(client, "admin"))
        headers = key_headers(client, role)
        for method, path in routes():
            if method != "GET" and path.startswith("/models"):
                continue  # These would take the model out of service.
            chart = Chart(client).open(observations=FINDINGS)
            url = re.sub(r"\{.*?\}", "heart", path.replace("/sessions/{id}", chart.url))
            reply = client.request(method, url, headers=headers, **request_for(method, path, chart))
            assert reply.status_code < 500, path
            if reply.is_success:
                answered.add(path)
            if any(sign in reply.text for sign in telltales):
                shown.add(path)
    assert shown == MAY_SHOW[role]
    assert {"/sessions", "/sessions/{id}", "/sessions/{id}/fhir", "/worklist"} <= answered


def test_only_the_rules_the_audit_and_the_view_read_the_logged_advice():
    root = Path(workup_service.__file__).parent
    files = (path for path in root.rglob("*.py") if "logged_answer" in path.read_text())
    readers = {path.relative_to(root).as_posix() for path in files}
    elsewhere = {name for name in readers if not name.startswith(("sessions/", "monitoring/"))}
    assert elsewhere == {"operations/verification.py", "web/views.py", "formats/views.py"}


def test_a_hidden_referral_cannot_be_told_by_any_reply(heart_models, sqlite_url):
    """Two patients whose advice differs get the same status codes and the same state."""
    lacking = ["restecg", "exercise_ecg", "ca", "thallium_scan", "blood_draw"]
    with running(heart_models, sqlite_url) as client:
        seen = {True: set(), False: set()}
        for shadow in seen:
            for unavailable in ([], lacking):
                chart = Chart(client).open(
                    observations=FINDINGS, unavailable=unavailable, shadow=shadow
                )
                state, reply = chart.state, client.post(f"{chart.url}/acknowledge", json={})
                shown = (state["status"], state["display"]["state"], state["needs_acknowledgement"])
                seen[shadow].add((*shown, reply.status_code))
    assert {each[-1] for each in seen[False]} == {200, 409}
    assert len(seen[True]) == 1
