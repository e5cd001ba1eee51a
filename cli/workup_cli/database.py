"""`workup backup` and `workup migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import say


def backup(
    file: Annotated[Path, typer.Argument(help="The copy to write. It must not exist yet.")],
    database: DatabaseOption = None,
) -> None:
    """Copy a SQLite database, while the service runs."""
    from workup_service.storage import open_store

    with open_store(database, any_schema=True) as store:
        store.database.back_up(file)
        say(f"Backed up {store.database.name} to {file}.")


def migrate(database: DatabaseOption = None) -> None:
    """Bring the database up to this release. Stop any older service first."""
    from workup_service.storage import open_store

    with open_store(database, create=True, any_schema=True) as store:
        name = store.database.name
        say(f"Migrated {name}." if store.database.migrate() else f"{name} is up to date.")
