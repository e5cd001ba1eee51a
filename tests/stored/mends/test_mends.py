"""Advice that a later release corrected is never taken for tampering, nor the reverse."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.service import report, running, start
from tests.support.tables import workup
from workup.decision import ENGINE_VERSION


@pytest.fixture
def database(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("before-mends.zip"), tmp_path)
    assert workup("migrate", "--database", tmp_path / "workup.db").code == 0
    return tmp_path / "workup.db"


def verify(database):
    return workup("audit", "verify", "--database", database)


def tamper(database, model, edit):
    """Edits the last event of the model's newest session, and that session's state to match."""
    with closing(sqlite3.connect(database)) as connection, connection:
        session, state = connection.execute(
            "SELECT id, state FROM sessions WHERE model = ? ORDER BY id DESC", (model,)
        ).fetchone()
        state = json.loads(state)
        where = "WHERE session_id = ? AND revision = ?", (session, state["revision"])
        [[event]] = connection.execute(f"SELECT document FROM events {where[0]}", where[1])
        edit(event := json.loads(event))
        state["logged_answer"] = event["logged_answer"]
        connection.execute(
            f"UPDATE events SET document = ? {where[0]}", (json.dumps(event), *where[1])
        )
        connection.execute(
            "UPDATE sessions SET state = ? WHERE id = ?", (json.dumps(state), session)
        )


def test_older_advice_is_counted_apart_and_nothing_differs(database):
    done = verify(database)
    assert (done.code, "Differences: 0." in done.out) == (0, True)
    assert "recomputed: 0. From an older engine, checked for consistency: " in done.out


@pytest.mark.parametrize("model", ["floor", "limited", "chained"])
def test_a_changed_answer_of_an_older_engine_is_caught(database, model):
    def overstated(event):
        diagnosis = event["logged_answer"]["diagnosis"]
        (diagnosis.get("best_guess") or diagnosis).update(probability=0.99)

    tamper(database, model, overstated)
    done = verify(database)
    assert (done.code, "differs in" in done.out) == (1, True)


@pytest.mark.parametrize("claimed", [ENGINE_VERSION, 0, ENGINE_VERSION + 1])
def test_a_new_event_cannot_pass_for_advice_of_another_engine(database, claimed):
    with running([], f"sqlite:///{database}") as client:
        session = start(client, model="limited")
        last = report(client, session, {session["next"]["test"]: 0.5})
    assert (last["diagnosis"]["conclusive"], verify(database).code) == (False, 0)

    def as_release_1_advised(event):
        diagnosis = event["logged_answer"]["diagnosis"]
        diagnosis |= diagnosis.pop("best_guess") | {"conclusive": True}
        event["logged_answer"]["status"] = "diagnosed"
        event["engine"] = claimed

    tamper(database, "limited", as_release_1_advised)
    assert verify(database).code == 1


def test_an_old_session_goes_on_with_a_raised_budget_and_still_verifies(database):
    with running([], f"sqlite:///{database}") as client:
        [session] = client.get("/sessions", params={"model": "chained"}).json()["sessions"]
        assert report(client, session, budget=25)["next"]["test"] == "t2"
    done = verify(database)
    assert (done.code, "recomputed: 1. From an older engine" in done.out) == (0, True)
