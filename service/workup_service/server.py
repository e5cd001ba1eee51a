"""Runs the service under uvicorn."""

import gc
import os
import socket
import sys

import uvicorn
from fastapi import FastAPI

from workup.errors import SettingsError
from workup_service import web
from workup_service.app import background_app, prepare, worker_app
from workup_service.logs import capture_library_logs, lines, log
from workup_service.settings import ServiceSettings

# Workers are new processes, and get their settings through this variable.
_HANDOVER = "_WORKUP_WORKER_SETTINGS"


def serve(settings: ServiceSettings) -> None:
    """Serve until interrupted."""
    check_address(settings.host, settings.port)
    lines.write_in_background()
    prepare(settings)
    capture_library_logs()
    os.environ[_HANDOVER] = settings.model_dump_json()
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    log.info("serving", url=f"http://{host}:{settings.port}", workers=settings.workers)
    with web.shared_between(settings.workers):
        uvicorn.run(
            f"{__name__}:{_worker.__name__}",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            # Uvicorn's own log lines hold paths and query strings.
            access_log=False,
            log_config=None,
            http=web.ClientTimeout,
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=30,
        )


def _worker() -> FastAPI:
    app = _app(background=web.Background(_app))
    web.ClientTimeout.seconds = app.state.settings.client_timeout
    # By default a busy thread keeps the event loop waiting for 5 ms, at every step of a request.
    sys.setswitchinterval(0.001)
    return app


def _app(background: web.Background | None = None) -> FastAPI:
    """Build a worker's app or, with no `background`, a background process's."""
    lines.write_in_background()
    capture_library_logs()
    settings = ServiceSettings.model_validate_json(os.environ[_HANDOVER])
    app = worker_app(settings, background) if background else background_app(settings)
    # A full collection would go through every imported object, and stall all requests for 60 ms.
    gc.freeze()
    return app


def check_address(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, UnicodeError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise SettingsError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --host or --port."
        ) from error
