"""A service with a long history against a new one, and then with a heavy caller."""

import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.load import heavy_caller, history
from benchmarks.load.clinic import ENVIRONMENT, KEY, Clinic, Databases
from benchmarks.load.traffic import TURN_SECONDS, Connection, Timings, run_round
from tests.support.server import Server


async def _list_sessions(connection: Connection) -> bool:
    await connection.request("GET", "/sessions")
    return True


@contextmanager
def _clinic(url: str) -> Iterator[Clinic]:
    """With some finished work-ups."""
    with Server(None, url, env=ENVIRONMENT) as server:
        clinic = Clinic(server)
        clinic.admit(0.5)
        clinic.observe(Timings(), 60)
        yield clinic


def measure(databases: Databases, rounds: int, events: int) -> dict[str, str]:
    old_url = databases.new()
    with _clinic(databases.new()) as new, _clinic(old_url) as old:
        stored = history.fill(old_url, events)
        observing: dict[Clinic, Timings] = defaultdict(Timings)
        listing: dict[Clinic, Timings] = defaultdict(Timings)
        for _ in range(rounds):
            for clinic in random.sample([new, old], 2):
                clinic.admit(TURN_SECONDS)
                clinic.observe(observing[clinic], TURN_SECONDS)
                port = clinic.server.port
                run_round(port, KEY, _list_sessions, TURN_SECONDS / 5, listing[clinic], 1)
        observe = observing[new].rate / observing[old].rate
        page = listing[old].milliseconds(50) / listing[new].milliseconds(50)
        return {
            "Events in the long history": f"{stored:,}",
            "With it, `/observe` takes": f"{observe:.2f} times as long",
            "With it, the first page of `/sessions` takes": f"{page:.2f} times as long",
        } | heavy_caller.measure(old)
