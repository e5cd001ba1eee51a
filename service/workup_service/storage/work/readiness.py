"""Checks that the database can take a request now, by writing to it."""

import asyncio
import os
import secrets

from workup_service.storage.tables import replies
from workup_service.storage.work.store import Store
from workup_service.storage.work.transaction import Transaction

# The usual probe is about the size of a stored reply. A nearly full disk may have room for that
# much, so after an outage the probe writes more than any request does.
_USUAL_BYTES, _BYTES_AFTER_OUTAGE = 4 * 1024, 256 * 1024


class Readiness:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._outages_outlived = 0
        self._probe: asyncio.Task[None] | None = None

    async def require(self) -> None:
        """Raise unless a write commits. Callers need no key, so concurrent ones share a probe."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._write())
        await asyncio.shield(self._probe)

    async def _write(self) -> None:
        outages = self._store.outages
        size = _USUAL_BYTES if outages == self._outages_outlived else _BYTES_AFTER_OUTAGE

        def write_and_delete(tx: Transaction) -> None:
            key = f"probe-{secrets.token_hex(16)}"
            row = {"key": key, "status": 200, "media_type": "", "headers": {}}
            tx.store_reply(row | {"body": os.urandom(size)})
            tx.write(replies.delete().where(replies.c.key == key))

        await self._store.run(write_and_delete)
        self._outages_outlived = outages
