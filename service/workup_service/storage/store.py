"""Runs units of work against the database, committing those that wait together.

A durable commit costs the same for one request as for sixteen. So one thread per worker takes
every waiting request, runs them one after another in one transaction, and answers after the commit.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy import exc as sql_errors

from workup.errors import SettingsError
from workup_service.callers import ANONYMOUS, Caller, at_terminal
from workup_service.logs import describe, log
from workup_service.problems import Problem, unavailable
from workup_service.settings import ServiceSettings, load_settings
from workup_service.storage.database import Database
from workup_service.storage.in_service import InService, ModelCache
from workup_service.storage.transaction import Batch, Transaction

T = TypeVar("T")

_BATCH_SIZE = 64
_MOST_WAITING = 4096
_ATTEMPTS = 4
_DEADLOCK = "40P01"
_OUTAGES = (sql_errors.OperationalError, sql_errors.InterfaceError, sql_errors.TimeoutError)


@dataclass
class Job:
    work: Callable[[Transaction], Any]
    caller: Caller = ANONYMOUS
    request_id: str | None = None
    # What the work will look up, so that one query can serve the whole batch.
    session_id: str | None = None
    reply_key: str | None = None
    future: Future[Any] = field(default_factory=Future)


class Store:
    def __init__(self, settings: ServiceSettings) -> None:
        self.database = Database(settings.database, settings.database_timeout)
        self.engine = self.database.engine
        # Who commands and start-up act as, where they concern no one tenant.
        self.operator = at_terminal(settings.operator_tenant)
        self.models = ModelCache()
        # As of this worker's latest transaction.
        self.in_service = InService()
        self._waiting: list[Job] = []
        self._wake = threading.Condition()
        self._thread: threading.Thread | None = None

    async def run(self, work: Callable[[Transaction], T], **details: Any) -> T:
        """Return once `work` has been committed. It may be run more than once before that."""
        job = Job(work, **details)
        self._submit(job)
        try:
            # A job that has not begun by then is dropped.
            async with asyncio.timeout(1.5 * self.database.timeout):
                result: T = await asyncio.wrap_future(job.future)
        except TimeoutError:
            raise _outage() from None
        return result

    def reading(self) -> Connection:
        """A connection for queries that change nothing. Use it in a `with` block."""
        return self.engine.connect()

    async def read(self, query: Callable[[Connection], T]) -> T:
        """For slow reads, which must not hold up the writer."""

        def connected() -> T:
            with self.reading() as connection:
                return query(connection)

        return await self.in_thread(connected)

    async def in_thread(self, task: Callable[[], T]) -> T:
        with _outages_refused():
            return await asyncio.to_thread(task)

    def run_now(self, work: Callable[[Transaction], T], caller: Caller = ANONYMOUS) -> T:
        """For commands: run in this thread."""
        job = Job(work, caller)
        self._settle([job])
        result: T = job.future.result()
        return result

    def close(self) -> None:
        with self._wake:
            thread, self._thread = self._thread, None
            self._wake.notify_all()
        if thread is not None:
            thread.join(self.database.timeout)
        self.database.close()

    def _submit(self, job: Job) -> None:
        with self._wake:
            if len(self._waiting) >= _MOST_WAITING:
                raise unavailable("Too many requests are waiting for the database. Try again.")
            if self._thread is None:
                self._thread = threading.Thread(target=self._write, name="writer", daemon=True)
                self._thread.start()
            self._waiting.append(job)
            self._wake.notify()

    def _write(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._thread is None)
                if not self._waiting:
                    return
                jobs = self._take()
            if jobs:
                self._settle(jobs)

    def _take(self) -> list[Job]:
        """A repeat of a key in this batch waits for the next, where it finds the stored reply."""
        taken: list[Job] = []
        left: list[Job] = []
        for job in self._waiting[:_BATCH_SIZE]:
            if job.reply_key is not None and any(job.reply_key == j.reply_key for j in taken):
                left.append(job)
            elif job.future.set_running_or_notify_cancel():
                taken.append(job)
        self._waiting[:_BATCH_SIZE] = left
        return taken

    def _settle(self, jobs: list[Job], attempts: int = _ATTEMPTS) -> None:
        try:
            outcomes = self._commit(jobs)
        except Exception as error:
            self._recover(jobs, error, attempts - 1)
            return
        for job, (result, failure) in zip(jobs, outcomes, strict=True):
            if failure is None:
                job.future.set_result(result)
            else:
                job.future.set_exception(failure)

    def _recover(self, jobs: list[Job], error: Exception, attempts: int) -> None:
        # Another worker got there first, with the same key or the same rows.
        raced = isinstance(error, sql_errors.IntegrityError) or (
            getattr(getattr(error, "orig", None), "sqlstate", None) == _DEADLOCK
        )
        if isinstance(error, _OUTAGES) and not (raced and attempts):
            # Never run again: a commit whose answer was lost may have succeeded.
            log.error("database_unavailable", error=describe(error)["error"], cause=_cause(error))
            for job in jobs:
                job.future.set_exception(_outage())
        elif len(jobs) > 1 or (raced and attempts):
            for job in jobs:
                self._settle([job], attempts)
        else:
            jobs[0].future.set_exception(error)

    def _commit(self, jobs: list[Job]) -> list[tuple[Any, Exception | None]]:
        session_ids = {job.session_id for job in jobs if job.session_id}
        reply_keys = [job.reply_key for job in jobs if job.reply_key]
        with self.database.writing() as connection:
            batch = Batch(connection, self.models, self.in_service, session_ids, reply_keys)
            self.in_service = batch.in_service
            outcomes = [_isolated(batch, job) for job in jobs]
            batch.flush()
        return outcomes


@contextmanager
def open_store(url: str | None, *, create: bool = False) -> Iterator[Store]:
    """The store for a command. Only with `create` may a SQLite file be new."""
    store = Store(load_settings(database=url))
    database = store.database
    if database.is_sqlite and not create and not Path(str(database.url.database)).exists():
        raise SettingsError(
            f"There is no database at {database.url.database}. "
            "Give --database, or set WORKUP_DATABASE."
        )
    try:
        database.migrate()
        with _outages_refused():
            yield store
    finally:
        store.close()


def _isolated(batch: Batch, job: Job) -> tuple[Any, Exception | None]:
    """One job's failure leaves the others in the batch untouched."""
    tx = Transaction(batch, job.caller, job.request_id)
    try:
        result = job.work(tx)
    except sql_errors.SQLAlchemyError:
        raise
    except Exception as error:
        tx.undo()
        return None, error
    tx.keep()
    return result, None


@contextmanager
def _outages_refused() -> Iterator[None]:
    try:
        yield
    except _OUTAGES as error:
        raise _outage() from error


def _outage() -> Problem:
    return unavailable("The database is not answering. Try again, with the same Idempotency-Key.")


def _cause(error: Exception) -> str:
    """The driver's name for the fault. Its message could quote a row."""
    cause = getattr(error, "orig", error)
    return getattr(cause, "sqlite_errorname", None) or type(cause).__name__
