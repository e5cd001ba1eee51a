"""Chooses the kind of database from its URL."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from workup.errors import SettingsError
from workup_service.settings import ServiceSettings
from workup_service.storage.databases.database import Database
from workup_service.storage.databases.sqlite import Sqlite


def open_database(settings: ServiceSettings) -> Database:
    url, timeout = _parse_url(settings.database), settings.database_timeout
    if url.get_backend_name() == "sqlite":
        return Sqlite(url, timeout)
    # Imported here, so that a service on SQLite starts without the driver.
    from workup_service.storage.databases.postgres import Postgres

    return Postgres(url, timeout)


def _parse_url(text: str) -> URL:
    """A database URL, or the path of a SQLite file."""
    advice = "Use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."
    try:
        url = make_url(text) if "://" in text else URL.create("sqlite", database=text)
    except (ArgumentError, ValueError):
        raise SettingsError(f"The database URL cannot be read. {advice}") from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise SettingsError(f"'{backend}' databases are not supported. {advice}")
    if url.database in (None, "", ":memory:"):
        raise SettingsError(f"A database in memory would lose every session. {advice}")
    return URL.create("sqlite", database=url.database)
