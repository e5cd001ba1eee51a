"""The client against scripted replies. test_client.py has it against the real service."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime

import httpx
import numpy as np
import pytest

from workup import FindingError, SettingsError
from workup.client import Client, ServiceError

SESSION = {
    "id": "s1",
    "revision": 2,
    "created_at": "2026-01-01T08:00:00Z",
    "updated_at": "2026-01-01T09:00:00Z",
    "status": "awaiting_test",
    "model": {"name": "m", "version": "v"},
    "error_price": 10,
    "cost": {"spent": 0, "currency": "CAD"},
}


def ok(**fields):
    return httpx.Response(200, json=SESSION | fields)


def scripted(*replies, **options):
    """A client whose requests get these replies in turn, and the list of what it sent."""
    sent = []

    def answer(request):
        reply = replies[len(sent)]
        sent.append(request)
        if isinstance(reply, Exception):
            raise reply
        return reply

    http = httpx.Client(transport=httpx.MockTransport(answer))
    return Client("http://127.0.0.1/workup/", http=http, **options), sent


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr("workup.client._transport.time.sleep", slept.append)
    return slept


def test_a_retry_repeats_the_key_and_the_body_and_a_new_call_does_not():
    client, sent = scripted(httpx.ReadTimeout("late"), httpx.Response(503), ok(), ok())
    client.observe("s1", {"age": 63}, unavailable=iter(["ecg"]))
    client.observe("s1", {"age": 63})
    keys = [request.headers["Idempotency-Key"] for request in sent]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert json.loads(sent[2].content) == {"observations": {"age": 63}, "unavailable": ["ecg"]}


def test_retry_after_is_respected_in_seconds_and_as_a_date(waits):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=55), usegmt=True)
    busy = [httpx.Response(429, headers={"Retry-After": when}) for when in ("7", later, "soon")]
    client, _ = scripted(*busy, ok())
    client.session("s1")
    assert waits[0] == 7
    assert 20 < waits[1] <= 55
    assert 0 < waits[2] < 1


@pytest.mark.parametrize(
    "reply",
    [
        httpx.Response(422, json={"detail": "'age' must be a number."}),
        httpx.Response(412, json=["not", "a", "problem"]),
        httpx.Response(500, text="<html>"),
        httpx.Response(307, headers={"Location": "/elsewhere"}),
        httpx.Response(503, headers={"Retry-After": "3600"}),
    ],
)
def test_what_waiting_cannot_cure_is_raised_at_once(reply):
    client, sent = scripted(reply)
    with pytest.raises(ServiceError, match=str(reply.status_code)) as raised:
        client.observe("s1", {"age": 63})
    assert (raised.value.status, len(sent)) == (reply.status_code, 1)


def test_giving_up_hands_over_the_key_and_keeps_the_password_out_of_the_message():
    def refuse(request):
        raise httpx.ConnectError("Connection refused")

    http = httpx.Client(transport=httpx.MockTransport(refuse))
    client = Client("http://me:secret@127.0.0.1:8000", retries=2, http=http)
    with pytest.raises(ServiceError, match=r"No answer from http://127\.0\.0\.1:8000") as raised:
        client.observe("s1", idempotency_key="mine")
    assert (raised.value.status, raised.value.idempotency_key) == (None, "mine")
    assert "secret" not in str(raised.value)


def test_new_fields_and_codes_are_tolerated():
    client, _ = scripted(ok(status="paused", stop_reason="novel", urgency="high"))
    session = client.session("s1")
    assert (session.status, session.model_extra) == ("paused", {"urgency": "high"})


def test_a_reply_from_another_program_is_an_error():
    client, _ = scripted(httpx.Response(200, text="<h1>It works</h1>"))
    with pytest.raises(ServiceError, match="not from a workup service"):
        client.create_session()


def test_an_id_cannot_change_the_route():
    client, sent = scripted(ok(), token="key\n")
    client.observe("../keys?x", if_revision=0)
    assert sent[0].url.raw_path == b"/workup/sessions/..%2Fkeys%3Fx/observe"
    assert sent[0].headers["Authorization"] == "Bearer key"
    assert sent[0].headers["If-Match"] == '"0"'


def test_numpy_values_are_sent_and_nan_is_refused():
    client, sent = scripted(ok())
    client.observe("s1", {"age": np.int64(63), "smoker": np.True_, "chol": None})
    assert json.loads(sent[0].content)["observations"] == {"age": 63, "smoker": True, "chol": None}
    with pytest.raises(FindingError, match="finite"):
        client.observe("s1", {"age": np.float32("nan")})


def test_numbers_keep_their_digits_and_sets_a_fixed_order():
    client, sent = scripted(ok())
    client.observe("s1", {"a": np.float32(0.3), "b": Decimal("5.10")}, unavailable=set("fedcba"))
    body = json.loads(sent[0].content)
    assert body == {"observations": {"a": 0.3, "b": 5.1}, "unavailable": list("abcdef")}


@pytest.mark.parametrize("value", [np.datetime64("2026-01-01", "ns"), b"63", object()])
def test_a_value_with_no_json_form_is_refused(value):
    with pytest.raises(FindingError) as raised:
        scripted()[0].observe("s1", {"age": value})
    assert raised.value.code == "wrong_type"


@pytest.mark.parametrize("key", ["", "résultat", "one\ntwo"])
def test_an_unusable_key_is_refused_rather_than_replaced(key):
    with pytest.raises(SettingsError, match="idempotency_key"):
        scripted()[0].observe("s1", idempotency_key=key)


@pytest.mark.parametrize("url", ["", "localhost:8000", "ftp://localhost", "http://localhost:x"])
def test_a_malformed_url_is_explained(url):
    with pytest.raises(SettingsError, match="must look like"):
        Client(url)
