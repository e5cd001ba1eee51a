import json
import time
import uuid

import pytest
from joserfc.jwk import ECKey, OctKey

from tests.support.hospital import Chart
from tests.support.service import key_headers, running
from tests.support.tokens import signed_token
from workup import SettingsError
from workup_service.settings import load_settings

ISSUER, PUBLIC, PAGE = "https://ehr.example", "https://workup.example/api", "https://app.example"
KEY, OTHER_KEY = (ECKey.generate_key("P-384") for _ in range(2))
JWKS = {"keys": [KEY.as_dict(private=False) | {"kid": "k1"}]}


def signed(path="/cds-services", key=KEY, algorithm="ES384", header=None, **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": PUBLIC + path, "iat": now, "exp": now + 300}
    claims |= {"jti": uuid.uuid4().hex} | changes
    token = signed_token(claims, key, algorithm, **({"kid": "k1"} if header is None else header))
    return {"Authorization": f"Bearer {token}"}


def settings(jwks):
    clients = json.dumps([{"issuer": ISSUER, "jwks": str(jwks), "tenant": "ward"}])
    return {"cds_clients": clients, "cds_public_url": PUBLIC, "cds_origins": PAGE}


@pytest.fixture(scope="module")
def guarded(heart_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "jwks.json").write_text(json.dumps(JWKS))
    with running(
        heart_models, f"sqlite:///{folder}/a.db", **settings(folder / "jwks.json")
    ) as client:
        yield client


@pytest.mark.parametrize(
    "changes",
    [
        {"iss": "https://other.example"},
        {"aud": f"{PUBLIC}/cds-services/heart"},
        {"aud": "http://localhost/cds-services"},
        {"exp": 1_000_000_000},
        {"iat": 9_000_000_000},
        *({claim: None} for claim in ("iss", "aud", "exp", "iat", "jti")),
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": OctKey.import_key("a shared secret" * 4), "algorithm": "HS384"},
        {"header": {}},
        {"header": {"kid": "k2"}},
        {"header": {"kid": "k1", "typ": "at+jwt"}},
    ],
)
def test_a_token_that_breaks_the_specification_is_refused(guarded, changes):
    assert guarded.get("/cds-services", headers=signed(**changes)).status_code == 401


def test_with_clients_configured_even_loopback_needs_a_token(guarded):
    assert guarded.get("/cds-services").status_code == 401
    assert (
        guarded.get("/cds-services", headers={"Authorization": "Bearer a.b.c"}).status_code == 401
    )
    audiences = ["https://other.example", f"{PUBLIC}/cds-services"]
    assert guarded.get("/cds-services", headers=signed(aud=audiences)).status_code == 200


def test_a_header_may_carry_a_certificate_chain_and_fields_of_its_own(guarded):
    header = {"kid": "k1", "x5c": ["A" * 2000], "vendor": "field"}
    assert guarded.get("/cds-services", headers=signed(header=header)).status_code == 200


def test_jku_is_never_fetched(guarded, mock_server):
    header = {"kid": "k9", "jku": f"{mock_server.url}/jwks"}
    assert (
        guarded.get("/cds-services", headers=signed(key=OTHER_KEY, header=header)).status_code
        == 401
    )
    assert mock_server.requests == []


def test_a_token_works_once_for_its_tenant_and_only_for_cds(
    heart_models, database_url, mock_server
):
    mock_server.pages["/jwks"] = JWKS
    options, path = settings(f"{mock_server.url}/jwks"), "/cds-services/heart"
    with (
        running(heart_models, database_url, **options) as one,
        running(heart_models, database_url, **options) as two,
    ):
        one.headers.update(key_headers(one, tenant="elsewhere"))
        foreign = Chart(one).open()
        one.headers.update(key_headers(one, tenant="ward"))
        chart, token = Chart(one).open(), signed(path)
        assert len(chart.cards()) == 1
        assert len(one.post(path, json=chart.hook(), headers=token).json()["cards"]) == 1
        assert "used before" in two.post(path, json=chart.hook(), headers=token).json()["detail"]
        assert two.post(path, json=foreign.hook(), headers=signed(path)).json() == {"cards": []}
        assert two.get("/sessions", headers=signed("/sessions")).status_code == 401


def test_keys_alone_guard_the_services(heart_models, tmp_path):
    with running(heart_models, f"sqlite:///{tmp_path}/a.db") as client:
        assert client.get("/cds-services", headers=signed()).status_code == 200
        auditor, call = key_headers(client, "audit"), Chart(client).hook()
        assert client.get("/cds-services", headers=signed()).status_code == 401
        statuses = [
            client.post("/cds-services/heart", json=call, headers=headers).status_code
            for headers in ({}, auditor, key_headers(client))
        ]
        assert statuses == [401, 403, 200]


def test_cors_covers_listed_origins_errors_too_and_only_the_services(guarded):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }

    def shared_with(method, path, origin, headers):
        reply = guarded.request(method, path, headers={"Origin": origin} | headers)
        return reply.status_code, reply.headers.get("access-control-allow-origin")

    assert shared_with("OPTIONS", "/cds-services/heart", PAGE, asking) == (200, PAGE)
    assert shared_with("GET", "/cds-services", PAGE, signed()) == (200, PAGE)
    assert shared_with("GET", "/cds-services", PAGE, {}) == (401, PAGE)
    assert shared_with("OPTIONS", "/cds-services/heart", "https://other.example", asking)[1] is None
    assert shared_with("GET", "/sessions", PAGE, {}) == (403, None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WORKUP_CDS_CLIENTS", settings("jwks.json")["cds_clients"]),
        ("WORKUP_CDS_CLIENTS", "ehr.example"),
        ("WORKUP_CDS_ORIGINS", "*"),
        ("WORKUP_CDS_FHIR_SERVERS", "ehr.example/r4"),
        ("WORKUP_TIME_ZONE", "Mars/Olympus"),
    ],
)
def test_a_setting_that_cannot_work_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=name):
        load_settings()
