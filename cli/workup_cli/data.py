"""`workup data`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from workup_cli.terminal import note


class DataSet(StrEnum):
    HEART = "heart"
    THYROID = "thyroid"


def data(
    name: Annotated[
        DataSet, Argument(help="thyroid comes with workup. heart is downloaded from UCI.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here. By default, to stdout.")
    ] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="For heart: a mirror of UCI's zip archive.")
    ] = None,
) -> None:
    """Write the public cohort of a shipped model as CSV."""
    from workup.errors import SettingsError
    from workup_training import datasets

    if name is DataSet.HEART:
        note("Downloading the heart data")
        text, credit = datasets.heart_csv(url or datasets.HEART_URL), datasets.HEART_CREDIT
    elif url is not None:
        raise SettingsError("The thyroid data comes with workup, so leave out --url.")
    else:
        text, credit = datasets.thyroid_csv(), datasets.THYROID_CREDIT
    if out is None:
        sys.stdout.write(text)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(text.encode())
    note(credit)
