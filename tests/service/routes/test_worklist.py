"""The worklist's order, filters and search, on both databases."""

from tests.support.service import key_headers, report, sql, start


def listed(client, headers=None, **query):
    page = client.post("/worklist", json=query, headers=headers).raise_for_status().json()
    return [session["patient_ref"] for session in page["sessions"]]


def test_search_ignores_letter_case_and_takes_wildcards_as_text(client):
    for reference in ("ÅSA-7", "100%", "a_b", "axb"):
        start(client, patient_ref=reference)
    assert listed(client, search="åsa") == ["ÅSA-7"]
    assert listed(client, search="%") == ["100%"]
    assert listed(client, search="A_B") == ["a_b"]
    assert listed(client, key_headers(client, tenant="other")) == []


def test_pages_run_from_the_waiting_to_the_closed(client):
    first, _, third = (start(client, patient_ref=name) for name in "abc")
    client.post(f"/sessions/{third['id']}/cancel", json={"reason": "A slip"})
    report(client, first, pending=[first["next"]["test"]])
    names, cursor = [], None
    for _ in range(3):
        page = client.post("/worklist", json={"limit": 1, "cursor": cursor}).json()
        names, cursor = [*names, page["sessions"][0]["patient_ref"]], page["next_cursor"]
    assert (names, cursor) == (["b", "a", "c"], None)
    assert listed(client, status="awaiting_result") == ["a"]
    assert listed(client, status="needs_decision") == ["b"]


def test_an_order_keeps_its_time_until_it_ends(client):
    session = start(client)
    first = report(client, session, pending=["marker"])
    second = report(client, session, pending=["marker", "scan"])
    assert second["ordered_at"] == {"marker": first["updated_at"], "scan": second["updated_at"]}
    assert report(client, session, {"marker": 5}, available=["scan"])["ordered_at"] == {}


def test_an_unchanged_board_shows_no_session_and_audits_none(client):
    session = start(client)
    digest = client.post("/worklist", json={}).json()["digest"]
    assert listed(client, unless=digest) == []
    audited = sql(client, "SELECT session_id FROM audit WHERE action = 'read_worklist' ORDER BY id")
    assert audited == [(session["id"],), (None,)]
    report(client, session, {"age": 50})
    assert listed(client, unless=digest) == [None]
