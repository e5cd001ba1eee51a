"""Opens an archive's databases and sends to them, both for `keep.py` and for the tests."""

import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tests.support.hospital import reasons, verdict
from tests.support.postgres import fresh_database

# Each database was filled separately, so each has its own ids and its own record of replies.
REPLIES = {"sqlite": "replies.json", "postgresql": "postgresql-replies.json"}


def read_json(path):
    return json.loads(path.read_text("utf-8"))


@contextmanager
def restored(folder, postgres_server=None):
    """The URL of a fresh copy of the archive's SQLite file or, given a server, of its dump."""
    if postgres_server is None:
        with tempfile.TemporaryDirectory() as name:
            yield f"sqlite:///{shutil.copy(folder / 'workup.db', Path(name))}"
        return
    with fresh_database(postgres_server) as url:
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            # The driver's own call, which takes many statements and reads no placeholders.
            connection.connection.execute((folder / "postgresql.sql").read_text("utf-8"))
        yield url


def send(client, session_url, request):
    """What a request did, apart from clock times and wording, which may differ between runs."""
    reply = client.post(**request)
    session = client.get(session_url).json()
    facts = ("revision", "status", "observations", "originals", "observed_at", "pending")
    effect = {name: session[name] for name in (*facts, "unavailable", "probabilities")}
    effect |= {
        "spent": session["cost"]["spent"],
        "next": session["next"] and session["next"]["test"],
        "warnings": [warning["code"] for warning in session["warnings"]],
    }
    if reply.is_error:
        return effect | {"refused": reply.json()["code"]}
    if request["url"].endswith("/hl7"):
        return effect | {"verdict": verdict(reply), "skipped": reasons(reply)}
    if request["url"].endswith("/fhir"):
        return effect | {"used": reply.json()["used"], "skipped": reasons(reply.json())}
    return effect
