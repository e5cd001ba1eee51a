"""`workup data`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from workup_cli.terminal import note


class DataSet(StrEnum):
    HEART = "heart"


def data(
    name: Annotated[DataSet, Argument(help="heart: the UCI patients of the shipped model.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here. By default, to stdout.")
    ] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="A mirror of UCI's zip archive.")
    ] = None,
) -> None:
    """Download a public data set, check its hashes and write it as CSV."""
    from workup_training.datasets import CREDIT, URL, heart_csv

    note(f"Downloading the {name} data")
    text = heart_csv(url or URL)
    if out is None:
        sys.stdout.write(text)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(text.encode())
    note(CREDIT)
