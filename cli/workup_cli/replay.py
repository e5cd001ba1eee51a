"""`workup replay`."""

import csv
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from workup_cli.terminal import progress, warn
from workup_cli.training_options import Encoding, Sheet

# Cells that a spreadsheet would run as formulas. A label such as -1 or +ve is left as it is.
_FORMULA = re.compile(r"[=@]|[+-].*[(|!]", re.DOTALL)


def replay(
    folder: Annotated[Path, Argument(metavar="DIR", help="A model folder.")],
    data: Annotated[
        Path, Argument(metavar="DATA", help="Patients, one a row. The label is optional.")
    ],
    error_price: Annotated[
        float | None, Option(metavar="W", help="The pathway to follow; by default the model's own.")
    ] = None,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="Replay on this running service, one session a row."),
    ] = None,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="WORKUP_API_KEY", help="The key for --url.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Work up each row, revealing only what is asked for. Prints CSV."""
    from workup import load_model
    from workup.client import Client
    from workup_training.replays import replay_offline, replay_served
    from workup_training.tables import read_patients

    model = load_model(folder)
    point = model.point(error_price)
    patients = read_patients(data, model.catalogue, encoding=encoding, sheet=sheet, warn=warn)
    if url is None:
        results = replay_offline(model, point, patients)
    else:
        with Client(url, api_key) as client, progress() as show:
            results = replay_served(client, folder.resolve().name, model, point, patients, show)
    columns = ["row", "diagnosis", "probability", "cost", "tests", "conclusive"]
    columns += ["disposition"] * model.catalogue.has_dispositions
    columns += ["rounds", "minutes"] * model.catalogue.has_rounds
    columns += ["protocol_disagrees"] * (model.protocol(point) is not None)
    writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        {
            "row": row,
            "diagnosis": _inert(result.diagnosis or ""),
            "probability": "" if result.probability is None else f"{result.probability:.6f}",
            "cost": f"{round(result.cost, 6):.15g}",
            "tests": _inert(";".join(result.tests)),
            "conclusive": str(result.conclusive).lower(),
            "disposition": result.disposition,
            "rounds": ";".join(map(str, result.rounds)),
            "minutes": f"{round(result.minutes, 6):.15g}",
            "protocol_disagrees": str(result.protocol_disagrees).lower(),
        }
        for row, result in enumerate(results, 1)
    )
    if referred := sum(row.disposition == "refer" and bool(row.diagnosis) for row in results):
        warn(
            f"{referred} of {len(results)} patients are referred. "
            "For them the column 'diagnosis' holds only a best guess."
        )
    if doubted := sum(result.protocol_disagrees for result in results):
        warn(
            f"For {doubted} of {len(results)} patients, the protocol's answer stands although the "
            "probabilities would not give it. The column 'protocol_disagrees' marks them."
        )
    if ineligible := sum(result.diagnosis is None for result in results):
        warn(f"{ineligible} of {len(results)} patients are ineligible, and have no diagnosis.")


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
