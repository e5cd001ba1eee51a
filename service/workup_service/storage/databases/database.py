"""The interface that SQLite and PostgreSQL both implement for the store."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL, Connection, Engine, bindparam, select
from sqlalchemy.exc import DBAPIError

from workup.errors import SettingsError
from workup_service.storage.databases.schema import Schema, schema_of, upgrade
from workup_service.storage.tables import change_token, replies, sessions

# Most requests need only this query. One statement sees the session and the reply consistently.
FIRST_QUERY = (
    select(change_token.c.token, sessions.c.state, sessions.c.row_version, replies.c.key)
    .select_from(change_token)
    .outerjoin(sessions, sessions.c.id == bindparam("session"))
    .outerjoin(replies, replies.c.key == bindparam("reply"))
)


class FirstRow(NamedTuple):
    token: str
    # The next three are None if there is no such session, or no reply under the request's key.
    state: str | None
    row_version: int | None
    reply_key: str | None


class Database(ABC):
    """Connections are in autocommit mode, so that a read holds no lock and no snapshot."""

    engine: Engine
    is_sqlite = False

    def __init__(self, url: URL, timeout: float) -> None:
        self.url = url
        self.timeout = timeout

    @property
    def name(self) -> str:
        """The URL for messages, without its password or its query string, which may hold one."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def reading(self, seconds: float | None) -> Iterator[Connection]:
        """A connection for reading, with a time limit on each query. None means no limit."""
        with self.engine.connect() as connection:
            yield connection

    @abstractmethod
    def writing(self, *, migrating: bool = False) -> AbstractContextManager[Connection]:
        """A write transaction. It is rolled back unless the caller commits it."""

    @abstractmethod
    def scrub(self, *, rebuild: bool, seconds: float) -> bool:
        """Clear deleted rows out of the files. False if a reader blocks that for `seconds`."""

    @abstractmethod
    def back_up(self, destination: Path) -> None:
        """Write a consistent copy to a new file, while others go on using the database."""

    def first_row(self, session_id: str | None, reply_key: str | None) -> FirstRow:
        with self.engine.connect() as connection:
            wanted = {"session": session_id, "reply": reply_key}
            return FirstRow(*connection.execute(FIRST_QUERY, wanted).one())

    def migrate(self) -> bool:
        """Migrate the schema, and return whether it changed. Concurrent calls are safe."""
        with self._starting(), self.writing(migrating=True) as connection:
            self._require_usable(connection)
            changed = upgrade(connection)
            connection.commit()
        return changed

    def require_current_schema(self, *, create: bool) -> None:
        """Refuse an older schema without migrating it, as an older release may be serving it.

        With `create`, an empty database gets its tables.
        """
        with self._starting(), self.reading(self.timeout) as connection:
            self._require_usable(connection)
            schema = schema_of(connection)
        if schema is Schema.OLDER:
            raise SettingsError(
                f"The database {self.name} is from an older release, and was left as it is. "
                "Back it up, stop the older service, then run 'workup migrate' or 'workup serve'."
            )
        if schema is Schema.EMPTY:
            if not create:
                raise SettingsError(
                    f"The database {self.name} has none of workup's tables. Give another "
                    "--database, or create them with 'workup migrate' or 'workup serve'."
                )
            self.migrate()

    def close(self) -> None:
        self.engine.dispose()

    def _require_usable(self, connection: Connection) -> None:  # noqa: B027
        """Refuse a database that cannot store all text, such as PostgreSQL without UTF8."""

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            raise SettingsError(f"Cannot use the database {self.name}: {reason}.") from error
