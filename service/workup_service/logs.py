"""One JSON line per event on stderr, with no patient data.

An exception's text can quote a value, a query or its parameters, so only its type and place are
logged, whichever library logs it.
"""

import logging
import sys
import traceback
from pathlib import Path
from typing import Any

import structlog

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def configure_logging(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )


def capture_library_logs() -> None:
    """Warnings and above only: at the level below, HTTP libraries log whole URLs."""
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
        # The template, without its arguments, which may hold anything.
        text = str(record.msg).strip().partition("\n")[0]
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write("library", logger=record.name, text=text, **(describe(error) if error else {}))
