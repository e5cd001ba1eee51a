"""Closes the connection of a client that stalls. Uvicorn alone would keep it for ever."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class ClientTimeout(HttpToolsProtocol):
    """Gives a client `seconds` in total to read a reply and send its whole next request."""

    seconds: ClassVar[float]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._clients_turn_since = self.loop.time()
        self._timer = self.loop.call_later(self.seconds, self._close_if_stalled)

    def on_response_complete(self) -> None:
        self._clients_turn_since = self.loop.time()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_if_stalled(self) -> None:
        cycle = self.cycle
        answering = cycle is not None and not (cycle.more_body or cycle.response_complete)
        left = self._clients_turn_since + self.seconds - self.loop.time()
        if answering and not self.flow.write_paused:
            left = self.seconds
        if left > 0:
            self._timer = self.loop.call_later(left, self._close_if_stalled)
        else:
            # `close` would wait for ever to flush its buffer to a client that has stopped reading.
            self.transport.abort()
