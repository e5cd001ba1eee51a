"""`/observe` against the bare route: one request at a time, and under load."""

import random
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from benchmarks.load import bare
from benchmarks.load.clinic import ENVIRONMENT, KEY, Clinic, Databases, processor_seconds
from benchmarks.load.traffic import CONNECTIONS, TURN_SECONDS, Connection, Timings, run_round
from tests.support.server import Process, Server


@dataclass
class _Totals:
    timings: Timings = field(default_factory=Timings)
    # Processor seconds.
    worker: float = 0.0
    database: float = 0.0

    def each(self, seconds: float) -> float:
        """Milliseconds for one request."""
        return 1000 * seconds / len(self.timings.latencies)


async def _change_a_row(connection: Connection) -> bool:
    body = {"observations": {"age": random.uniform(30, 80)}}
    await connection.request("POST", f"/states/{random.randrange(bare.ROWS)}", body)
    return True


def alone(databases: Databases, rounds: int) -> dict[str, str]:
    totals = _take_turns(databases, rounds, connections=1, workers=(1,))
    plain, observe = totals["bare"], totals["1"]

    def cost(of: _Totals) -> str:
        database = f", {of.each(of.database):.2f} ms" if databases.pid else ""
        return f"{of.each(of.worker):.2f} ms{database}"

    ratio = observe.each(observe.worker) / plain.each(plain.worker)
    return {
        "Alone, bare route: processor time of the worker, the database": cost(plain),
        "Alone, `/observe`: the same": cost(observe),
        "Alone, the worker's time against the bare route": f"{ratio:.2f}",
    }


def under_load(databases: Databases, rounds: int) -> dict[str, str]:
    totals = _take_turns(databases, rounds, connections=CONNECTIONS, workers=(1, 2))
    plain, observe, two = (totals[name].timings for name in ("bare", "1", "2"))

    def speed(of: Timings) -> str:
        return f"{of.rate:.0f}/s, {of.milliseconds(50):.0f} ms, {of.milliseconds(99):.0f} ms"

    costs = (f"{each.each(each.worker):.2f} ms" for each in (totals["bare"], totals["1"]))
    return {
        "Under load, bare route: rate, median, p99": speed(plain),
        "Under load, `/observe`: the same": speed(observe),
        "Under load, the worker's processor time: bare route, `/observe`": ", ".join(costs),
        "Rate against the bare route": f"{observe.rate / plain.rate:.2f}",
        "Rate with two workers": f"{two.rate / observe.rate:.2f} times",
    }


def _take_turns(
    databases: Databases, rounds: int, *, connections: int, workers: tuple[int, ...]
) -> dict[str, _Totals]:
    """The totals of the bare route, and of a service for each number of workers."""
    with ExitStack() as stack:
        command = [sys.executable, bare.__file__, "--database", databases.new()]
        plain = stack.enter_context(Process(command))

        def call_bare(timings: Timings, seconds: float, connections: int) -> None:
            run_round(plain.port, KEY, _change_a_row, seconds, timings, connections)

        turns: dict[str, tuple[Process, Callable[[Timings, float, int], None]]]
        turns, clinics = {"bare": (plain, call_bare)}, []
        for count in workers:
            server = Server(None, databases.new(), workers=count, env=ENVIRONMENT)
            clinics.append(Clinic(stack.enter_context(server)))
            turns[str(count)] = (server, clinics[-1].observe)
        totals: dict[str, _Totals] = defaultdict(_Totals)
        for number in range(rounds + 1):
            for clinic in clinics:
                clinic.admit(TURN_SECONDS)
            for name in random.sample(list(turns), len(turns)):
                (process, turn), total = turns[name], totals[name]
                total.worker -= processor_seconds(process.process.pid)
                total.database -= databases.processor_seconds()
                turn(total.timings, TURN_SECONDS, connections)
                total.worker += processor_seconds(process.process.pid)
                total.database += databases.processor_seconds()
            if number == 0:
                # That round warmed everything up.
                totals.clear()
        return totals
