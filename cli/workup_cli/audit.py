"""`workup audit`."""

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, say

app = typer.Typer(help="Check the record of what was advised.", no_args_is_help=True)


@app.command()
def verify(database: DatabaseOption = None) -> None:
    """Recompute every logged recommendation from its inputs. Exits with 1 if any differs."""
    from workup_service import operations
    from workup_service.storage import open_store

    with open_store(database) as store:
        report = operations.verify(store)
    for name, difference in (*report.corrected, *report.differences):
        say(f"{name}: {difference}")
    if report.cards:
        say(f"CDS cards recomputed: {report.cards}.")
    if report.cards_without_basis:
        note(f"CDS cards with no logged advice to recompute: {report.cards_without_basis}.")
    say(
        f"Sessions: {report.sessions}. Recommendations recomputed: {report.recommendations}. "
        f"Differences: {len(report.differences)}."
    )
    if report.corrected:
        say(f"Logged truly, and since corrected by a mend: {len(report.corrected)}.")
    if report.differences:
        raise typer.Exit(1)
