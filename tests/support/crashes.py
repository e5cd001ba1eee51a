"""Crashes under load, and the check that nothing acknowledged was lost or doubled."""

import itertools
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from tests.support.postgres import Cluster
from tests.support.server import Process, Server
from workup.client import Client, ServiceError, Session
from workup_service.storage.tables import audit

_SENDERS, _SESSIONS, _MOST_RESULTS = 8, 5, 2000
_RESPAWN = Path(__file__).with_name("respawn.py")


class Load:
    """Posts different results for the clinic model, and remembers what became of each."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.sessions = [
            client.create_session(observations={"age": 50}).id for _ in range(_SESSIONS)
        ]
        # The session and revision that each result's reply named.
        self.acknowledged: dict[int, tuple[str, int]] = {}
        self.cut_short = 0
        self._unanswered: list[int] = []
        self._numbers = itertools.count()
        self._latest: tuple[int, Session] | None = None

    def cut_short_by(self, crash: Callable[[], None], delay: float) -> None:
        """Crash while every sender is busy. Each stops at its first request with no answer."""
        flowing = threading.Semaphore(0)

        def send() -> None:
            for number in itertools.islice(self._numbers, _MOST_RESULTS):
                try:
                    self._post(number)
                except ServiceError as error:
                    assert error.status in (None, 503), error
                    self._unanswered.append(number)
                    return
                flowing.release()

        with ThreadPoolExecutor(_SENDERS) as pool:
            senders = [pool.submit(send) for _ in range(_SENDERS)]
            assert all(flowing.acquire(timeout=60) for _ in range(_SENDERS))
            time.sleep(delay)
            crash()
            for sender in senders:
                sender.result()
        assert self._unanswered
        self.cut_short += len(self._unanswered)

    def retry(self) -> None:
        """As a client would: the unanswered requests, and one whose reply it mislaid."""
        assert self._latest is not None
        number, reply = self._latest
        assert self._post(number) == reply
        while self._unanswered:
            self._post(self._unanswered.pop())

    def assert_each_result_counts_once(self, database_url: str) -> None:
        stored = []
        for session in self.sessions:
            events = self.client.events(session)
            assert [event["revision"] for event in events] == list(range(1, len(events) + 1))
            values = [event["observations"]["marker"]["value"] for event in events[1:]]
            stored += [(value, session, revision) for revision, value in enumerate(values, 2)]
            state = self.client.session(session)
            assert (state.revision, state.observations["marker"]) == (len(events), values[-1])
            assert state.cost.spent == 9
        told = [(number, *place) for number, place in self.acknowledged.items()]
        assert sorted(stored) == sorted(told)
        changes = sa.select(sa.func.count()).where(audit.c.action == "observe")
        with sa.create_engine(database_url, poolclass=sa.NullPool).connect() as connection:
            assert connection.scalar(changes.where(audit.c.code.is_(None))) == len(told)

    def _post(self, number: int) -> Session:
        session = self.sessions[number % len(self.sessions)]
        reply = self.client.observe(session, {"marker": number}, idempotency_key=f"result-{number}")
        self.acknowledged.setdefault(number, (reply.id, reply.revision))
        self._latest = number, reply
        return reply


def kill_under_load(models: Path, database_url: str, kills: int) -> Load:
    """`kill -9` the service so many times, and check the results."""
    moments = random.Random(0)
    command = [sys.executable, _RESPAWN, "serve", "--models", models, "--database", database_url]
    with Process(command) as server, Client(server.url, retries=0) as client:
        load = Load(client)
        for _ in range(kills):
            delay = moments.uniform(0, 0.03)
            load.cut_short_by(lambda: server.process.send_signal(signal.SIGUSR1), delay)
            server.process.send_signal(signal.SIGUSR2)
            server.wait_until_ready()
            load.retry()
        load.assert_each_result_counts_once(database_url)
        assert server.log.count('"event": "serving"') == kills + 1
    return load


def fail_over_under_load(models: Path, failovers: int) -> Load:
    """Crash the primary and promote its synchronous standby so many times, and check likewise."""
    moments = random.Random(0)
    with ExitStack() as stack:
        primary = stack.enter_context(Cluster())
        standby = stack.enter_context(Cluster(standby_of=primary))
        url = f"{primary.url},{standby.folder}&target_session_attrs=read-write"
        server = stack.enter_context(Server(models, url))
        load = Load(stack.enter_context(Client(server.url, retries=0)))
        for _ in range(failovers):
            load.cut_short_by(primary.stop, moments.uniform(0, 0.03))
            standby.promote()
            primary, standby = standby, primary
            standby.follow(primary)
            server.wait_until_ready()
            load.retry()
        load.assert_each_result_counts_once(primary.url)
    return load
