"""`workup outcomes`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import say, warn
from workup_cli.training_options import Encoding, Sheet

_NOT_RECORDED = {
    "no session": "match no session of this model and tenant",
    "several sessions": "match several sessions; use the session_id from 'workup export'",
    "another outcome": "contradict the outcome that is recorded; --amend replaces it",
}


def outcomes(
    data: Annotated[Path, Argument(metavar="DATA", help="A table with a row for each patient.")],
    model: Annotated[str, Option(metavar="NAME", help="The model whose sessions to update.")],
    id: Annotated[
        str, Option("--id", metavar="COL", help="The column with a patient_ref or a session's id.")
    ],
    diagnosis: Annotated[str, Option(metavar="COL", help="The column with the diagnosis.")],
    system: Annotated[
        str | None, Option(metavar="S", help="--id holds identifiers of this system or authority.")
    ] = None,
    amend: Annotated[bool, Option("--amend", help="Replace outcomes that differ.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would change.")] = False,
    tenant: Annotated[str, Option(metavar="T", help="The sessions' tenant.")] = "default",
    encoding: Encoding = None,
    sheet: Sheet = None,
    database: DatabaseOption = None,
) -> None:
    """Record confirmed diagnoses from a table, which closes their sessions."""
    from workup_service.operations import OutcomeRow, load_outcomes
    from workup_service.storage import open_store, releases
    from workup_training.tables import diagnoses_of, identifiers, listed, read_table

    table = read_table(data, [id, diagnosis], warn, encoding=encoding, sheet=sheet)
    names, labels = identifiers(table.column(id, "--id")), table.column(diagnosis, "--diagnosis")
    with open_store(database) as store:
        newest = store.run_now(lambda tx: tx.model(releases(tx, model)[0].version))
        diagnoses = diagnoses_of(newest.catalogue, labels)
        cells = list(map(OutcomeRow, names.rows.tolist(), names.cells(), diagnoses))
        rows = [row for row in cells if row.id and row.diagnosis]
        fates = load_outcomes(
            store, tenant, model, rows, system=system, amend=amend, dry_run=dry_run
        )
    say(
        f"{'Dry run. ' if dry_run else ''}Recorded: {len(fates['recorded'])}. "
        f"Already recorded: {len(fates['already recorded'])}. "
        f"Rows with a blank: {len(cells) - len(rows)}."
    )
    for fate, numbers in fates.items():
        if why := _NOT_RECORDED.get(fate):
            warn(
                f"Not recorded: {len(numbers)} that {why}. Rows: {listed(list(map(str, numbers)))}."
            )
