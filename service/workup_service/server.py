"""Runs the service under uvicorn."""

import gc
import os
import socket

import uvicorn
from fastapi import FastAPI

from workup.errors import SettingsError
from workup_service import web
from workup_service.app import prepare, worker_app
from workup_service.logs import capture_library_logs, log
from workup_service.settings import ServiceSettings

# Workers are new processes, and get their settings through this variable.
_HANDOVER = "_WORKUP_WORKER_SETTINGS"


def serve(settings: ServiceSettings) -> None:
    """Serve until interrupted."""
    check_address(settings.host, settings.port)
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
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=30,
        )


def _worker() -> FastAPI:
    capture_library_logs()
    app = worker_app(ServiceSettings.model_validate_json(os.environ[_HANDOVER]))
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
