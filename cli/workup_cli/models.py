"""`workup models`. Each change reaches every running worker with its next request."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, say_table

if TYPE_CHECKING:
    from workup_service.storage import Release, Transaction

app = typer.Typer(help="Put model versions in service, and take them out.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="The name under which the model is served.")]
VersionArgument = Annotated[str, typer.Argument(help="A version that 'workup models list' shows.")]


@app.command("list")
def list_(database: DatabaseOption = None) -> None:
    """List every stored version and its state."""
    from workup_service.storage import open_store, releases

    with open_store(database) as store:
        _show(store.run_now(releases))


@app.command()
def deploy(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")],
    name: Annotated[
        str | None, typer.Option(help="The model's name. By default, the folder's.")
    ] = None,
    database: DatabaseOption = None,
) -> None:
    """Verify a model, store it and put it in service. Open sessions keep their version."""
    from workup_service import operations

    model = operations.VerifiedModel.read(folder)
    served = folder.resolve().name if name is None else name
    _change(database, served, "activate_model", lambda tx: operations.deploy(tx, served, model))


@app.command()
def activate(name: NameArgument, version: VersionArgument, database: DatabaseOption = None) -> None:
    """Put a stored version back in service."""
    from workup_service import operations

    _change(database, name, "activate_model", lambda tx: operations.activate(tx, name, version))


@app.command()
def rollback(name: NameArgument, database: DatabaseOption = None) -> None:
    """Return to the version that was in service before."""
    from workup_service import operations

    _change(database, name, "roll_back_model", lambda tx: operations.roll_back(tx, name))


@app.command()
def withdraw(
    name: NameArgument,
    version: VersionArgument,
    reason: Annotated[str, typer.Option(help="The reason, which is stored with the version.")],
    database: DatabaseOption = None,
) -> None:
    """Stop a harmful version's advice for good, and close its open sessions."""
    from workup_service import operations

    _change(
        database, name, "withdraw_model", lambda tx: operations.withdraw(tx, name, version, reason)
    )


def _change(
    database: str | None, name: str, action: str, change: Callable[["Transaction"], None]
) -> None:
    from workup_service.storage import close_withdrawn, open_store, releases

    def work(tx: "Transaction") -> list["Release"]:
        change(tx)
        tx.audit(action, subject=name)
        return releases(tx, name)

    with open_store(database) as store:
        known = store.run_now(work, store.operator)
        _show(known)
        if action == "withdraw_model":
            note(f"Open sessions closed: {close_withdrawn(store, store.operator)}.")
    if all(release.state != "in_service" for release in known):
        note(f"No version of '{name}' is in service now. Roll back, or deploy another.")


def _show(known: list["Release"]) -> None:
    rows = [[r.name, r.version, r.state, f"{r.deployed_at:%Y-%m-%d %H:%M} UTC"] for r in known]
    say_table(["name", "version", "state", "deployed"], rows, left=4)
