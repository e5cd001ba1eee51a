"""A unit of work: what happens when another comes between its read and its commit."""

import asyncio
import threading

import pytest
from sqlalchemy.exc import IntegrityError

from tests.support.hospital import Chart
from tests.support.service import key_headers, meanwhile, refusal, report, running, sql, start
from tests.support.waiting import eventually
from workup.messages import Patient
from workup_service.operations import revoke_key
from workup_service.problems import Problem
from workup_service.storage.tables import legal_holds


@pytest.fixture
def other(client, models, database_url):
    with running(models, database_url) as other:
        yield other


def test_work_is_done_again_on_a_session_that_changed_meanwhile(client, other, monkeypatch):
    session = start(client)
    meanwhile(monkeypatch, lambda: report(other, session, {"age": 50}))
    after = report(client, session, {"enzyme": 80})
    assert (after["revision"], after["observations"]) == (3, {"age": 50, "enzyme": 80})
    assert sql(client, "SELECT count(*) FROM audit WHERE action = 'observe'") == [(2,)]


def test_an_erasure_meanwhile_leaves_nothing_behind(client, other, monkeypatch):
    path = f"/sessions/{start(client, patient_ref='SECRET')['id']}"
    meanwhile(monkeypatch, lambda: other.delete(path))
    body, once = {"observations": {"age": 50}}, {"Idempotency-Key": "late"}
    assert refusal(client.post(f"{path}/observe", json=body, headers=once))[0] == 404
    assert sql(client, "SELECT * FROM events") == []
    assert all(b"SECRET" not in bytes(body) for (body,) in sql(client, "SELECT body FROM replies"))


@pytest.mark.parametrize("path", ["/sessions", "/recommend"])
def test_a_model_that_is_withdrawn_meanwhile_gives_no_advice(client, other, monkeypatch, path):
    withdrawal = {"version": client.get("/models/clinic").json()["version"], "reason": "Harmful"}
    meanwhile(monkeypatch, lambda: other.post("/models/clinic/withdraw", json=withdrawal))
    assert refusal(client.post(path, json={})) == (409, "model_withdrawn")
    assert sql(client, "SELECT * FROM sessions") == []


def test_a_key_that_is_revoked_meanwhile_changes_nothing(client, other, monkeypatch):
    key = key_headers(client, name="ward")
    path, store = f"/sessions/{start(client, key)['id']}/observe", other.app.state.store
    meanwhile(monkeypatch, lambda: store.run_now(lambda tx: revoke_key(tx, "ward")))
    reply = client.post(path, json={"observations": {"age": 50}}, headers=key)
    assert refusal(reply) == (401, "unauthenticated")
    assert sql(client, "SELECT revision FROM events") == [(1,)]


@pytest.mark.parametrize("changes_keys", [False, True])
def test_work_that_takes_locks_is_done_again_after_a_change_of_keys(client, other, changes_keys):
    keys_seen = []

    def work(tx):
        keys_seen.append(len(tx.keys.names))
        if keys_seen == [0]:
            key_headers(other)
        if changes_keys:
            tx.announce_change()
        hold("a", direct=True)(tx)

    client.app.state.store.run_now(work)
    assert (keys_seen, held(client)) == ([0, 1], ["a"])


def test_a_merge_is_advised_with_no_lock_held(heart_models, database_url, monkeypatch):
    with running(heart_models, database_url) as one, running(heart_models, database_url) as two:
        chart = Chart(one).open()
        chart.fhir(chart.patient(active=False))
        body, replies = {"observations": {"chol": 233}}, []
        meanwhile(monkeypatch, lambda: replies.append(two.post(f"{chart.url}/observe", json=body)))
        # One message may merge a record, and then merge the survivor too.
        lines = (f"MRG|{chart.number}^^^GENERAL^MR", "PID|2||C^^^GENERAL^MR", "MRG|B^^^GENERAL^MR")
        chart.hl7(chart.message("ADT^A40", *lines, pid="B^^^GENERAL^MR"), "/hl7")
        assert [reply.status_code for reply in replies] == [200]
        assert (chart.state["identifiers"][0]["value"], chart.found) == ("C", {"chol": 233})


def test_a_change_is_never_stamped_earlier_than_the_one_that_it_follows(client, other):
    session = start(client, patient_ref="p")

    def work(tx):
        report(other, session, {"age": 50})
        [found] = tx.open_sessions(Patient("p"))
        return found.updated_at <= tx.now

    assert client.app.state.store.run_now(work)


def hold(name, *, direct=False, then_refuse=False):
    def work(tx):
        tx.insert(legal_holds, {"tenant": "t", "patient_key": name, "placed_at": tx.now})
        if direct:
            tx.sql.execute(legal_holds.select())
        if then_refuse:
            raise Problem("forbidden", "No.")

    return work


def together(client, works):
    """What each unit of work returned or raised, by type."""

    async def run():
        return await asyncio.gather(*map(client.app.state.store.run, works), return_exceptions=True)

    return [type(result) for result in client.portal.call(run)]


def held(client):
    return sorted(name for (name,) in sql(client, "SELECT patient_key FROM legal_holds"))


def test_a_refusal_or_a_rejected_row_fails_only_its_own_request(client):
    refusals = [hold("b", then_refuse=True), hold("c", direct=True, then_refuse=True)]
    outcomes = together(
        client, [hold("a"), hold("a"), *refusals, hold("d", direct=True), hold("e")]
    )
    assert set(outcomes[:2]) == {type(None), IntegrityError}
    assert outcomes[2:] == [Problem, Problem, type(None), type(None)]
    assert held(client) == ["a", "d", "e"]


def test_healthz_fails_while_every_thread_hangs(models, sqlite_url):
    release = threading.Event()

    def hang(tx):
        tx.read(legal_holds.select())
        release.wait(60)

    with running(models, sqlite_url, database_timeout=0.1) as client:
        try:
            assert set(together(client, 8 * [hang])) == {Problem}
            eventually(lambda: client.get("/healthz").status_code == 503)
        finally:
            release.set()
        eventually(lambda: client.get("/healthz").status_code == 200)
