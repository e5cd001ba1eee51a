"""One JSON line per event on stderr, with no patient data.

An exception's text can quote a value, a query or its parameters, so only its type and place are
logged, whichever library logs it.
"""

import atexit
import logging
import os
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()

# Both were chosen by hand. This many lines take about 3 MB.
_MOST_WAITING, _WRITE_EVERY = 10_000, 0.02


class _Lines:
    """Writes log lines. A log that cannot be written never fails or delays a request."""

    def __init__(self) -> None:
        self.dropped = 0
        self._reported = 0
        self._waiting: deque[str] = deque()
        self._thread: threading.Thread | None = None
        self._writing = threading.Lock()

    @property
    def has_died(self) -> bool:
        return self._thread is not None and not self._thread.is_alive()

    def write_in_background(self) -> None:
        """Start a writer thread, so that a server never blocks on a log pipe that is full."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep_writing, name="log", daemon=True)
            self._thread.start()
            atexit.register(self.flush)

    def flush(self) -> None:
        """Wait a moment for the lines so far to be written."""
        deadline = time.monotonic() + 1
        while (self._waiting or self._writing.locked()) and time.monotonic() < deadline:
            time.sleep(_WRITE_EVERY / 4)

    def msg(self, line: str) -> None:
        if self._thread is None:
            with suppress(OSError):
                print(line, file=sys.stderr, flush=True)
        elif len(self._waiting) < _MOST_WAITING:
            self._waiting.append(line)
        else:
            self.dropped += 1

    info = warning = error = msg

    def _keep_writing(self) -> None:
        while True:
            time.sleep(_WRITE_EVERY)
            with self._writing:
                written = False
                while self._waiting:
                    written = self._write_some()
            if written and (count := self.dropped - self._reported):
                self._reported += count
                log.error("log_lines_dropped", count=count)

    def _write_some(self) -> bool:
        """Write up to 4,096 bytes, which a pipe keeps whole, so workers' lines are not mixed."""
        text = f"{self._waiting.popleft()}\n"
        while self._waiting and len(text) + len(self._waiting[0]) < 4096:
            text += f"{self._waiting.popleft()}\n"
        data = text.encode()
        try:
            while data:
                data = data[os.write(2, data) :]
        except OSError:
            self.dropped += data.count(b"\n")
        return not data


lines = _Lines()


def configure_logging(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: lines,
    )


def capture_library_logs() -> None:
    """Log libraries' warnings and errors only, since at INFO, HTTP libraries log whole URLs."""
    logging.basicConfig(handlers=[_Forwarder(logging.WARNING)], level=logging.WARNING, force=True)


def describe(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)[-12:]
    return {
        "error": f"{type(error).__module__}.{type(error).__qualname__}",
        "stack": [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames],
    }


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        # Log the message's template without its arguments, which may hold patient data.
        text = str(record.msg).strip().partition("\n")[0]
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write("library", logger=record.name, text=text, **(describe(error) if error else {}))
