"""Durable /observe on both databases: against a bare route, with a long history or a heavy caller.

    python -m benchmarks.load

The things compared take short turns, so that whatever else the machine does slows all alike.
"""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.load import bare, heavy_caller, history
from benchmarks.load.clinic import ENVIRONMENT, KEY, Clinic, processor_seconds
from benchmarks.load.traffic import Connection, Timings, run_round
from tests.support.postgres import Cluster, fresh_database
from tests.support.server import Process, Server

_TURN_SECONDS = 1.0
_DATABASES = ("SQLite", "PostgreSQL")


async def _change_a_row(connection: Connection) -> bool:
    body = {"observations": {"age": random.uniform(30, 80)}}
    await connection.request("POST", f"/states/{random.randrange(bare.ROWS)}", body)
    return True


async def _list_sessions(connection: Connection) -> bool:
    await connection.request("GET", "/sessions")
    return True


def measure(kind: str, rounds: int, events: int) -> dict[str, str]:
    with ExitStack() as stack:
        if kind == "SQLite":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workup-load-")))
            urls = [f"sqlite:///{folder}/{number}.db" for number in range(4)]
            pids = {}
        else:
            cluster = stack.enter_context(Cluster(durable=True))
            urls = [stack.enter_context(fresh_database(cluster.url)) for _ in range(4)]
            pids = {"database": cluster.pid}
        variant = Server(None, urls[3], workers=2, env=ENVIRONMENT)
        plain = stack.enter_context(Process([sys.executable, bare.__file__, "--database", urls[0]]))
        servers = (*(Server(None, url, env=ENVIRONMENT) for url in urls[1:3]), variant)
        new, old, varied = (Clinic(stack.enter_context(server)) for server in servers)
        for clinic in (new, old):
            clinic.admit(0.5)
            clinic.observe(Timings(), 60)
        print(f"{kind}: storing {events:,} events", file=sys.stderr)
        stored = history.fill(urls[2], events)

        def listing(clinic: Clinic, timings: Timings, seconds: float) -> None:
            run_round(clinic.server.port, KEY, _list_sessions, seconds / 5, timings, 1)

        turns: dict[str, Callable[[Timings, float], None]] = {
            "bare": lambda timings, s: run_round(plain.port, KEY, _change_a_row, s, timings),
            "observe": new.observe,
            "old observe": old.observe,
            "variant": varied.observe,
            "list": partial(listing, new),
            "old list": partial(listing, old),
        }
        print(f"{kind}: {rounds} rounds", file=sys.stderr)
        pids["worker"] = new.server.process.pid
        timings: dict[str, Timings] = defaultdict(Timings)
        used: dict[str, float] = defaultdict(float)
        for number in range(rounds + 1):
            for clinic in (new, old, varied):
                clinic.admit(_TURN_SECONDS)
            for name in random.sample(list(turns), len(turns)):
                before = {who: processor_seconds(pid) for who, pid in pids.items()}
                turns[name](timings[name], _TURN_SECONDS)
                for who in pids if name == "observe" else ():
                    used[who] += processor_seconds(pids[who]) - before[who]
            if number == 0:
                # That round warmed everything up.
                timings.clear()
                used.clear()
        print(f"{kind}: a heavy caller", file=sys.stderr)
        return _rows(kind, timings, used, stored) | heavy_caller.measure(old)


def _rows(
    kind: str, timings: dict[str, Timings], used: dict[str, float], stored: int
) -> dict[str, str]:
    plain, observe, old = timings["bare"], timings["observe"], timings["old observe"]

    def speed(of: Timings) -> str:
        return f"{of.rate:.0f}/s, {of.milliseconds(50):.0f} ms, {of.milliseconds(99):.0f} ms"

    count = len(observe.latencies)
    short, long = timings["list"].milliseconds(50), timings["old list"].milliseconds(50)
    return {
        "Bare route: rate, median, p99": speed(plain),
        "`/observe`: rate, median, p99": speed(observe),
        "Rate against the bare route": f"{observe.rate / plain.rate:.2f}",
        "p99 against the bare route": f"{observe.milliseconds(99) / plain.milliseconds(99):.2f}",
        **{
            f"Processor time of the {who}, per request": f"{1000 * seconds / count:.2f} ms"
            for who, seconds in used.items()
        },
        "Rate with two workers": f"{timings['variant'].rate / observe.rate:.2f} times",
        "Events in the long history": f"{stored:,}",
        "With it, `/observe` takes": f"{observe.rate / old.rate:.2f} times as long",
        "With it, the first page of `/sessions` takes": f"{long / short:.2f} times as long",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("--database", choices=list(_DATABASES), help="by default both")
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 101), metavar="N")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    kinds = [options.database] if options.database else list(_DATABASES)
    columns = [measure(kind, options.rounds, options.events) for kind in kinds]
    print(f"| | {' | '.join(kinds)} |")
    print("|---" * (len(kinds) + 1) + "|")
    for row in dict.fromkeys(row for column in columns for row in column):
        print(f"| {row} | {' | '.join(column.get(row, '') for column in columns)} |")


if __name__ == "__main__":
    main()
