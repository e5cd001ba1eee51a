"""What a launch from a chart may reach, and what it says of a record that is read in part."""

import pytest
from pydantic import ValidationError

from tests.support.service import key_headers, running, start
from workup.messages import Patient
from workup_service.callers import Caller
from workup_service.formats.cds import FetchFailed
from workup_service.settings import ServiceSettings, SmartIssuer
from workup_service.web import Banner, Chart, ConsoleToken, FhirServer, SignIn

ISSUER = {"iss": "http://localhost/fhir", "client_id": "workup"}
SETTINGS = {"console_url": "http://localhost", "smart_issuers": [ISSUER]}


@pytest.fixture
def service(models, sqlite_url):
    with running(models, sqlite_url, **SETTINGS) as client:
        yield client


@pytest.fixture
def launch(service):
    """The header of a console that was launched for the patient `ours`."""
    caller, state = Caller("default", "smart:ada", "clinical"), service.app.state
    chart = Chart(ISSUER["iss"], "access", Patient("ours"), Banner(None, None, ()))
    token = state.store.run_now(
        lambda tx: ConsoleToken.issue(tx, SignIn(caller, chart), state.settings), caller
    )
    return {"Authorization": f"Bearer {token.text}"}


def test_a_launch_reaches_only_what_the_console_needs_for_its_patient(service, launch):
    key = key_headers(service)
    paths = service.get("/openapi.json").json()["paths"]

    def reached(patient):
        session = start(service, key, patient_ref=patient)
        return {
            path
            for path, methods in paths.items()
            for method in methods
            if service.request(
                method, path.format(id=session["id"], name="clinic"), headers=launch
            ).status_code
            != 403
        }

    of_nobody = {"/healthz", "/readyz", "/metrics", "/whoami", "/models", "/models/{name}"}
    of_nobody |= {f"/models/{{name}}/{part}" for part in ("versions", "report", "flowchart")}
    parts = ("", "/observe", "/events", "/identity", "/outcome", "/cancel", "/acknowledge")
    assert reached("theirs") == of_nobody
    assert reached("ours") == of_nobody | {f"/sessions/{{id}}{part}" for part in parts}


def test_the_console_s_own_routes_keep_to_the_patient(service, launch):
    key = key_headers(service)
    ours, theirs = (start(service, key, patient_ref=name)["id"] for name in ("ours", "theirs"))
    for address in (f"/sessions/{theirs}/test?name=age", f"/sessions/{theirs}/record"):
        assert service.get(address, headers=launch).status_code == 403
    assert service.get(f"/sessions/{ours}/test?name=age", headers=launch).is_success
    [shown] = service.get("/chart", headers=launch).json()["sessions"]
    assert shown["id"] == ours
    for step in ("renew", "end"):
        assert service.post(f"/sign-in/{step}", headers=launch).is_success
    assert service.get("/chart", headers=launch).status_code == 401


@pytest.mark.parametrize(
    ("denied", "named"),
    [(None, None), ("ServiceRequest", "orders"), ("DiagnosticReport", "reports")],
)
def test_the_default_scope_reads_the_whole_record_and_a_gap_is_shown(
    service, launch, monkeypatch, denied, named
):
    scope = SmartIssuer(**ISSUER).scope.split()

    async def get(_, url):
        kind = url.partition("?")[0].partition("/")[0]
        if kind == denied or f"patient/{kind}.read" not in scope:
            raise FetchFailed("The FHIR server answered 403.")
        if kind == "Patient":
            return {"resourceType": "Patient", "id": "ours"}
        return {"resourceType": "Bundle", "type": "searchset"}

    monkeypatch.setattr(FhirServer, "get", get)
    session = service.post("/chart/sessions", json={}, headers=launch).raise_for_status().json()
    for address in ("/chart/record?model=clinic", f"/sessions/{session['id']}/record"):
        warnings = service.get(address, headers=launch).json()["warnings"]
        said = [each["message"].partition(".")[0] for each in warnings]
        assert said == ([f"This patient's {named} could not all be read"] if named else [])


def test_two_record_systems_cannot_share_a_tenant():
    other = ISSUER | {"iss": "http://localhost/other"}
    with pytest.raises(ValidationError, match="its own tenant"):
        ServiceSettings(**SETTINGS | {"smart_issuers": [ISSUER, other]})
    settings = ServiceSettings(**SETTINGS | {"smart_issuers": [ISSUER, other | {"tenant": "b"}]})
    assert len(settings.smart_issuers) == 2
