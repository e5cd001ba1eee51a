"""`workup serve`, and the option that every command on its database shares."""

from pathlib import Path
from typing import Annotated

import typer

DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="URL",
        help="A SQLite file or a PostgreSQL URL. By default WORKUP_DATABASE, or workup.db.",
    ),
]


def serve(
    models: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="A folder of model folders; repeatable. By default the shipped ones.",
        ),
    ] = None,
    database: DatabaseOption = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="H",
            help="The address to listen on. By default 127.0.0.1. Other networks need a key.",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="The port. By default 8000.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes. By default 1.")
    ] = None,
) -> None:
    """Serve models over HTTP, and keep every session in a database."""
    from workup_service import server
    from workup_service.settings import load_settings

    server.serve(
        load_settings(
            models=models or None, database=database, host=host, port=port, workers=workers
        )
    )
