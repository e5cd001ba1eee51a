"""Durable /observe against a bare route, and a long history against none, on both databases.

    python -m benchmarks.load

The things compared take short turns, so that whatever else the machine does slows all alike.
"""

import argparse
import random
import secrets
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.load import bare, history
from benchmarks.load.patients import Patients
from benchmarks.load.traffic import CONNECTIONS, Connection, Step, Timings, run_round
from tests.support.postgres import Cluster, fresh_database
from tests.support.server import Process, Server
from workup import load_model
from workup.bundled_files import bundled

_TURN_SECONDS = 1.0
# More than one turn can finish, on any machine that this has been run on.
_WAITING = 300
_KEY = secrets.token_urlsafe(32)


class Clinic:
    """One worker of `workup serve`, with a key, and its waiting room."""

    def __init__(self, server: Server) -> None:
        self.port = server.port
        self.patients = Patients(load_model(bundled("models") / "heart"))

    def admit(self, wanted: int) -> None:
        run_round(self.port, _KEY, partial(self.patients.arrive, wanted=wanted), 60, Timings())

    def observe(self, timings: Timings, seconds: float = _TURN_SECONDS) -> None:
        run_round(self.port, _KEY, self.patients.observe, seconds, timings)


async def _change_a_row(connection: Connection) -> bool:
    body = {"observations": {"age": random.uniform(30, 80)}}
    await connection.request("POST", f"/states/{random.randrange(bare.ROWS)}", body)
    return True


async def _list_sessions(connection: Connection) -> bool:
    await connection.request("GET", "/sessions")
    return True


def _new_databases(kind: str, stack: ExitStack) -> list[str]:
    if kind == "SQLite":
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workup-load-")))
        return [f"sqlite:///{folder / name}.db" for name in ("bare", "new", "old")]
    cluster = stack.enter_context(Cluster(durable=True))
    return [stack.enter_context(fresh_database(cluster.url)) for _ in range(3)]


def measure(kind: str, rounds: int, events: int) -> tuple[dict[str, Timings], int]:
    with ExitStack() as stack:
        bare_url, new_url, old_url = _new_databases(kind, stack)
        plain = stack.enter_context(
            Process([sys.executable, bare.__file__, "--database", bare_url])
        )
        env = {"WORKUP_BOOTSTRAP_KEY": _KEY}
        new = Clinic(stack.enter_context(Server(None, new_url, env=env)))
        old = Clinic(stack.enter_context(Server(None, old_url, env=env)))
        for clinic in (new, old):
            clinic.admit(200)
            clinic.observe(Timings(), 60)
        print(f"{kind}: storing {events:,} events", file=sys.stderr)
        stored = history.fill(old_url, events)

        def turn(port: int, step: Step, timings: Timings, connections: int, share: float) -> None:
            run_round(port, _KEY, step, share * _TURN_SECONDS, timings, connections)

        print(f"{kind}: {rounds} rounds", file=sys.stderr)
        timings: dict[str, Timings] = defaultdict(Timings)
        for number in range(rounds + 1):
            new.admit(_WAITING)
            old.admit(_WAITING)
            turns = [
                partial(turn, plain.port, _change_a_row, timings["bare"], CONNECTIONS, 1),
                partial(new.observe, timings["observe"]),
                partial(old.observe, timings["old observe"]),
                partial(turn, new.port, _list_sessions, timings["list"], 1, 0.2),
                partial(turn, old.port, _list_sessions, timings["old list"], 1, 0.2),
            ]
            for take_turn in random.sample(turns, len(turns)):
                take_turn()
            if number == 0:
                timings.clear()  # That round warmed everything up.
    return timings, stored


def _column(timings: dict[str, Timings], stored: int) -> dict[str, str]:
    plain, observe, old = timings["bare"], timings["observe"], timings["old observe"]

    def speed(of: Timings) -> str:
        return f"{of.rate:.0f}/s, {of.milliseconds(50):.0f} ms, {of.milliseconds(99):.0f} ms"

    short, long = timings["list"].milliseconds(50), timings["old list"].milliseconds(50)
    return {
        "Bare route: rate, median, p99": speed(plain),
        "`/observe`: rate, median, p99": speed(observe),
        "**Rate against the bare route** (target: 0.7 or more)": f"{observe.rate / plain.rate:.2f}",
        "**p99 against the bare route** (target: 2 or less)": (
            f"{observe.milliseconds(99) / plain.milliseconds(99):.2f}"
        ),
        "Events in the long history": f"{stored:,}",
        "`/observe` with that history": speed(old),
        "**`/observe` slower by** (target: 1.5 or less)": f"{observe.rate / old.rate:.2f}",
        "First page of `/sessions`, median: without, with": f"{short:.1f} ms, {long:.1f} ms",
        "**First page slower by** (target: 1.5 or less)": f"{long / short:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("--database", choices=("SQLite", "PostgreSQL"), help="by default both")
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 101), metavar="N")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    kinds = [options.database] if options.database else ["SQLite", "PostgreSQL"]
    columns = [_column(*measure(kind, options.rounds, options.events)) for kind in kinds]
    print(f"| | {' | '.join(kinds)} |")
    print("|---" * (len(kinds) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
