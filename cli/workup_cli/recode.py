"""`workup recode`: a trained model with another site's codes, units and titles."""

from pathlib import Path
from typing import Annotated

import typer

from workup_cli.terminal import say


def recode(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The trained model.")],
    catalogue: Annotated[
        Path, typer.Option(metavar="FILE", help="An edited copy of the model's catalogue.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write. It may be DIR.")],
) -> None:
    """Give a model a site's codes, units and titles without training it again."""
    from workup import load_catalogue, load_model, save_model
    from workup.model import recode

    model = load_model(folder)
    recoded = recode(model, load_catalogue(catalogue))
    save_model(recoded, out)
    say(f"Wrote version {recoded.version} to {out}, from version {model.version}.")
