"""Sessions from before the worklist take the places on it that today's rules give them."""

import shutil

import pytest
from sqlalchemy import select

from tests.stored.archive import restored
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
