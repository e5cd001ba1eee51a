"""`workup keys`."""

from typing import Annotated, Literal

import typer

from workup_cli.serve import DatabaseOption
from workup_cli.terminal import note, say, say_table

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for.")] = "unnamed",
    role: Annotated[
        Literal["clinical", "audit", "admin"], typer.Option(help="What the key may do.")
    ] = "clinical",
    tenant: Annotated[
        str, typer.Option(help="The tenant whose sessions the key may use.")
    ] = "default",
    database: DatabaseOption = None,
) -> None:
    """Print a new key. It is stored hashed, and cannot be shown again."""
    from workup_service.callers import at_terminal
    from workup_service.operations import create_key
    from workup_service.storage import open_store

    with open_store(database, create=True) as store:
        key_id, key = store.run_now(lambda tx: create_key(tx, name, role), at_terminal(tenant))
        note(f"Made the {role} key {key_id} in {store.database.name}. It is shown only now.")
    say(key)


@app.command("list")
def list_(database: DatabaseOption = None) -> None:
    """List the keys, without their secrets."""
    from workup_service.storage import list_keys, open_store

    with open_store(database) as store:
        keys = store.run_now(list_keys)
    rows = []
    for key in keys:
        state = "live" if key.revoked_at is None else f"revoked {key.revoked_at:%Y-%m-%d}"
        rows.append([key.id, key.name, key.tenant, key.role, f"{key.created_at:%Y-%m-%d}", state])
    say_table(["id", "name", "tenant", "role", "created", "state"], rows, left=6)


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id or name.")],
    database: DatabaseOption = None,
) -> None:
    """Revoke a key. Every worker refuses it from the next request."""
    from workup_service.callers import at_terminal
    from workup_service.operations import revoke_key
    from workup_service.storage import open_store

    with open_store(database) as store:
        say(f"Revoked {store.run_now(lambda tx: revoke_key(tx, key), at_terminal())}.")
