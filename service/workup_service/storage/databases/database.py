"""What the store needs of a database, and the migration that both kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from sqlalchemy import URL, Connection, Engine, bindparam, select
from sqlalchemy.exc import DBAPIError

from workup.bundled_files import bundled
from workup.errors import SettingsError
from workup_service.storage.tables import change_token, replies, sessions

# All that most requests read. One statement sees the session and the reply at the same moment.
FIRST_QUERY = (
    select(change_token.c.token, sessions.c.state, sessions.c.row_version, replies.c.key)
    .select_from(change_token)
    .outerjoin(sessions, sessions.c.id == bindparam("session"))
    .outerjoin(replies, replies.c.key == bindparam("reply"))
)


class FirstRow(NamedTuple):
    token: str
    # None where there is no such session, or no reply under the request's key.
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
        """For messages: no password, which the query could also hold."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def reading(self, seconds: float | None) -> Iterator[Connection]:
        """A connection for queries that may each take this long. None is no limit."""
        with self.engine.connect() as connection:
            yield connection

    @abstractmethod
    def writing(self, *, migrating: bool = False) -> AbstractContextManager[Connection]:
        """A write transaction. It is rolled back unless the caller commits it."""

    @abstractmethod
    def scrub(self, *, rebuild: bool, seconds: float) -> bool:
        """Clear deleted rows out of the files. False if a reader stays in the way for so long."""

    def first_row(self, session_id: str | None, reply_key: str | None) -> FirstRow:
        with self.engine.connect() as connection:
            wanted = {"session": session_id, "reply": reply_key}
            return FirstRow(*connection.execute(FIRST_QUERY, wanted).one())

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start at once."""
        try:
            with self.writing(migrating=True) as connection:
                _upgrade(connection)
                connection.commit()
        except DBAPIError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            raise SettingsError(f"Cannot use the database {self.name}: {reason}.") from error

    def close(self) -> None:
        self.engine.dispose()


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise SettingsError(
            f"The database has the schema '{current}', from a newer workup or another program. "
            "Upgrade workup, or choose another database."
        )
    if current != known[0]:
        command.upgrade(config, "head")
