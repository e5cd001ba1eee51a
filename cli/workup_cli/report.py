"""`workup report`: the page for a clinical committee."""

from pathlib import Path
from typing import Annotated

import typer

from workup_cli.terminal import note
from workup_cli.training_options import PatientsPerYear

_DOCTYPE = b"<!doctype html>"


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here instead of to stdout.")
    ] = None,
    error_price: Annotated[
        float | None,
        typer.Option(
            metavar="W", help="The pathway to report in full; by default the model's own."
        ),
    ] = None,
    patients_per_year: PatientsPerYear = None,
) -> None:
    """Write a model's report and model card as one self-contained HTML page."""
    from workup import load_model
    from workup.report import render_report

    page = render_report(load_model(folder), error_price, patients_per_year=patients_per_year)
    if out is None:
        print(page)
    else:
        write_page(page, out)


def write_page(page: str, out: Path) -> None:
    """Replace an earlier page, but never a table, catalogue or model file named by mistake."""
    from workup import SettingsError

    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        with out.open("rb") as file:
            if not _DOCTYPE.startswith(file.read(len(_DOCTYPE))):
                raise SettingsError(f"{out} exists and is not an HTML page. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8", errors="replace")
    note(f"Wrote {out}")
