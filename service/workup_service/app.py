"""Builds the ASGI application: its store, routes and middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from workup.errors import SettingsError, WorkupError, suggestion
from workup_service import web
from workup_service.logs import configure_logging, lines, log
from workup_service.operations import adopt_key, serve_folders
from workup_service.problems import Problem, as_problem
from workup_service.routes import ROUTERS
from workup_service.settings import ServiceSettings, load_settings
from workup_service.storage import Readiness, Scrubber, Store

_OPEN = (
    "This database has no keys, so every caller on this machine is an admin. If it should have "
    "some, check --database and the working folder. Otherwise run 'workup keys create'."
)


def create_app(settings: ServiceSettings | None = None) -> FastAPI:
    """The service as an ASGI application. It migrates the database and loads the model folders."""
    settings = settings or load_settings()
    prepare(settings)
    return worker_app(settings)


def prepare(settings: ServiceSettings) -> None:
    """The start-up work that is done once, before any worker starts."""
    configure_logging(settings.log_level)
    store = Store(settings)
    try:
        authenticator = web.Authenticator(settings, store)
        migrated = store.database.migrate()
        if (secret := settings.bootstrap_key) is not None:
            store.run_now(lambda tx: adopt_key(tx, secret.get_secret_value()), store.operator)
        keys = store.run_now(lambda tx: tx.keys)
        if authenticator.is_open(keys) and not web.is_loopback(settings.host):
            raise SettingsError(
                f"With no keys, anyone who can reach {settings.host} could read patients' records. "
                "Make a key first, with the same --database: workup keys create NAME --role admin"
            )
        serve_folders(store, settings)
        known = store.run_now(lambda tx: tx.in_service.current)
        # Ignoring a misspelt name would show the advice that the site meant to hide.
        for name in settings.shadow_models:
            _require_model("WORKUP_SHADOW_MODELS", name, known)
        if settings.default_model is not None:
            _require_model("WORKUP_DEFAULT_MODEL", settings.default_model, known)
        database = store.database.name
        log.info("database_opened", database=database, migrated=migrated)
        if authenticator.is_open(keys):
            log.warning("open_to_local_callers", database=database, detail=_OPEN)
    finally:
        store.close()


def _require_model(variable: str, name: str, known: dict[str, str]) -> None:
    if name not in known:
        raise SettingsError(f"{variable}: there is no model '{name}'. {suggestion(name, known)}")


def worker_app(settings: ServiceSettings, background: web.Background | None = None) -> FastAPI:
    """A worker's app. With no `background`, it answers heavy requests itself."""
    configure_logging(settings.log_level)
    store = Store(settings)
    served = store.run_now(lambda tx: {name: tx.served(name)[1] for name in tx.in_service.serving})
    store.in_service.log_changes()
    app = _routes(settings, store, background)
    generated = app.openapi
    app.openapi = cache(lambda: web.complete(generated(), served))  # type: ignore[method-assign]
    app.state.metrics = web.Metrics()
    app.add_middleware(web.RequestLog, metrics=app.state.metrics)
    if settings.cds_origins:
        app.add_middleware(web.Cors, origins=settings.cds_origins)
    return app


def background_app(settings: ServiceSettings) -> FastAPI:
    """The app for a background process. Its requests are logged and counted by the worker."""
    configure_logging(settings.log_level)
    return _routes(settings, Store(settings), None)


def _routes(settings: ServiceSettings, store: Store, background: web.Background | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if background is not None:
            background.close()
        store.close()
        lines.flush()

    app: FastAPI = FastAPIOffline(
        title="workup",
        version=version("workup"),
        summary="Which test to order next for this patient, and when to stop and diagnose.",
        description=web.DESCRIPTION,
        lifespan=lifespan,
        # ReDoc's bundle names a CDN, and Swagger's validator is a web service.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's own spans would carry query strings to any OpenTelemetry agent on the host.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={HTTPException: _refuse, WorkupError: _refuse},
    )
    app.state.settings, app.state.store, app.state.background = settings, store, background
    app.state.readiness, app.state.scrubber = Readiness(store), Scrubber(store)
    app.state.authenticator = web.Authenticator(settings, store)
    app.state.cds_tokens = web.ClientTokens(settings)
    for router in ROUTERS:
        app.include_router(router)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, WorkupError):
        problem = as_problem(error)
    elif isinstance(error, HTTPException) and error.status_code == 405:
        detail = "This route does not take that method."
        problem = Problem("method_not_allowed", detail, headers=error.headers)
    elif isinstance(error, HTTPException) and error.status_code == 404:
        problem = Problem("not_found", "There is no such route. See /docs.")
    else:
        problem = Problem("bad_request", "The request cannot be read.")
    return web.problem_response(request, problem)
