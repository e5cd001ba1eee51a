"""Which schema a database has, and migrating it. Alembic is slow to import, so it loads on use."""

from enum import Enum, auto
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from workup.bundled_files import bundled
from workup.errors import SettingsError

if TYPE_CHECKING:
    from alembic.config import Config


class Schema(Enum):
    EMPTY = auto()
    OLDER = auto()
    CURRENT = auto()


def schema_of(connection: Connection) -> Schema:
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

    found = MigrationContext.configure(connection).get_current_revision()
    if found is None:
        return Schema.EMPTY
    scripts = ScriptDirectory.from_config(_config(connection)).walk_revisions()
    newest, *older = (script.revision for script in scripts)
    if found != newest and found not in older:
        raise SettingsError(
            f"The database has the schema '{found}', from a newer workup or another program. "
            "Upgrade workup, or choose another database."
        )
    return Schema.CURRENT if found == newest else Schema.OLDER


def upgrade(connection: Connection) -> bool:
    """Migrate to the current schema. Returns False if the schema was already current."""
    from alembic import command

    if schema_of(connection) is Schema.CURRENT:
        return False
    command.upgrade(_config(connection), "head")
    return True


def _config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    return config
