"""Answers heavy requests in other processes, at a low priority.

A thread would not do: Python's threads share one interpreter, so every other request would slow
down with it. Each process is one more worker on the same database, which is handed a request once
its caller has been admitted.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from typing import Any, Literal, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope
from structlog.contextvars import bound_contextvars

from workup_service.callers import Caller
from workup_service.logs import log
from workup_service.problems import unavailable

Kind = Literal["message", "report"]
# In the scope of a request that was handed over: its caller.
ADMITTED = "workup.admitted"

# Each kind has processes of its own, so a result never waits behind a report. All chosen by hand.
_PROCESSES: dict[Kind, int] = {"message": 2, "report": 1}
_MOST_WAITING = 64
_NICENESS = 10
_HANDED_OVER = (
    *("type", "asgi", "http_version", "server", "client", "scheme", "method", "root_path"),
    *("path", "raw_path", "query_string", "headers", "request_id", "chart"),
)


class _Answer(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    refusal: str | None


class Background:
    """A process starts when it is first needed, and is replaced if it dies."""

    def __init__(self, build_app: Callable[[], ASGIApp]) -> None:
        self._build_app = build_app
        self._pools: dict[Kind, ProcessPoolExecutor] = {}
        self._waiting = Counter[Kind]()
        self._starting = threading.Lock()

    async def answer(self, kind: Kind, request: Request, caller: Caller) -> Response:
        if self._waiting[kind] >= _MOST_WAITING:
            raise unavailable("Too many large requests are waiting. Try again.")
        scope = {name: request.scope.get(name) for name in _HANDED_OVER} | {ADMITTED: caller}
        body = await request.body()
        self._waiting[kind] += 1
        try:
            # Submitting may start a process, which takes too long for the event loop.
            submitted = await asyncio.to_thread(self._submit, kind, scope, body)
            answer = await asyncio.wrap_future(submitted)
        except (BrokenProcessPool, OSError):
            log.error("background_process_died", kind=kind)
            raise unavailable(
                "The process that had this request stopped. "
                "Try again, with the same Idempotency-Key."
            ) from None
        finally:
            self._waiting[kind] -= 1
        request.scope["refusal"] = answer.refusal
        response = Response(answer.body, answer.status)
        response.raw_headers = answer.headers
        return response

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    def _submit(self, kind: Kind, scope: Scope, body: bytes) -> Future[_Answer]:
        with self._starting:
            if kind in self._pools:
                with suppress(BrokenProcessPool):
                    return self._pools[kind].submit(_answer, scope, body)
            context, builder = multiprocessing.get_context("spawn"), (self._build_app,)
            self._pools[kind] = ProcessPoolExecutor(_PROCESSES[kind], context, _start, builder)
            return self._pools[kind].submit(_answer, scope, body)


# The rest runs in a background process.
_process: dict[str, Any] = {}


def _start(build_app: Callable[[], ASGIApp]) -> None:
    os.nice(_NICENESS)
    # Ctrl-C reaches the whole process group. The worker ends this process once it has answered.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_worker, daemon=True).start()
    _process.update(build_app=cache(build_app), runner=asyncio.Runner())


def _end_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)


def _answer(scope: Scope, body: bytes) -> _Answer:
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def send(message: Message) -> None:
        sent.append(message)

    async def run() -> None:
        with bound_contextvars(request_id=scope["request_id"]):
            await _process["build_app"]()(scope, receive, send)

    _process["runner"].run(run())
    start, *parts = sent
    content = b"".join(part.get("body", b"") for part in parts)
    return _Answer(start["status"], list(start["headers"]), content, scope.get("refusal"))
