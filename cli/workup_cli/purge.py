"""`workup purge`."""

from typing import Annotated

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, say


def purge(
    close_after_days: Annotated[
        float | None,
        typer.Option(metavar="DAYS", help="Close sessions idle for this long. By default 30."),
    ] = None,
    retention_days: Annotated[
        float | None,
        typer.Option(metavar="DAYS", help="Erase sessions closed for this long. By default none."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count what would change.")
    ] = False,
    database: DatabaseOption = None,
) -> None:
    """Close abandoned sessions, and erase those past retention unless under a legal hold."""
    from workup_service import operations
    from workup_service.settings import load_settings
    from workup_service.storage import open_store

    settings = load_settings(close_after_days=close_after_days, retention_days=retention_days)
    with open_store(database) as store:
        done = (operations.preview if dry_run else operations.purge)(store, settings)
    say(
        f"{'Dry run. ' if dry_run else ''}Sessions closed: {done.closed}. "
        f"Sessions erased: {done.erased}. Expired replies and log rows: {done.expired_rows}."
    )
    if settings.retention_days is None:
        note("No session is erased without --retention-days or WORKUP_RETENTION_DAYS.")
