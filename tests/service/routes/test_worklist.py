"""The worklist's order, filters and search, on both databases."""

import pytest

from tests.support.committee import RED_FLAGS, clinic_model_under
from tests.support.protocols import following
from tests.support.serial import serial_model, taken
from tests.support.service import key_headers, report, running, sql, start
from workup import save_model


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
    start(client, patient_ref="d")
    pages = [client.post("/worklist", json={"limit": 1, "offset": n}).json() for n in range(4)]
    assert [page["sessions"][0]["patient_ref"] for page in pages] == ["b", "a", "d", "c"]
    assert [(page["more"], page["total"]) for page in pages] == [(True, 3)] * 3 + [(False, 3)]
    assert listed(client, order="newest") == ["d", "b", "a", "c"]
    assert listed(client, offset=4) == []
    assert listed(client, status="awaiting_result") == ["a"]
    assert listed(client, status="needs_decision") == ["b", "d"]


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


def test_a_number_is_found_without_its_system_and_a_patient_only_whole(client):
    for reference, number in (("a", "5001"), ("b", "71130")):
        start(client, patient_ref=reference, identifiers=[{"system": "1.113", "value": number}])
    assert listed(client, search="113") == ["b"]
    assert (listed(client, patient="5001"), listed(client, patient="500")) == (["a"], [])
    [session] = client.get("/sessions", params={"patient_ref": "a"}).json()["sessions"]
    client.post(f"/sessions/{session['id']}/cancel", json={"reason": "A slip"})
    assert listed(client, patient="a") == []


def test_a_red_flag_stays_on_top_through_a_withdrawal_until_it_is_acknowledged(
    models, database_url
):
    save_model(clinic_model_under(RED_FLAGS), models / "flags")
    with running(models, database_url) as client:
        known = {"age": 60, "enzyme": 150}
        flagged = start(client, model="flags", patient_ref="flag", observations=known)
        start(client, model="clinic", patient_ref="other")
        withdrawal = {"version": flagged["model"]["version"], "reason": "It misses sepsis"}
        client.post("/models/flags/withdraw", json=withdrawal).raise_for_status()

        top = client.post("/worklist", json={}).json()["sessions"][0]
        assert (top["patient_ref"], top["status"], top["diagnosis"]) == ("flag", "closed", None)
        assert top["display"]["red_flags"] == ["Call the surgeon"]
        assert client.post("/worklist", json={"search": "oth"}).json()["red_flags_elsewhere"] == 1

        after = client.post(f"/sessions/{flagged['id']}/acknowledge", json={}).json()
        assert after["display"]["state"] == "withdrawn"
        assert listed(client) == ["other", "flag"]


@pytest.mark.parametrize(
    ("minutes_ago", "timing", "missed"),
    [(10, "not_yet", 0), (60, "due", 0), (80, "closing", 0), (200, "overdue", 1)],
)
def test_an_advised_repeat_is_timed_and_counted(tmp_path, sqlite_url, minutes_ago, timing, missed):
    save_model(serial_model(), tmp_path / "serial")
    with running(tmp_path / "serial", sqlite_url) as client:
        session = start(client, observations={"trop": taken(30, 20)})
        redated = taken(30, minutes_ago) | {"corrects": session["results"][0]["id"]}
        [repeat] = report(client, session, {"trop": redated})["display"]["repeats"]
        done = start(client, observations={"trop": taken(30, 60)})
        report(client, done, {"trop": taken(42, 0)})
        figures = client.get("/models/serial/monitoring").json()
    assert (repeat["test"], repeat["timing"]) == ("Second troponin", timing)
    counts = {"in_time": 1, "missed": missed, "outside_window": 0}
    assert figures["repeats"] == {"Second troponin": counts}
    assert figures["pathway_alone"]["lacking"] == {"Second troponin": 1}
    assert figures["derived"] == {"rise": {"exact": 1, "ranges": 0, "quartiles": [12, 12, 12]}}


def test_a_disputed_rule_out_needs_a_decision_until_it_is_acknowledged(tmp_path, sqlite_url):
    save_model(following(), tmp_path / "clinic")
    with running(tmp_path / "clinic", sqlite_url) as client:
        low = {"age": 40, "pain": "none", "enzyme": 70}
        session = start(client, patient_ref="p", observations=low)
        assert listed(client, status="needs_decision") == []
        disputed = report(client, session, {"size": 31, "density": 50})
        assert (disputed["display"]["state"], disputed["needs_acknowledgement"]) == ("disputed", 1)
        assert listed(client, status="needs_decision") == ["p"]
        client.post(f"/sessions/{session['id']}/acknowledge", json={}).raise_for_status()
        report(client, session, {"age": 41})
        assert listed(client, status="needs_decision") == []


def test_a_contraindicated_order_needs_a_decision_until_it_is_cancelled(tmp_path, sqlite_url):
    save_model(clinic_model_under({}), tmp_path / "clinic")
    with running(tmp_path / "clinic", sqlite_url) as client:
        well = {"age": 40, "pain": "none", "enzyme": 40, "marker": 2}
        session = start(client, patient_ref="p", observations=well)
        report(client, session, pending=["scan"])
        barred = report(client, session, {"pregnant": "yes"})
        assert (barred["status"], barred["display"]["to_cancel"]) == ("diagnosed", ["scan"])
        assert listed(client, status="needs_decision") == ["p"]
        report(client, session, available=["scan"])
        assert listed(client, status="needs_decision") == []
