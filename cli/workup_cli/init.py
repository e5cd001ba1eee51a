"""`workup init`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from workup_cli.terminal import warn
from workup_cli.training_options import Encoding, Sheet


def init(
    data: Annotated[Path, Argument(metavar="DATA", help="A table of past patients, one a row.")],
    label: Annotated[str, Option(metavar="COL", help="The column with the confirmed diagnosis.")],
    prices: Annotated[
        Path | None, Option(metavar="FILE", help="A price list: a table of tests and prices.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Print a draft catalogue for a table of patients."""
    from workup_training.draft import draft_catalogue

    sys.stdout.write(draft_catalogue(data, label, prices, warn, encoding, sheet))
