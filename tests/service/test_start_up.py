import json
import socket
import subprocess

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from tests.support.server import WORKUP, Server, free_port
from tests.support.service import command, running, sql, start
from workup import SettingsError
from workup_service.storage.tables import metadata


def test_the_migrations_build_the_declared_tables(client):
    with client.app.state.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_that_start_at_once_migrate_safely(database_url):
    create = [*WORKUP, "keys", "create", "--database", database_url]
    processes = [subprocess.Popen(create, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({process.communicate()[0] for process in processes}) == 3
    assert [process.returncode for process in processes] == [0, 0, 0]


def test_a_newer_schema_is_refused(client, models, database_url):
    sql(client, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SettingsError, match="Upgrade workup"):
        running(models, database_url).__enter__()


@pytest.mark.parametrize("probe", ["/healthz", "/readyz"])
def test_a_probe_answers_head_too(api, probe):
    assert api.head(probe).status_code == api.get(probe).status_code == 200


def test_a_new_sqlite_file_is_private(models, sqlite_url, tmp_path):
    with running(models, sqlite_url):
        assert {path.stat().st_mode & 0o077 for path in tmp_path.glob("workup.db*")} == {0}


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["serve", "--models", "nowhere"], {}, "no model folder in nowhere"),
        (["serve", "--database", "mysql://u:hunter2@localhost/d"], {}, "not supported"),
        (["serve", "--database", "postgresql://u:hunter2@/d?host=/nowhere"], {}, "Cannot use"),
        (["serve", "--database", "sqlite://"], {}, "in memory"),
        (["serve", "--database", "nowhere/workup.db"], {}, "Cannot use"),
        (["serve", "--database", "notes.txt"], {}, "not a database"),
        (["serve", "--workers", 0], {}, "--workers"),
        (["serve"], {"WORKUP_RATE_LIMIT": "fast"}, "WORKUP_RATE_LIMIT"),
        (["serve"], {"WORKUP_BOOTSTRAP_KEY": "hunter2"}, "WORKUP_BOOTSTRAP_KEY"),
        (["serve"], {"WORKUP_JWT_ISSUER": "x"}, "WORKUP_JWT_AUDIENCE"),
        (["serve"], {"WORKUP_JWT_ALGORITHMS": "HS256"}, "RS256"),
        (["audit", "verify"], {}, "no database at workup.db"),
    ],
)
def test_a_mistake_gets_one_plain_message(
    arguments, environment, words, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    # The log's thread would outlive the command, and take the lines that later tests look for.
    monkeypatch.setattr("workup_service.logs.lines.write_in_background", lambda: None)
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    for name, value in (environment | {"WORKUP_PORT": str(free_port())}).items():
        monkeypatch.setenv(name, value)
    code, _, said = command(monkeypatch, capsys, *arguments)
    assert (code, said.count("\n")) == (2, 1)
    assert words in said
    assert "hunter2" not in said


def test_a_busy_port_gets_one_plain_message(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, said = command(monkeypatch, capsys, "serve", "--port", taken.getsockname()[1])
    assert (code, "--port" in said) == (2, True)


def test_a_real_server_logs_json_with_no_patient_data(models):
    with Server(models) as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        start(http, patient_ref="SECRET", observations={"enzyme": 123.4567})
        http.get("/sessions?patient=SECRET", headers={"Authorization": "Bearer SECRET"})
        http.get("/sessions/SECRET")
        http.get("/SECRET")
        server.stop()
        log = server.log
    assert "SECRET" not in log
    assert "123.4567" not in log
    requests = [line for line in map(json.loads, log.splitlines()) if line["event"] == "request"]
    assert [line["route"] for line in requests[-2:]] == ["/sessions/{id}", None]
    assert all(line["request_id"] for line in requests)
