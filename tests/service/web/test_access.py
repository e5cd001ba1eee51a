import json
import time
from functools import partial

import pytest
from fastapi.testclient import TestClient
from joserfc.jwk import ECKey, OctKey

from tests.support.service import key_headers, refusal, running, sql, start
from tests.support.tokens import signed_token
from workup import SettingsError

UNAUTHENTICATED, FORBIDDEN = (401, "unauthenticated"), (403, "forbidden")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"X-Forwarded-For": "203.0.113.9"},
    ],
    ids=str,
)
def test_an_open_service_refuses_what_may_be_relayed(api, headers):
    assert refusal(api.post("/sessions", headers=headers)) == (403, "not_local")


@pytest.mark.parametrize(
    "headers",
    [{"Authorization": "Bearer wk_1"}, {"Authorization": "Bearer a.b.c"}, {"X-API-Key": "1"}],
)
def test_an_open_service_refuses_a_key_that_it_does_not_know(api, headers):
    refused = api.get("/whoami", headers=headers)
    assert refusal(refused) == UNAUTHENTICATED
    assert "has no keys" in refused.json()["detail"]


def test_an_open_service_answers_a_record_system_that_signs_its_cds_calls(api):
    assert api.get("/cds-services", headers={"Authorization": "Bearer a.b.c"}).status_code == 200
    assert api.get("/cds-services", headers={"Authorization": "Bearer wk_1"}).status_code == 401


def test_an_open_service_answers_its_own_pages(api):
    start(api, {"Host": "[::1]:8000", "Origin": "http://[::1]:8000"})


def test_an_open_service_refuses_on_a_socket_that_is_not_loopback(api):
    # No packet is sent: the address only fills in the ASGI scope.
    elsewhere = TestClient(api.app, base_url="http://192.0.2.1")
    assert refusal(elsewhere.get("/sessions", headers={"Host": "localhost"})) == (403, "not_local")


def test_another_address_needs_a_key_before_it_starts(models, sqlite_url):
    with pytest.raises(SettingsError, match="workup keys create"):
        running(models, sqlite_url, host="0.0.0.0").__enter__()
    secret = "s" * 32
    with running(models, sqlite_url, host="0.0.0.0", bootstrap_key=secret) as client:
        assert client.get("/whoami", headers={"X-API-Key": secret}).json()["roles"] == ["admin"]


def test_keys_take_effect_at_once_in_a_running_worker(client, workup):
    keys = partial(workup, "keys")
    start(client)
    key = keys("create", "ward")[1].strip()
    assert refusal(client.get("/sessions")) == UNAUTHENTICATED
    headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": "k"}
    start(client, headers)
    listing = keys("list")[1]
    assert "ward" in listing
    assert key[-20:] not in listing + str(sql(client, "SELECT * FROM api_keys"))
    assert keys("revoke", "ward")[0] == 0
    assert refusal(client.post("/sessions", json={}, headers=headers)) == UNAUTHENTICATED
    assert refusal(client.get("/sessions")) == UNAUTHENTICATED
    assert keys("revoke", "nobody")[0] == keys("create", "--tenant", "a b")[0] == 2


def test_a_tenant_sees_its_keys_made_and_revoked(client, workup):
    auditor = key_headers(client, "audit", "north")
    workup("keys", "create", "ward", "--tenant", "north")
    workup("keys", "revoke", "ward")
    revoked, made = client.get("/audit?limit=3", headers=auditor).json()["entries"][1:]
    assert (revoked["action"], made["action"]) == ("revoke_key", "create_key")
    assert revoked["subject"] == made["subject"]


def test_every_route_wants_a_key_and_its_role(models, sqlite_url):
    with running(models, sqlite_url) as client:
        holders = {role: key_headers(client, role) for role in ("clinical", "audit")}
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                if "x-roles" not in operation:
                    assert method == "get" and not path.startswith(("/sessions", "/models"))
                    continue
                for headers in ({}, {"Authorization": "Bearer wrong"}):
                    response = client.request(method, path, headers=headers, content="{")
                    assert refusal(response) == UNAUTHENTICATED, path
                assert method == "get" or "audit" not in operation["x-roles"], path
                for role, headers in holders.items():
                    status = client.request(method, path, headers=headers).status_code
                    assert (status == 403) == (role not in operation["x-roles"]), path
        assert refusal(client.get("/audit", headers=holders["clinical"])) == FORBIDDEN
        assert refusal(client.post("/patients/erase", headers=holders["clinical"])) == FORBIDDEN


