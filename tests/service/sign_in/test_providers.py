"""Signing in and launching, against what vendors document. The console's tests use a browser."""

import json
import ssl
import subprocess
import time

import httpx
import pytest
from structlog.testing import capture_logs

from tests.service.sign_in.vendor import Vendor, bearer
from tests.support.server import Server
from tests.support.service import key_headers, running


def refusal_of(attempt):
    """What the person is told, and the log's line, which must give the same cause."""
    with capture_logs() as lines:
        reply = attempt()
    [line] = (each for each in lines if each["event"] == "sign_in_refused")
    assert (reply.status_code, reply.json()["detail"]) == (403, line["cause"])
    return line


def test_a_token_s_issuer_may_be_beneath_the_record_system_s(vendor, service):
    vendor.claims = {"iss": f"{vendor.issuer}/oidc/idsps/t/"}
    assert vendor.launch(service).is_success
    assert "'iss'" in refusal_of(lambda: vendor.sign_in(service))["cause"]
    vendor.claims = {"iss": f"{vendor.issuer}-other"}
    logged = refusal_of(lambda: vendor.launch(service))
    assert (logged["expected"], logged["received"]) == (vendor.issuer, vendor.claims["iss"])


def test_another_token_issuer_can_be_named(vendor, heart_models, tmp_path):
    other = f"{vendor.origin}/other"
    settings = vendor.settings(token_issuer=other)
    with running(heart_models, f"sqlite:///{tmp_path}/a.db", **settings) as service:
        assert vendor.launch(service).status_code == 403
        vendor.claims = {"iss": other}
        assert vendor.launch(service).is_success


@pytest.mark.parametrize(
    ("configuration", "claims"),
    [
        ({"issuer": None, "jwks_uri": None}, {}),
        ({"token_endpoint": "../token", "jwks_uri": "/keys"}, {}),
        ({}, {"fhirUser": "Practitioner/ada/_history/2"}),
    ],
    ids=["SMART 1", "relative endpoints", "versioned user"],
)
def test_what_smart_allows_launches(vendor, service, configuration, claims):
    vendor.configuration, vendor.claims = configuration, claims
    identity = service.get("/whoami", headers=bearer(vendor.launch(service))).json()
    assert identity["person"] == "Dr Ada Okafor"


def test_searches_are_those_that_oracle_health_takes(vendor, service):
    patient = vendor.admit("Ida", "Berg", "1970-01-01")
    vendor.add_order(patient, "2093-3")
    vendor.add_order(patient, "0000-0")
    token = bearer(vendor.launch(service, patient))
    offer = service.get("/chart/record?model=heart", headers=token).json()
    assert [item["name"] for item in offer["items"] if item["kind"] == "ordered"] == ["chol"]
    assert offer["warnings"] == []


def test_a_slow_record_is_not_taken_for_expired_access(vendor, service, monkeypatch):
    monkeypatch.setattr(service.app.state.settings, "cds_fetch_timeout", 1)
    vendor.delays = {"/fhir/Practitioner/ada": 1.5, "/fhir/Observation": 1.5}
    token = bearer(vendor.launch(service))
    slow = service.get("/chart/record?model=heart", headers=token).json()["detail"]
    assert "in time" in slow and "expired" not in slow
    vendor.delays, vendor.refusals = {}, {"/fhir/Observation": 401}
    with capture_logs() as lines:
        assert "expired" in service.get("/chart/record?model=heart", headers=token).text
    assert [line["cause"] for line in lines if "cause" in line] == ["status 401"]


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"groups": None}, "sent no claim 'groups'"),
        ({"groups": ["/doctors"]}, "sent as '/doctors'"),
        ({"groups": ["porters"]}, "None of your groups"),
    ],
)
def test_someone_with_no_role_is_told_why(vendor, service, claims, words):
    vendor.claims = claims
    logged = refusal_of(lambda: vendor.sign_in(service))
    assert words in logged["cause"]
    assert logged.get("groups") == claims["groups"]


def test_the_audit_trail_names_who_signed_in(vendor, service):
    vendor.claims = {"sub": "pairwise", "name": "Ada Okafor", "oid": "0b1c"}
    bearer(vendor.sign_in(service))
    trail = service.get("/audit?actor=oidc:pairwise", headers=key_headers(service, "audit"))
    assert [entry["subject"] for entry in trail.json()["entries"]] == ["Ada Okafor, oid 0b1c"]


@pytest.mark.parametrize(
    ("again", "minutes_ago", "admitted"),
    [(True, 0, True), (True, 2, False), (True, None, False), (False, 14, True), (False, 17, False)],
)
def test_the_provider_must_prove_a_recent_login(vendor, service, again, minutes_ago, admitted):
    at = None if minutes_ago is None else int(time.time()) - 60 * minutes_ago
    vendor.claims = {"auth_time": at}
    assert vendor.sign_in(service, ask_again=again).status_code == (200 if admitted else 403)
    assert vendor.asked["max_age"] == ("0" if again else "900")


def test_the_demand_for_a_login_cannot_be_dropped_on_the_way(vendor, service):
    vendor.claims = {"auth_time": int(time.time()) - 600}
    reply = vendor.sign_in(service, lambda secret: f"{secret[:-1]}900", ask_again=True)
    assert "does not belong" in reply.json()["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("trusted", [True, False])
def test_one_store_of_authorities_serves_every_request(heart_models, tmp_path, trusted):
    certificate, key = tmp_path / "authority.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hospital"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Vendor(tls).reset() as vendor:
        env = {
            f"WORKUP_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
            for name, value in vendor.settings().items()
        } | ({"SSL_CERT_FILE": str(certificate)} if trusted else {})
        with Server(heart_models, env=env) as server, httpx.Client(base_url=server.url) as http:
            statuses = {vendor.sign_in(http).status_code, vendor.launch(http).status_code}
            server.stop()
            assert statuses == {200 if trusted else 503}
            assert ("CERTIFICATE_VERIFY_FAILED" in server.log) != trusted
