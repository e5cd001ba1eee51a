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
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Scope
from structlog.contextvars import bound_contextvars

from workup_service.callers import Caller
from workup_service.logs import describe, log
from workup_service.problems import Problem, unavailable

Kind = Literal["message", "report"]
# The ASGI scope key that holds the authenticated caller of a request that was handed over.
ADMITTED = "workup.admitted"

# Each kind has processes of its own, so a result never waits behind a report. All chosen by hand.
_PROCESSES: dict[Kind, int] = {"message": 2, "report": 1}
# The deadline for one request, as a multiple of the database timeout, and its minimum in seconds.
_DEADLINE: dict[Kind, int] = {"message": 12, "report": 24}
_SHORTEST_DEADLINE = 20.0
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


class _Process:
    """One background process, which answers one request at a time."""

    def __init__(self, build_app: Callable[[], ASGIApp]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(build_app, theirs))
        with theirs:
            self._process.start()
        self.is_alive, self.kill = self._process.is_alive, self._process.kill

    def answer(self, scope: Scope, body: bytes) -> _Answer | None:
        """The process's answer, or None if it logged an error. Raises if the process dies."""
        self._pipe.send((scope, body))
        answer: _Answer | None = self._pipe.recv()
        return answer


class Background:
    """The pool of processes. Each starts when first needed, and is replaced if it dies or hangs."""

    def __init__(self, build_app: Callable[[], ASGIApp]) -> None:
        self._build_app = build_app
        self._places = {kind: asyncio.Semaphore(count) for kind, count in _PROCESSES.items()}
        self._idle: dict[Kind, list[_Process]] = {kind: [] for kind in _PROCESSES}
        self._busy: set[_Process] = set()
        self._waiting = Counter[Kind]()

    async def answer(self, kind: Kind, request: Request, caller: Caller) -> Response:
        if self._waiting[kind] >= _MOST_WAITING:
            raise unavailable("Too many large requests are waiting. Try again.")
        scope = {name: request.scope.get(name) for name in _HANDED_OVER} | {ADMITTED: caller}
        body, timeout = await request.body(), request.app.state.settings.database_timeout
        self._waiting[kind] += 1
        try:
            async with self._places[kind]:
                async with asyncio.timeout(max(_DEADLINE[kind] * timeout, _SHORTEST_DEADLINE)):
                    answer = await self._hand_over(kind, scope, body)
        except (EOFError, OSError) as error:
            hung = isinstance(error, TimeoutError)
            log.error("background_process_hung" if hung else "background_process_died", kind=kind)
            raise unavailable(
                f"The process that had this request {'took too long' if hung else 'stopped'}. "
                "Try again, with the same Idempotency-Key."
            ) from None
        finally:
            self._waiting[kind] -= 1
        if answer is None:
            raise Problem("internal_error", "The service failed. Its log has this request's id.")
        request.scope["refusal"] = answer.refusal
        response = Response(answer.body, answer.status)
        response.raw_headers = answer.headers
        return response

    def close(self) -> None:
        """Kill the processes, since one that hangs would ignore anything gentler."""
        for process in self._busy.union(*self._idle.values()):
            process.kill()

    async def _hand_over(self, kind: Kind, scope: Scope, body: bytes) -> _Answer | None:
        idle = self._idle[kind]
        idle[:] = (process for process in idle if process.is_alive())
        # Starting a process takes too long for the event loop.
        process = idle.pop() if idle else await asyncio.to_thread(_Process, self._build_app)
        self._busy.add(process)
        try:
            answer = await asyncio.to_thread(process.answer, scope, body)
        except BaseException:
            # Killing the process also frees the thread that waits for it, and the process's locks.
            process.kill()
            raise
        finally:
            self._busy.remove(process)
        idle.append(process)
        return answer


# The rest runs in a background process.


def _serve(build_app: Callable[[], ASGIApp], pipe: Connection) -> None:
    os.nice(_NICENESS)
    # Ctrl-C reaches the whole process group. The worker ends this process once it has answered.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_worker, daemon=True).start()
    app = build_app()
    with asyncio.Runner() as runner, suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(runner.run(_answer(app, *pipe.recv())))


def _end_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)


async def _answer(app: ASGIApp, scope: Scope, body: bytes) -> _Answer | None:
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def send(message: Message) -> None:
        sent.append(message)

    with bound_contextvars(request_id=scope["request_id"]):
        try:
            await app(scope, receive, send)
        except Exception as error:
            # Not raised again: Python would print its text, which may quote the request.
            log.error("internal_error", **describe(error))
            return None
    start, *parts = sent
    content = b"".join(part.get("body", b"") for part in parts)
    return _Answer(start["status"], list(start["headers"]), content, scope.get("refusal"))
