"""`workup export`."""

import csv
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, warn


def export(
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The model to export, if several have sessions."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here. By default, to stdout.")
    ] = None,
    tenant: Annotated[str, typer.Option(metavar="T", help="The tenant to export.")] = "default",
    version: Annotated[
        str | None, typer.Option(metavar="V", help="Only the sessions on this model version.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only sessions begun at or after this ISO date or time."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only sessions begun before this.")
    ] = None,
    confirmed_only: Annotated[
        bool, typer.Option("--confirmed-only", help="Only sessions with a confirmed diagnosis.")
    ] = False,
    database: DatabaseOption = None,
) -> None:
    """Write stored sessions as a cohort CSV that train reads. It holds patient data."""
    from workup_service.operations import cohort_rows, only_model
    from workup_service.storage import SessionSelection, open_store

    window = _instant(since, "--since"), _instant(until, "--until")
    with _destination(out) as file, open_store(database) as store:
        selection = SessionSelection(tenant, model or only_model(store, tenant), version, *window)
        rows = cohort_rows(store, selection, confirmed_only=confirmed_only, warn=warn)
        writer, count = csv.writer(file), 0
        writer.writerow(next(rows))
        for row in rows:
            writer.writerow(row)
            count += 1
    note(f"Exported {count} sessions of the model '{selection.model}' and the tenant '{tenant}'.")
    if count and confirmed_only:
        warn("Confirmed patients are not typical. To train or validate, export the others too.")


def _instant(text: str | None, option: str) -> datetime | None:
    from workup import SettingsError

    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{option} must look like 2026-03-01 or 2026-03-01T08:00+01:00, got '{text}'."
        ) from None


@contextmanager
def _destination(path: Path | None) -> Iterator[IO[str]]:
    """Open the output. A file is written atomically, and only its owner can read it."""
    from workup import SettingsError

    if path is None:
        yield sys.stdout
        return
    target = path.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise SettingsError(f"--out must name a file in a folder that exists, got {path}.")
    if target.is_file() and _is_database(target):
        raise SettingsError(f"--out names {path}, which is a database. Choose another file.")
    with tempfile.TemporaryDirectory(prefix=".workup-export-", dir=target.parent) as folder:
        draft = Path(folder) / target.name
        draft.touch(mode=0o600)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        draft.replace(target)


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"
