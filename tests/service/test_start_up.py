import json
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.config import Config
from alembic.runtime.migration import MigrationContext

from tests.support.postgres import fresh_database
from tests.support.server import WORKUP, Server, free_port
from tests.support.service import command, running, sql, start
from workup import SettingsError
from workup.bundled_files import bundled
from workup_service.settings import load_settings
from workup_service.storage.tables import metadata


def test_the_migrations_build_the_declared_tables(client):
    with client.app.state.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_that_start_at_once_migrate_safely(database_url):
    create = [*WORKUP, "keys", "create", "--database", database_url]
    processes = [subprocess.Popen(create, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({process.communicate()[0] for process in processes}) == 3
    assert [process.returncode for process in processes] == [0, 0, 0]


def test_only_serve_and_migrate_change_an_older_schema(database_url, workup):
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(bundled("migrations")))
        upgrade(config, "0003")
    for line in ("purge --dry-run", "purge", "keys create", "keys list", "audit verify"):
        code, _, said = workup(*line.split())
        assert (code, "workup migrate" in said) == (2, True), line
    with engine.connect() as connection:
        assert MigrationContext.configure(connection).get_current_revision() == "0003"
    assert "Migrated" in workup("migrate")[1]
    assert "up to date" in workup("migrate")[1]
    assert workup("purge", "--dry-run")[0] == 0


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_another_postgresql_encoding_is_refused_by_name(models, postgres_server, encoding):
    options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
    with (
        fresh_database(postgres_server, options) as url,
        pytest.raises(SettingsError, match=f"encoding {encoding}"),
    ):
        running(models, url).__enter__()


def test_postgresql_may_default_to_another_date_style_and_client_encoding(models, postgres_url):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        for setting in ("DateStyle = German", "client_encoding = LATIN1"):
            connection.exec_driver_sql(f"ALTER DATABASE {engine.url.database} SET {setting}")
    with running(models, postgres_url) as client:
        session = start(client, patient_ref="Łukasz")
        [entry] = client.get("/audit", params={"session_id": session["id"]}).json()["entries"]
        assert (session["patient_ref"], entry["at"]) == ("Łukasz", session["created_at"])


def test_commits_wait_for_the_disk_even_where_postgresql_is_set_not_to(models, postgres_url):
    lax = sa.make_url(postgres_url).update_query_dict({"options": "-c synchronous_commit=off"})
    with running(models, lax.render_as_string(hide_password=False)) as client:
        store, show = client.app.state.store, sa.text("SHOW synchronous_commit")
        assert store.run_now(lambda tx: tx.read(show).scalar()) == "off"
        assert store.run_now(lambda tx: tx.sql.scalar(show)) == "on"


def test_the_port_that_kubernetes_sets_for_a_service_is_ignored(monkeypatch):
    monkeypatch.setenv("WORKUP_PORT", "tcp://10.0.0.11:80")
    assert (load_settings().port, load_settings(port=81).port) == (8000, 81)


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
        (["audit", "verify"], {}, "no database at /"),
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
    opened = {line["event"]: line.get("database") for line in map(json.loads, log.splitlines())}
    assert opened["database_opened"] == opened["open_to_local_callers"]
    assert Path(opened["database_opened"]).is_absolute()
    requests = [line for line in map(json.loads, log.splitlines()) if line["event"] == "request"]
    assert [line["route"] for line in requests[-2:]] == ["/sessions/{id}", None]
    assert all(line["request_id"] for line in requests)
