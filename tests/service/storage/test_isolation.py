"""A fault in the database reaches only those whom it concerns, and passes with its cause."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest
import sqlalchemy as sa

from tests.support.postgres import Cluster
from tests.support.server import Server, free_port
from tests.support.service import command, refusal, report, start
from tests.support.tools import skip_outside_ci
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

TIMEOUT = {"WORKUP_DATABASE_TIMEOUT": "2"}
RESULT = {"observations": {"enzyme": 80}}
UNAVAILABLE = (503, "unavailable")
OUR_BACKENDS = (
    "SELECT pid FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


@contextmanager
def serving(models, url):
    server = Server(models, url, env=TIMEOUT)
    with server, httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http:
        http.server = server
        yield http


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def on_postgresql(described_models, cluster):
    with serving(described_models, cluster.url) as http:
        yield http


@pytest.fixture(scope="module")
def sqlite_file(tmp_path_factory):
    return tmp_path_factory.mktemp("isolation") / "workup.db"


@pytest.fixture(scope="module")
def on_sqlite(described_models, sqlite_file):
    with serving(described_models, f"sqlite:///{sqlite_file}") as http:
        yield http


def observe(http, session):
    return http.post(f"/sessions/{session['id']}/observe", json=RESULT)


@contextmanager
def holding(cluster, statement):
    with sa.create_engine(cluster.url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(statement)
        yield


def test_locked_rows_hold_up_only_their_own_sessions(on_postgresql, cluster):
    """More sessions are locked than a worker has connections or threads."""
    http, locked = on_postgresql, [start(on_postgresql) for _ in range(14)]
    ids = ", ".join(f"'{session['id']}'" for session in locked)
    with ThreadPoolExecutor(30) as pool:
        with holding(cluster, f"SELECT 1 FROM sessions WHERE id IN ({ids}) FOR UPDATE"):
            refused = [pool.submit(observe, http, session) for session in locked]
            refused.append(pool.submit(http.delete, f"/sessions/{locked[0]['id']}"))
            other = start(http)
            assert report(http, other, {"age": 50})["revision"] == 2
            assert not all(each.done() for each in refused)
            assert http.get(f"/sessions/{locked[0]['id']}").status_code == 200
            assert {refusal(each.result()) for each in refused} == {UNAVAILABLE}
            assert http.get("/readyz").status_code == 200
            waiting = pool.submit(observe, http, locked[0])
            time.sleep(0.2)
        assert waiting.result().json()["revision"] == 2


def test_a_purge_leaves_a_locked_session_to_the_end(on_postgresql, cluster, monkeypatch, capsys):
    sessions = [start(on_postgresql)["id"] for _ in range(3)]
    monkeypatch.setenv("WORKUP_DATABASE_TIMEOUT", "1")
    with holding(cluster, f"SELECT 1 FROM sessions WHERE id = '{sessions[1]}' FOR UPDATE"):
        purge = ("purge", "--close-after-days", 0, "--database", cluster.url)
        code, _, said = command(monkeypatch, capsys, *purge)
    assert code != 0 and "locked" in said
    states = [on_postgresql.get(f"/sessions/{id}").json()["status"] for id in sessions]
    assert states == ["closed", "awaiting_test", "closed"]


def test_frozen_connections_are_dropped_and_replaced(on_postgresql, cluster):
    session = start(on_postgresql)
    frozen = [pid for (pid,) in cluster.sql(OUR_BACKENDS)]
    assert frozen
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        eventually(lambda: observe(on_postgresql, session).status_code == 200)
        eventually(lambda: on_postgresql.get("/sessions").status_code == 200)
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    # The connection that timed out is closed. The pool replaces the others before it uses them.
    eventually(lambda: set(frozen) - {pid for (pid,) in cluster.sql(OUR_BACKENDS)})


def test_a_statement_that_is_given_up_does_not_stay_on_the_server(on_postgresql, cluster):
    session = start(on_postgresql)
    with holding(cluster, "LOCK TABLE events"):
        assert refusal(observe(on_postgresql, session)) == UNAVAILABLE
        eventually(lambda: cluster.sql("SELECT pid FROM pg_locks WHERE NOT granted") == [])
    assert observe(on_postgresql, session).json()["revision"] == 2


def test_a_read_only_standby_is_unavailable_until_it_is_promoted(on_postgresql, cluster):
    http, session = on_postgresql, start(on_postgresql)
    cluster.stop()
    (cluster.folder / "data" / "standby.signal").touch()
    cluster.start()
    try:
        replies = [observe(http, session), http.get(f"/sessions/{session['id']}")]
        replies += [http.get("/readyz"), http.delete(f"/sessions/{session['id']}")]
        assert {refusal(reply) for reply in replies} == {UNAVAILABLE}
        assert http.get("/healthz").status_code == 200
    finally:
        cluster.promote()
    assert http.get("/readyz").status_code == 200
    assert observe(http, session).json()["revision"] == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_with_the_log_on_it_passes_unaided(on_sqlite):
    http, session, pid = on_sqlite, start(on_sqlite), on_sqlite.server.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    # No file of the server's can grow, or be written beyond its first byte.
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    try:
        replies = [http.get("/readyz"), observe(http, session), http.get("/sessions")]
        assert {refusal(reply) for reply in replies} == {UNAVAILABLE}
        eventually(lambda: "dropped_total 0" not in http.get("/metrics").text)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert http.get("/readyz").status_code == http.get("/healthz").status_code == 200
    assert observe(http, session).json()["revision"] == 2
    eventually(lambda: "log_lines_dropped" in http.server.log)


def test_an_erasure_during_a_backup_holds_nobody_up_and_is_finished_later(on_sqlite, sqlite_file):
    def has_traces():
        return any(b"SECRET" in path.read_bytes() for path in sqlite_file.parent.iterdir())

    http, other = on_sqlite, start(on_sqlite)
    session = start(http, patient_ref="SECRET")
    with closing(sqlite3.connect(sqlite_file, isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM sessions").fetchall()
        assert refusal(http.delete("/sessions/unknown")) == (404, "session_not_found")
        nobody = http.post("/patients/erase", json={"patient_ref": "nobody"})
        assert refusal(nobody) == (404, "session_not_found")
        erasure = http.delete(f"/sessions/{session['id']}").json()
        assert erasure["erased"] == [session["id"]]
        assert "backup" in erasure["still_to_scrub"]
        assert observe(http, other).status_code == 200
        # Not read here: closing the file would drop this process's locks on it.
        assert subprocess.run(["grep", "-qr", "SECRET", sqlite_file.parent]).returncode == 0
    eventually(lambda: not has_traces())


@contextmanager
def pgbouncer(cluster):
    """In transaction mode, handing its three connections to the clients in turn."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        skip_outside_ci("PgBouncer is not installed")
    port, settings = free_port(), cluster.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\npostgres = host={cluster.folder} user=postgres\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    user = "postgres" if os.geteuid() == 0 else None
    with subprocess.Popen([program, settings], user=user, stderr=subprocess.DEVNULL) as process:
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            process.kill()


def test_pgbouncer_in_transaction_mode_works(described_models, cluster):
    def work_up(number):
        session = start(http, {"Idempotency-Key": f"{number}"}, patient_ref=f"pooled-{number}")
        report(http, session, {"age": 50})
        listed = http.get("/sessions", params={"patient_ref": session["patient_ref"]})
        erased = http.delete(f"/sessions/{session['id']}")
        return listed.status_code, erased.status_code

    pool = ThreadPoolExecutor(8)
    with pgbouncer(cluster) as url, serving(described_models, url) as http, pool:
        assert set(pool.map(work_up, range(30))) == {(200, 200)}
