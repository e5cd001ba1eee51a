"""Throwaway PostgreSQL servers and databases, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from tests.support.tools import skip_outside_ci


def binaries() -> Path | None:
    """The folder that holds initdb. Debian keeps it off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    return max(
        (path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None
    )


def require_binaries() -> Path:
    return binaries() or skip_outside_ci("PostgreSQL's server programs are not installed")


class Cluster:
    """A private server on a Unix socket, which a test may stop and start again."""

    def __init__(self, *, durable: bool = False, standby_of: "Cluster | None" = None) -> None:
        self._primary = standby_of
        self.programs = require_binaries()
        self.durable = durable
        self.folder = Path(tempfile.mkdtemp(prefix="workup-pg-"))
        self.url = f"postgresql+psycopg://postgres@/postgres?host={self.folder}"
        self._data = self.folder / "data"
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        if self._user:
            shutil.chown(self.folder, self._user)
        if self._primary is not None:
            self.follow(self._primary)
            return self
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        self._run("initdb", "-D", self._data, *options)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self._data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    @property
    def pid(self) -> int:
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def start(self) -> None:
        options = f"-k {self.folder} -c listen_addresses='' -c fsync={self.durable}"
        self._run("pg_ctl", "start", "-D", self._data, "-l", self.folder / "log", "-o", options)

    def stop(self) -> None:
        """Stop as a crash would: with no checkpoint, and every connection cut."""
        self._run("pg_ctl", "stop", "-D", self._data, "-m", "immediate")

    def follow(self, primary: "Cluster") -> None:
        """Start afresh as a standby, which must confirm each of the primary's commits."""
        shutil.rmtree(self._data, ignore_errors=True)
        source = ["-h", str(primary.folder), "-U", "postgres"]
        self._run("pg_basebackup", *source, "-D", self._data, "-R", "-c", "fast", "--no-sync")
        self.start()
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        deadline = time.monotonic() + 60
        while primary.sql("SELECT sync_state FROM pg_stat_replication") != [("sync",)]:
            if time.monotonic() > deadline:
                raise RuntimeError("The standby did not catch up.")
            time.sleep(0.05)

    def promote(self) -> None:
        self._run("pg_ctl", "promote", "-D", self._data)

    def sql(self, statement: str) -> list[tuple[object, ...]]:
        engine = sa.create_engine(self.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else []

    def _run(self, program: str, *arguments: str | Path) -> None:
        done = subprocess.run(
            [self.programs / program, *arguments],
            user=self._user,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")


@contextmanager
def fresh_database(server_url: str, options: str = "") -> Iterator[str]:
    """The URL of a new, empty database, which is dropped afterwards."""
    name = f"workup_{uuid.uuid4().hex}"
    engine = sa.create_engine(server_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
    try:
        yield engine.url.set(database=name).render_as_string(hide_password=False)
    finally:
        with engine.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
