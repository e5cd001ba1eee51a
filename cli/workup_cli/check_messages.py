"""`workup check-messages`: what a model would make of a site's own messages."""

import json
from pathlib import Path
from typing import Annotated

import typer

from workup_cli.terminal import say, say_table

# By the name of each table: its heading, and its columns before the count.
_TABLES = {
    "used": ("Results that would be used", ("finding", "code", "unit")),
    "orders": ("Orders that would be used", ("test", "as")),
    "unmapped_codes": ("Codes that the catalogue lacks", ("code", "title", "unit")),
    "unmapped_units": ("Units that the catalogue lacks", ("finding", "unit")),
    "skipped": ("Skipped for other reasons", ("finding", "reason", "message")),
    "unreadable": ("Not read", ("file", "cause")),
}


def check_messages(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The trained model.")],
    messages: Annotated[
        Path,
        typer.Argument(
            metavar="MESSAGES", exists=True, help="A folder of HL7 v2 or FHIR JSON files."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Dry-run a site's messages: what would be used, and the codes and units still to map."""
    from workup import load_model
    from workup_service.operations import check_mapping
    from workup_service.settings import load_settings

    check = check_mapping(load_model(folder), folder.resolve().name, messages, load_settings())
    tables = {
        name: [
            dict(zip(columns, key, strict=True)) | {"count": count}
            for key, count in getattr(check, name).most_common()
        ]
        for name, (_, columns) in _TABLES.items()
    }
    if as_json:
        print(json.dumps({"files": check.files, "messages": check.messages} | tables, indent=2))
        return
    say(f"Files: {check.files}. Messages read: {check.messages}. Nothing was stored.")
    for name, (heading, columns) in _TABLES.items():
        if rows := tables[name]:
            say(f"\n{heading}")
            header = [title.capitalize() for title in (*columns, "count")]
            say_table(
                header, ([str(cell) for cell in row.values()] for row in rows), left=len(columns)
            )
        elif name == "used":
            say("\nNo result would be used.")
