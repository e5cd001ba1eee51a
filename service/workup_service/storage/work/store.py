"""Runs each request's transaction, and retries it if another changed the same session first.

The work reads and advises with no lock held. Its writes then commit in one short step, on the
condition that the sessions, keys and models it read are unchanged. So a request waits only for
other requests on the same session, and holds neither a thread nor a connection while it waits.
"""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection
from sqlalchemy import exc as sql_errors

from workup.errors import SettingsError
from workup_service.callers import ANONYMOUS, Caller, at_terminal
from workup_service.logs import configure_logging, describe, log
from workup_service.problems import Problem, unavailable
from workup_service.settings import ServiceSettings, load_settings
from workup_service.storage.databases import Sqlite, open_database
from workup_service.storage.work.in_service import InServiceCache
from workup_service.storage.work.threads import Threads
from workup_service.storage.work.transaction import Transaction
from workup_service.storage.work.writes import CommitInDoubt, Conflict

T = TypeVar("T")

# The threads add up to the size of the PostgreSQL pool. These limits were all chosen by hand.
_WORK_THREADS, _SLOW_THREADS = 4, 2
_MOST_UNDER_WAY = 4096
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.5
# Multiples of the database timeout.
_REQUEST_LIMIT, _SLOW_READ_LIMIT, _STUCK_AFTER = 1.5, 6, 12

# PostgreSQL's codes: a row is locked, a deadlock, and a failure to serialise.
_CONTENTION = ("55P03", "40P01", "40001")
_OUTAGES = (
    sql_errors.OperationalError,
    sql_errors.InterfaceError,
    sql_errors.TimeoutError,
    CommitInDoubt,
)


@dataclass
class _Job(Generic[T]):
    work: Callable[[Transaction], T]
    caller: Caller
    request_id: str | None = None
    # What the work will look up, so that its first query can fetch both.
    session_id: str | None = None
    reply_key: str | None = None
    began: float = field(default_factory=time.monotonic)
    pause: float = _FIRST_PAUSE
    # A duplicate key or a dead connection is retried this often, and then treated as a real fault.
    retries_left: int = 3