def test_another_tenant_finds_nothing(client):
    ours, theirs = key_headers(client, "admin"), key_headers(client, "admin", "other")
    session, patient = start(client, ours, patient_ref="p"), {"patient_ref": "p"}
    path = f"/sessions/{session['id']}"
    for method, route, body in (
        ("GET", "", None),
        ("GET", "/events", None),
        ("DELETE", "", None),
        ("POST", "/observe", {}),
        ("POST", "/outcome", {"diagnosis": "ill"}),
        ("POST", "/cancel", {"reason": "x"}),
    ):
        response = client.request(method, path + route, json=body, headers=theirs)
        assert refusal(response) == (404, "session_not_found")
    for query in ({}, patient):
        assert client.get("/sessions", params=query, headers=theirs).json()["sessions"] == []
    assert client.post("/patients/export", json=patient, headers=theirs).json()["sessions"] == []
    assert client.post("/patients/erase", json=patient, headers=theirs).status_code == 404
    assert client.get("/audit?action=create_session", headers=theirs).json()["entries"] == []
    assert refusal(client.post("/models/clinic/rollback", headers=theirs)) == FORBIDDEN
    assert client.get(path, headers=ours).json() == session


def test_the_rate_limit_is_per_caller_and_stores_no_reply(models, sqlite_url):
    with running(models, sqlite_url, rate_limit=0.001, rate_burst=2) as client:
        busy, quiet = key_headers(client), key_headers(client)
        start(client, busy), start(client, busy)
        response = client.post("/sessions", headers=busy | {"Idempotency-Key": "k"})
        assert refusal(response) == (429, "rate_limited")
        assert int(response.headers["retry-after"]) > 0
        start(client, quiet)
        assert sql(client, "SELECT count(*) FROM replies") == [(0,)]
        assert sql(client, "SELECT code FROM audit WHERE status = 429") == [("rate_limited",)]


SIGNER, IMPOSTOR = (ECKey.generate_key("P-256") for _ in range(2))


def bearer(key=SIGNER, algorithm="ES256", **changes):
    claims = {"iss": "https://id.example", "aud": "workup", "sub": "dr-1", "org": "north"}
    claims |= {"exp": time.time() + 3600, "realm": {"roles": ["clinical", "audit"]}} | changes
    return {"Authorization": f"Bearer {signed_token(claims, key, algorithm, kid='one')}"}


@pytest.fixture(scope="module")
def federated(versions, tmp_path_factory):
    root = tmp_path_factory.mktemp("jwt")
    public = SIGNER.as_dict(private=False)
    (root / "jwks.json").write_text(json.dumps({"keys": [public | {"kid": "one"}]}))
    with running(
        versions[0],
        f"sqlite:///{root / 'workup.db'}",
        jwt_issuer="https://id.example",
        jwt_audience="workup",
        jwt_jwks=str(root / "jwks.json"),
        jwt_role_claim="realm.roles",
        jwt_tenant_claim="org",
    ) as client:
        yield client


def test_a_token_gives_its_subject_tenant_and_roles(federated):
    identity = federated.get("/whoami", headers=bearer()).json()
    assert identity.pop("person") is None
    assert identity == {"name": "jwt:dr-1", "tenant": "north", "roles": ["clinical", "audit"]}
    start(federated, bearer())
    assert refusal(federated.get("/sessions", headers=bearer(realm=None))) == FORBIDDEN
    assert refusal(federated.get("/sessions")) == UNAUTHENTICATED


@pytest.mark.parametrize(
    "flaw",
    [
        {"key": IMPOSTOR},
        {"key": None, "algorithm": "none"},
        {"key": OctKey.import_key("s" * 32), "algorithm": "HS256"},
        {"iss": "https://id.example.org"},
        {"aud": "other"},
        {"exp": 1_000_000},
        {"exp": None},
        {"nbf": 99_000_000_000},
        {"sub": None},
        {"org": None},
    ],
    ids=lambda flaw: "-".join(flaw),
)
def test_a_flawed_token_is_refused(federated, flaw):
    assert refusal(federated.get("/whoami", headers=bearer(**flaw))) == UNAUTHENTICATED
