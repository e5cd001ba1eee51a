"""The backup and restore steps of docs/operations.md, on a service that is running."""

import subprocess

from sqlalchemy import make_url

from tests.support.postgres import fresh_database, require_binaries
from tests.support.service import command, key_headers, running
from workup.client import Client


def assert_restores(models, database_url, back_up_and_restore):
    with running(models, database_url) as http:
        key = key_headers(http)["Authorization"].split()[1]
        client = Client("http://localhost", key, http=http)
        id = client.create_session(observations={"age": 50}).id
        before = client.observe(id, {"enzyme": 90}, idempotency_key="first")
        restored_url = back_up_and_restore()
        client.observe(id, {"pain": "dull"})
    # With no model folder: the session's own model is in the backup.
    with running([], restored_url) as http:
        client = Client("http://localhost", key, http=http)
        assert client.session(id) == before
        assert client.observe(id, {"enzyme": 90}, idempotency_key="first") == before
        assert client.observe(id, {"marker": 5}).cost.spent == 12
        assert http.get(f"/sessions/{id}").status_code == 401


def test_a_sqlite_backup_holds_sessions_keys_replies_and_models(
    described_models, sqlite_url, tmp_path, monkeypatch, capsys
):
    backup = tmp_path / "backup.db"

    def copy():
        line = ("backup", backup, "--database", sqlite_url)
        assert command(monkeypatch, capsys, *line)[0] == 0
        first = backup.read_bytes()
        code, _, said = command(monkeypatch, capsys, *line)
        assert (code, "exists" in said, backup.read_bytes()) == (2, True, first)
        assert backup.stat().st_mode & 0o077 == 0
        return f"sqlite:///{backup}"

    assert_restores(described_models, sqlite_url, copy)


def test_so_does_a_postgresql_dump(described_models, postgres_server, postgres_url, tmp_path):
    programs, dump = require_binaries(), tmp_path / "workup.dump"

    def run(program, url, *arguments):
        plain = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
        subprocess.run([programs / program, "--dbname", plain, *arguments], check=True)

    with fresh_database(postgres_server) as empty:

        def copy():
            run("pg_dump", postgres_url, "--format=custom", "--file", dump)
            run("pg_restore", empty, "--no-owner", "--single-transaction", dump)
            return empty

        assert_restores(described_models, postgres_url, copy)