class Store:
    def __init__(self, settings: ServiceSettings) -> None:
        self.database = open_database(settings)
        self.engine = self.database.engine
        self.in_service = InServiceCache(settings)
        # The caller that commands and start-up are audited as, when they concern no particular
        # tenant.
        self.operator = at_terminal(settings.operator_tenant)
        # Counts the times that the database was found unable to serve.
        self.outages = 0
        self._work, self._slow = Threads("work", _WORK_THREADS), Threads("slow", _SLOW_THREADS)
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        self._under_way = 0

    @property
    def is_stuck(self) -> bool:
        """Whether all the request threads have hung for far longer than any deadline."""
        return self._work.all_stuck(_STUCK_AFTER * self.database.timeout)

    async def run(
        self,
        work: Callable[[Transaction], T],
        caller: Caller = ANONYMOUS,
        request_id: str | None = None,
        *,
        session_id: str | None = None,
        reply_key: str | None = None,
        takes_turn: bool = False,
    ) -> T:
        """Return once `work` has been committed. It may be run more than once before that.

        With `takes_turn`, it waits for this worker's earlier changes to the same session.
        """
        job = _Job(work, caller, request_id, session_id, reply_key)
        turn: Any = nullcontext()
        if takes_turn and session_id is not None:
            turn = self._turns.setdefault((caller.tenant, session_id), asyncio.Lock())
        try:
            async with asyncio.timeout(_REQUEST_LIMIT * self.database.timeout), turn:
                with self._counted():
                    while True:
                        try:
                            return await self._work.run(partial(self._attempt, job))
                        except (Conflict, sql_errors.SQLAlchemyError) as error:
                            await asyncio.sleep(self._pause_after(error, job))
        except TimeoutError:
            raise _outage() from None
        finally:
            self.in_service.log_changes()

    def run_now(self, work: Callable[[Transaction], T], caller: Caller = ANONYMOUS) -> T:
        """Like `run`, but blocking: for commands, and for work that is already in a thread."""
        job = _Job(work, caller)
        while True:
            try:
                return self._attempt(job)
            except (Conflict, sql_errors.SQLAlchemyError) as error:
                time.sleep(self._pause_after(error, job))

    def reading(self) -> AbstractContextManager[Connection]:
        """For a command's queries, which may take as long as they need."""
        return self.database.reading(None)

    async def read(self, query: Callable[[Connection], T]) -> T:
        """For a request's slow queries, which have threads of their own."""

        def connected() -> T:
            with self.database.reading(_SLOW_READ_LIMIT * self.database.timeout) as connection:
                return query(connection)

        return await self.in_thread(connected)

    async def in_thread(self, task: Callable[[], T]) -> T:
        with _outages_refused():
            return await self._slow.run(task)

    def close(self) -> None:
        self._work.close()
        self._slow.close()
        self.database.close()

    @contextmanager
    def _counted(self) -> Iterator[None]:
        if self._under_way >= _MOST_UNDER_WAY:
            raise unavailable("Too many requests are waiting for the database. Try again.")
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1

    def _attempt(self, job: _Job[T]) -> T:
        tx = Transaction(self.database, self.in_service, job.caller, job.request_id)
        try:
            tx.begin(job.session_id, job.reply_key)
            result = job.work(tx)
            tx.commit()
            return result
        finally:
            tx.undo()

    def _pause_after(self, error: Exception, job: _Job[Any]) -> float:
        """Seconds to wait before the next attempt. Raises if the work must not be retried."""
        waited, cause = time.monotonic() - job.began, getattr(error, "orig", error)
        if isinstance(error, Conflict) or getattr(cause, "sqlstate", None) in _CONTENTION:
            if waited > self.database.timeout:
                log.warning("session_busy")
                raise unavailable(
                    "What this request would change is locked, or keeps changing. "
                    "Try again, with the same Idempotency-Key."
                ) from None
            # The first pauses are short, or a busier worker would win the session every time.
            job.pause = min(1.25 * job.pause, _LONGEST_PAUSE)
            return random.uniform(0, job.pause)
        passing = _disconnected(error) or isinstance(error, sql_errors.IntegrityError)
        if passing and job.retries_left:
            job.retries_left -= 1
            return 0
        if not _is_outage(error):
            raise error
        self.outages += 1
        # Log only the name of the driver's error, because its message could quote patient data.
        name = getattr(cause, "sqlite_errorname", None) or type(cause).__name__
        log.error("database_unavailable", error=describe(error)["error"], cause=name)
        raise _outage() from None


@contextmanager
def open_store(
    url: str | None, *, create: bool = False, any_schema: bool = False
) -> Iterator[Store]:
    """The store for a command. Only with `create` may the database be new."""
    settings = load_settings(database=url)
    # Left unconfigured, a warning would land on standard output, in the middle of an export.
    configure_logging(settings.log_level)
    store = Store(settings)
    database = store.database
    if isinstance(database, Sqlite) and not create and not database.path.exists():
        raise SettingsError(
            f"There is no database at {database.path}. Give --database, or set WORKUP_DATABASE."
        )
    try:
        if not any_schema:
            database.require_current_schema(create=create)
        with _outages_refused():
            yield store
    finally:
        store.close()


def _disconnected(error: Exception) -> bool:
    return isinstance(error, sql_errors.DBAPIError) and error.connection_invalidated


def _is_outage(error: Exception) -> bool:
    return isinstance(error, _OUTAGES) or _disconnected(error)


@contextmanager
def _outages_refused() -> Iterator[None]:
    try:
        yield
    except sql_errors.SQLAlchemyError as error:
        if _is_outage(error):
            raise _outage() from error
        raise


def _outage() -> Problem:
    return unavailable("The database is not answering. Try again, with the same Idempotency-Key.")
