"""A merge that an earlier release noted only on a session becomes a fact about the patient."""

import json
import shutil

import pytest
from sqlalchemy import create_engine, text

from tests.stored.archive import REPLIES, read_json, restored
from tests.stored.test_stored import ARCHIVES
from tests.support.service import running, sql, start


def numbers(**by_system):
    return [{"system": system, "value": value} for system, value in by_system.items()]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_stored_merge_is_recovered(kind, request, tmp_path):
    shutil.unpack_archive(ARCHIVES["release-0.2.0"], tmp_path)
    server = request.getfixturevalue("postgres_server") if kind == "postgresql" else None
    with restored(tmp_path, server) as url:
        engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        with engine.begin() as connection:
            query = "SELECT id, model, state FROM sessions WHERE tenant = 'default' ORDER BY id"
            id, model, state = connection.execute(text(query)).first()
            # As that release left a session whose merge also replaced a placeholder.
            moved = {"identifiers": numbers(G="new", N="9"), "former": numbers(G="old", N="000")}
            state = json.dumps(json.loads(state) | {"patient": {"ref": None} | moved})
            update = text("UPDATE sessions SET state = :state WHERE id = :id")
            connection.execute(update, {"state": state, "id": id})
        engine.dispose()
        with running([], url) as client:
            client.headers.update(read_json(tmp_path / REPLIES[kind])["headers"])
            theirs = start(client, model=model, identifiers=numbers(G="old"))
            another = start(client, model=model, identifiers=numbers(G="other", N="000"))
            closed = "SELECT status = 'closed', closed_at IS NOT NULL FROM sessions"
            assert set(sql(client, closed)) == {(True, True), (False, False)}
    assert theirs["identifiers"] == numbers(G="new")
    assert another["identifiers"] == numbers(G="other", N="000")
