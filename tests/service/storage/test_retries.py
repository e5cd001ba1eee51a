"""Nothing lost, nothing doubled: idempotency, If-Match, shared commits and outages."""

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.support.postgres import Cluster
from tests.support.service import key_headers, refusal, report, running, sql, start

RESULT = {"observations": {"enzyme": 80}}
ONCE = {"Idempotency-Key": "once"}


def test_a_repeat_gets_the_first_reply_from_any_worker(client, models, database_url):
    first = client.post("/sessions", json={}, headers=ONCE)
    with running(models, database_url) as other:
        again = other.post("/sessions", json={}, headers={"Idempotency-Key": '"once"'})
    assert (again.status_code, again.content) == (201, first.content)
    assert again.headers["location"] == first.headers["location"]
    assert again.headers["idempotent-replayed"] == "true"
    assert len(client.get("/sessions").json()["sessions"]) == 1
    for path, body in (("/sessions", RESULT), ("/recommend", {})):
        assert refusal(client.post(path, json=body, headers=ONCE)) == (
            422,
            "idempotency_key_reused",
        )


def test_a_refusal_is_replayed_too(api):
    session, headers = start(api), {"Idempotency-Key": "refused", "If-Match": '"2"'}
    path = f"/sessions/{session['id']}/observe"
    first = api.post(path, json=RESULT, headers=headers)
    report(api, session, {"age": 50})
    assert refusal(first) == (412, "revision_mismatch")
    assert api.post(path, json=RESULT, headers=headers).content == first.content


def test_keys_belong_to_their_caller_and_expire(client):
    one, two = key_headers(client) | ONCE, key_headers(client) | ONCE
    first = start(client, one)
    assert start(client, two)["id"] != first["id"] == start(client, one)["id"]
    sql(client, "UPDATE replies SET at = '2020-01-01 00:00:00.000000'")
    later = start(client, one)
    assert first["id"] != later["id"] == start(client, one)["id"]


def test_a_stateless_answer_is_repeated_but_not_stored(client):
    first, again = (client.post("/recommend", json=RESULT, headers=ONCE) for _ in range(2))
    assert (first.status_code, first.content) == (200, again.content)
    assert sql(client, "SELECT body FROM replies") == [(None,)]


def test_a_failure_stores_nothing_so_the_retry_succeeds(client, monkeypatch):
    session = start(client)
    path = f"/sessions/{session['id']}/observe"
    with monkeypatch.context() as broken:
        broken.setattr("workup_service.web.views.session_view", lambda *_: 1 / 0)
        assert refusal(client.post(path, json=RESULT, headers=ONCE)) == (500, "internal_error")
    assert report(client, session, RESULT["observations"], ONCE)["revision"] == 2


@pytest.mark.parametrize("key", ["", "x" * 256])
def test_an_unusable_key_is_refused(api, key):
    response = api.post("/sessions", headers={"Idempotency-Key": key})
    assert refusal(response) == (400, "invalid_idempotency_key")


@pytest.mark.parametrize(
    ("condition", "status"),
    [('"1"', 200), ("*", 200), ('"7", "1"', 200), ('"2"', 412), ('W/"1"', 412), ("1", 412)],
)
def test_if_match_compares_strongly(api, condition, status):
    path = f"/sessions/{start(api)['id']}"
    response = api.post(f"{path}/observe", json=RESULT, headers={"If-Match": condition})
    assert response.status_code == status
    assert api.get(path).headers["etag"] == ('"2"' if status == 200 else '"1"')


def test_a_repeat_is_replayed_before_if_match_is_judged(api):
    session, headers = start(api), {"Idempotency-Key": "conditional", "If-Match": '"1"'}
    first, again = (report(api, session, {"age": 50}, headers) for _ in range(2))
    assert first == again


def test_racing_workers_lose_nothing_and_double_nothing(client, models, database_url):
    results = {"age": 50, "pain": 1, "enzyme": 80, "marker": 5, "size": 20, "density": 40}
    with running(models, database_url) as other, ThreadPoolExecutor(12) as pool:
        for attempt in range(5):
            key = {"Idempotency-Key": f"open {attempt}"}
            opened = list(pool.map(start, [client, other] * 3, [key] * 6))
            assert all(session == opened[0] for session in opened)
            posts = [
                pool.submit(report, worker, opened[0], {n: v}, {"Idempotency-Key": f"{attempt}{n}"})
                for n, v in results.items()
                for worker in (client, other)
            ]
            assert sorted(post.result()["revision"] for post in posts) == sorted([*range(2, 8)] * 2)
            session = other.get(f"/sessions/{opened[0]['id']}").json()
            assert session["observations"].keys() == results.keys()
            assert session["cost"]["spent"] == 73
    assert sql(client, "SELECT count(*) FROM events") == [(35,)]


def assert_unavailable(client, session):
    response = client.post(f"/sessions/{session['id']}/observe", json=RESULT, headers=ONCE)
    assert refusal(response) == refusal(client.get("/readyz")) == (503, "unavailable")
    assert int(response.headers["retry-after"]) >= 1
    assert client.get("/healthz").status_code == 200


def test_the_service_outlives_postgresql_going_down(models):
    with Cluster() as cluster, running(models, cluster.url) as client:
        session = start(client)
        cluster.stop()
        assert_unavailable(client, session)
        cluster.start()
        assert report(client, session, RESULT["observations"], ONCE)["revision"] == 2


def test_the_service_outlives_a_locked_sqlite_file(models, sqlite_url, tmp_path):
    with running(models, sqlite_url, database_timeout=1) as client:
        session = start(client)
        with closing(sqlite3.connect(tmp_path / "workup.db")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            assert_unavailable(client, session)
        assert report(client, session, RESULT["observations"], ONCE)["revision"] == 2


def test_any_number_of_copies_of_a_stateless_request_may_come_at_once(client):
    async def copies():
        transport = httpx.ASGITransport(client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as sender:
            posts = (sender.post("/recommend", json=RESULT, headers=ONCE) for _ in range(12))
            return await asyncio.gather(*posts)

    assert [reply.status_code for reply in client.portal.call(copies)] == [200] * 12
    assert sql(client, "SELECT body FROM replies") == [(None,)]
