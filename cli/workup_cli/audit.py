"""`workup audit`."""

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, say

app = typer.Typer(help="Check the record of what was advised.", no_args_is_help=True)


@app.command()
def verify(database: DatabaseOption = None) -> None:
    """Check every logged recommendation against its inputs. Exits with 1 if any differs."""
    from workup_service import operations
    from workup_service.storage import open_store

    with open_store(database) as store:
        report = operations.verify(store)
    for name, difference in report.differences:
        say(f"{name}: {difference}")

    def checked(tally: operations.Tally) -> str:
        text = f"recomputed: {tally.recomputed}."
        if tally.from_other_engines:
            text += f" From an older engine, checked for consistency: {tally.from_other_engines}."
        return text

    if report.cards != operations.Tally():
        say(f"CDS cards {checked(report.cards)}")
    if report.cards_without_basis:
        note(f"CDS cards with no logged advice to recompute: {report.cards_without_basis}.")
    say(
        f"Sessions: {report.sessions}. Recommendations {checked(report.recommendations)} "
        f"Differences: {len(report.differences)}."
    )
    if report.differences:
        raise typer.Exit(1)
