"""Nothing is lost or doubled when real processes die under load."""

import itertools
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa

from tests.support.postgres import Cluster
from tests.support.server import Process, Server, run_workup
from workup.client import Client, ServiceError
from workup_service.storage.tables import audit

KILLS, SENDERS, MOST_RESULTS = 20, 8, 2000
RESPAWN = Path(__file__).with_name("respawn.py")


class Load:
    """Posts results that are all different, and remembers what became of each."""

    def __init__(self, client, sessions):
        self.client, self.sessions = client, sessions
        self.acknowledged = {}
        self.unanswered = []
        self._numbers = itertools.count()

    def post(self, number):
        session = self.sessions[number % len(self.sessions)]
        return self.client.observe(session, {"marker": number}, idempotency_key=f"result-{number}")

    def cut_short_by(self, crash, delay):
        """Crash while every sender is busy. Each stops at its first request with no answer."""
        flowing = threading.Semaphore(0)

        def send():
            for number in itertools.islice(self._numbers, MOST_RESULTS):
                try:
                    self.acknowledged[number] = self.post(number)
                except ServiceError as error:
                    assert error.status in (None, 503)
                    self.unanswered.append(number)
                    return
                flowing.release()

        with ThreadPoolExecutor(SENDERS) as pool:
            senders = [pool.submit(send) for _ in range(SENDERS)]
            assert all(flowing.acquire(timeout=60) for _ in range(2 * SENDERS))
            time.sleep(delay)
            crash()
            for sender in senders:
                sender.result()
        assert self.unanswered

    def retry(self):
        """As a client would: the unanswered requests, and one whose reply it mislaid."""
        latest = max(self.acknowledged)
        assert self.post(latest) == self.acknowledged[latest]
        while self.unanswered:
            number = self.unanswered.pop()
            self.acknowledged[number] = self.post(number)

    def assert_each_result_counts_once(self, database_url):
        stored = []
        for session in self.sessions:
            events = self.client.events(session)
            assert [event["revision"] for event in events] == list(range(1, len(events) + 1))
            values = [event["observations"]["marker"]["value"] for event in events[1:]]
            stored += [(value, session, revision) for revision, value in enumerate(values, 2)]
            state = self.client.session(session)
            assert (state.revision, state.observations["marker"]) == (len(events), values[-1])
            assert state.cost.spent == 9
        told = [(number, reply.id, reply.revision) for number, reply in self.acknowledged.items()]
        assert sorted(stored) == sorted(told)
        changes = sa.select(sa.func.count()).where(audit.c.action == "observe")
        with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
            assert connection.scalar(changes.where(audit.c.code.is_(None))) == len(told)


def load_on(client):
    return Load(client, [client.create_session(observations={"age": 50}).id for _ in range(5)])


def test_twenty_kills_under_load_lose_and_double_nothing(described_models, database_url):
    moments = random.Random(0)
    command = [
        sys.executable,
        RESPAWN,
        "serve",
        "--models",
        described_models,
        "--database",
        database_url,
    ]
    with Process(command) as server, Client(server.url, retries=0) as client:
        load = load_on(client)
        for _ in range(KILLS):
            delay = moments.uniform(0, 0.05)
            load.cut_short_by(lambda: server.process.send_signal(signal.SIGUSR1), delay)
            server.process.send_signal(signal.SIGUSR2)
            server.wait_until_ready()
            load.retry()
        load.assert_each_result_counts_once(database_url)
        assert server.log.count('"event": "serving"') == KILLS + 1
    verified = run_workup("audit", "verify", "--database", database_url)
    assert verified.returncode == 0, verified.stdout + verified.stderr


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
        load = load_on(stack.enter_context(Client(server.url, retries=0)))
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
