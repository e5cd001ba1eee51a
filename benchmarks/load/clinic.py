"""A running service, its database and its made-up patients."""

import os
import secrets
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from benchmarks.load.patients import Patients
from benchmarks.load.traffic import CONNECTIONS, Timings, run_round
from tests.support.postgres import Cluster, fresh_database
from tests.support.server import Process
from workup import load_model
from workup.bundled_files import bundled

KEY = secrets.token_urlsafe(32)
ENVIRONMENT = {"WORKUP_BOOTSTRAP_KEY": KEY}
# More patients than one second can finish, on any machine that this has been run on.
_WAITING_PER_SECOND = 400


class Databases(ExitStack):
    """Makes empty, durable databases of one kind. They are removed when the `with` block ends."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self._cluster = self.enter_context(Cluster(durable=True)) if kind != "SQLite" else None
        # Of the database's own server, if it has one.
        self.pid = self._cluster.pid if self._cluster else None

    def new(self) -> str:
        if self._cluster:
            return self.enter_context(fresh_database(self._cluster.url))
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="workup-load-"))
        return f"sqlite:///{folder}/workup.db"

    def processor_seconds(self) -> float:
        return processor_seconds(self.pid) if self.pid else 0.0


class Clinic:
    def __init__(self, server: Process) -> None:
        self.server = server
        self._patients = Patients(load_model(bundled("models") / "heart"))

    def admit(self, seconds: float) -> None:
        """Open enough sessions for so long a turn."""
        arrive = partial(self._patients.arrive, wanted=round(seconds * _WAITING_PER_SECOND))
        run_round(self.server.port, KEY, arrive, 60, Timings())

    def observe(self, timings: Timings, seconds: float, connections: int = CONNECTIONS) -> None:
        run_round(self.server.port, KEY, self._patients.observe, seconds, timings, connections)


def processor_seconds(pid: int) -> float:
    """What a process and its living children have used so far. 0 where there is no /proc."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if str(pid) in (path.parent.name, fields[1]):
                ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")
