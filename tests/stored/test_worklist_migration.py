"""Sessions from before the worklist take the places on it that today's rules give them."""

import json
import shutil
from itertools import takewhile

import pytest
from sqlalchemy import NullPool, create_engine, select, text

from tests.stored.archive import REPLIES, read_json, restored
from tests.stored.test_stored import ARCHIVES
from tests.support.service import running
from workup_service.sessions import awaits_result, needs_decision, search_text, urgency
from workup_service.storage import load_session
from workup_service.storage.tables import sessions


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migration_agrees_with_the_rules(kind, request, tmp_path):
    shutil.unpack_archive(ARCHIVES["format-1-hospital"], tmp_path)
    server = request.getfixturevalue("postgres_server") if kind == "postgresql" else None
    with (
        restored(tmp_path, server) as url,
        running([], url) as client,
        client.app.state.store.engine.connect() as connection,
    ):
        rows = connection.execute(select(sessions)).all()
    assert len({row.urgency for row in rows}) == 3
    for row in rows:
        session = load_session(row.state)
        assert (row.urgency, row.search_text) == (urgency(session), search_text(session))
        assert row.awaiting_result == awaits_result(session)
        assert row.needs_decision == needs_decision(session)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_red_flag_whose_model_was_withdrawn_returns_to_the_top(kind, request, tmp_path):
    shutil.unpack_archive(ARCHIVES["release-0.2.0"], tmp_path)
    server = request.getfixturevalue("postgres_server") if kind == "postgresql" else None
    with restored(tmp_path, server) as url:
        with create_engine(url, poolclass=NullPool).begin() as connection:
            query = text("SELECT state FROM sessions WHERE closed_reason = 'withdrawn'")
            old = json.loads(connection.execute(query).scalars().first())
            old["answer"]["warnings"].append({"code": "red_flag", "message": "Call the surgeon"})
            update = text("UPDATE sessions SET state = :state WHERE id = :id")
            connection.execute(update, {"state": json.dumps(old), "id": old["id"]})
        with running([], url) as client:
            client.headers.update(read_json(tmp_path / REPLIES[kind])["headers"])
            queries = ({}, {"status": "needs_decision"})
            boards = [client.post("/worklist", json=query).json()["sessions"] for query in queries]
    for board in boards:
        on_top = takewhile(lambda session: session["display"]["red_flags"], board)
        assert old["id"] in [session["id"] for session in on_top]
