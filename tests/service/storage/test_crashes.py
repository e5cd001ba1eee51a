"""Nothing is lost or doubled when real processes die under load."""

from contextlib import ExitStack

import httpx
import pytest
import sqlalchemy as sa

from tests.support.crashes import Load, fail_over_under_load, kill_under_load
from tests.support.postgres import Cluster
from tests.support.server import Server, run_workup
from workup.client import Client, ServiceError

pytestmark = pytest.mark.slow


def test_twenty_kills_under_load_lose_and_double_nothing(described_models, database_url):
    kill_under_load(described_models, database_url, 20)
    verified = run_workup("audit", "verify", "--database", database_url)
    assert verified.returncode == 0, verified.stdout + verified.stderr


def test_failovers_to_a_synchronous_standby_lose_and_double_nothing(described_models):
    assert fail_over_under_load(described_models, 2).cut_short >= 2


def assert_unavailable(url):
    with httpx.Client(base_url=url, timeout=60) as http:
        for reply in (http.post("/sessions", json={}), http.get("/sessions"), http.get("/readyz")):
            assert reply.status_code == 503
            assert reply.headers["Content-Type"] == "application/problem+json"
            assert int(reply.headers["Retry-After"]) > 0
        assert http.get("/healthz").status_code == http.get("/metrics").status_code == 200


def test_the_service_outlives_crashes_of_postgresql(described_models):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster())
        server = stack.enter_context(Server(described_models, cluster.url))
        load = Load(stack.enter_context(Client(server.url, retries=0)))
        for delay in (0, 0.02, 0.04):
            load.cut_short_by(cluster.stop, delay)
            assert_unavailable(server.url)
            cluster.start()
            assert httpx.get(f"{server.url}/readyz", timeout=60).status_code == 200
            load.retry()
        load.assert_each_result_counts_once(cluster.url)


def test_a_locked_sqlite_file_gives_503_until_it_is_free(described_models, tmp_path):
    url = f"sqlite:///{tmp_path / 'workup.db'}"
    with Server(described_models, url, env={"WORKUP_DATABASE_TIMEOUT": "1"}) as server:
        client = Client(server.url, retries=0)
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as other_program:
            other_program.exec_driver_sql("BEGIN EXCLUSIVE")
            assert_unavailable(server.url)
            with pytest.raises(ServiceError, match="503"):
                client.create_session(idempotency_key="once")
        with Client(server.url) as patient_client:
            created = patient_client.create_session(idempotency_key="once")
            assert [session.id for session in patient_client.sessions()] == [created.id]
        client.close()
