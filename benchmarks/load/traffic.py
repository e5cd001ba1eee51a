"""A closed-loop load generator for loopback.

It speaks HTTP over plain streams, since httpx would use more of the machine than the server.
"""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

CONNECTIONS = 16
TURN_SECONDS = 1.0


@dataclass
class Timings:
    """The requests of one kind, over all rounds."""

    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    headers: str
    timings: Timings

    async def request(self, method: str, path: str, body: object = None) -> Any:
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\n{self.headers}Content-Length: {len(content)}\r\n"
        if method == "POST":
            head += f"Content-Type: application/json\r\nIdempotency-Key: {uuid.uuid4()}\r\n"
        started = time.perf_counter()
        self.writer.write(f"{head}\r\n".encode() + content)
        reply_head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        length = int(reply_head.partition(b"content-length:")[2].partition(b"\r")[0])
        reply = await self.reader.readexactly(length)
        self.timings.latencies.append(time.perf_counter() - started)
        # A refusal is quick, and counting it would flatter the server.
        if not reply_head.startswith(b"http/1.1 20"):
            raise RuntimeError(f"{method} {path} was refused: {reply.decode()}")
        return json.loads(reply)


# Sends one request, and says whether there is more to send.
Step = Callable[[Connection], Awaitable[bool]]


def run_round(
    port: int,
    token: str,
    step: Step,
    seconds: float,
    timings: Timings,
    connections: int = CONNECTIONS,
) -> None:
    """Repeat `step` on every connection, until the time is up or it has nothing left."""
    headers = f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n"

    async def keep_busy(connection: Connection, deadline: float) -> None:
        while time.perf_counter() < deadline and await step(connection):
            pass
        connection.writer.close()

    async def run() -> None:
        opened = [
            Connection(*await asyncio.open_connection("127.0.0.1", port), headers, timings)
            for _ in range(connections)
        ]
        started = time.perf_counter()
        await asyncio.gather(*(keep_busy(each, started + seconds) for each in opened))
        timings.seconds += time.perf_counter() - started

    asyncio.run(asyncio.wait_for(run(), seconds + 60))
