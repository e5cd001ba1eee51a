"""Clears erased rows out of the database's files, when that can be done without a long lock."""

import asyncio
from contextlib import suppress

from workup_service.logs import log
from workup_service.problems import Problem
from workup_service.storage.databases import Sqlite
from workup_service.storage.work import Store

# A rebuild blocks every writer, so a larger file is left for `workup purge` to rebuild.
_QUICK_TO_REBUILD = 16 * 1024 * 1024
# Chosen by hand: long enough for a request's read to end, and then how often to try again.
_WAIT_FOR_READERS, _RETRY_SECONDS = 0.25, 2.0

_IN_POSTGRESQL = (
    "PostgreSQL keeps the deleted rows' bytes in its table files and write-ahead log until their "
    "space is reused. docs/security.md says how to make the erasure final."
)
_BEHIND_A_READER = (
    "The deleted rows are still in the database's files, which are busy with a long read such as "
    "a backup. This worker scrubs them when it ends; if the worker stops first, run 'workup purge'."
)
_UNTIL_REBUILT = (
    "The rows are overwritten, but stale copies may remain inside other pages until "
    "'workup purge' rebuilds the file."
)


class Scrubber:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._retrying: asyncio.Task[None] | None = None
        self._due = False

    async def scrub(self) -> str | None:
        """Call after an erasure. Returns what is still to be scrubbed, in words, or None."""
        if not isinstance(database := self._store.database, Sqlite):
            return _IN_POSTGRESQL
        rebuild = _is_small(database)
        if await self._try(rebuild, _WAIT_FOR_READERS):
            return None if rebuild else _UNTIL_REBUILT
        log.warning("scrub_postponed")
        self._due = True
        if self._retrying is None or self._retrying.done():
            self._retrying = asyncio.create_task(self._retry(database))
        return _BEHIND_A_READER if rebuild else f"{_BEHIND_A_READER} {_UNTIL_REBUILT}"

    async def _retry(self, database: Sqlite) -> None:
        while self._due:
            await asyncio.sleep(_RETRY_SECONDS)
            self._due = False
            if not await self._try(_is_small(database), 0):
                self._due = True
        log.info("scrubbed")

    async def _try(self, rebuild: bool, seconds: float) -> bool:
        store = self._store
        # The erasure has committed, so an outage now must not make it look refused.
        with suppress(Problem):
            return await store.in_thread(
                lambda: store.database.scrub(rebuild=rebuild, seconds=seconds)
            )
        return False


def _is_small(database: Sqlite) -> bool:
    return database.path.stat().st_size <= _QUICK_TO_REBUILD
