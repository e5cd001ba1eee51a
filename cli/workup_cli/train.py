"""`workup train`: fits and saves a model, and prints its summary."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from workup_cli import training_options as shared
from workup_cli.terminal import progress, say, say_table, warn
from workup_training.settings import TrainingSettings

if TYPE_CHECKING:
    from workup.model import EvaluationRow, FloorPromise, Model, OperatingPoint


@shared.with_settings()
def train(
    data: shared.Data,
    catalogue: shared.CatalogueFile,
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write or replace.")],
    settings: TrainingSettings,
    method: Annotated[str, Option(metavar="M", help="The training method.")] = "pathway",
    patient_column: shared.PatientColumn = None,
    site_column: shared.SiteColumn = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    no_evaluate: Annotated[
        bool, Option("--no-evaluate", help="Skip the cross-validation, which takes most time.")
    ] = False,
) -> None:
    """Learn pathways from past patients, and save them as a model."""
    from workup.model import check_destination, save_model
    from workup_training.train import Listener, check_methods, train

    check_methods([method], settings, to_serve=True)
    check_destination(out)
    _check_writable(out)
    with progress() as show:
        listener = Listener(show, warn)
        cohort = shared.load_cohort(
            data, catalogue, patient_column, site_column, listener, encoding, sheet
        )
        model = train(
            cohort, settings, listener, method=method, evaluate=not no_evaluate, data_file=data.name
        )
    save_model(model, out)
    say_summary(model)
    say(f"Saved version {model.version} in {out}")


def say_summary(model: "Model") -> None:
    from workup.wording import money

    rows = {row["error_price"]: row for row in model.evaluation["rows"]} if model.evaluation else {}
    say_table(
        ("Error price", "Accuracy", "Mean spend", "Of everything", "Nodes before", "Nodes after"),
        [_line(model, point, rows.get(point.error_price)) for point in model.points],
    )
    full = money(model.catalogue, model.rules.full_cost)
    say(f"* The default. Ordering everything costs {full}. Nodes: before and after regularisation.")
    if not rows:
        say("Not evaluated: spend is that of the training patients.")
    elif model.floor is None:
        say("Accuracy and spend are cross-validated.")
    else:
        say("Accuracy and spend are those of the patients held out to test the floor.")
    if unanswered := max((row["unanswered"] for row in rows.values()), default=0):
        say(f"Up to {unanswered:.1%} of requests met an empty cell, and were charged.")
    if model.floor:
        _say_floor(model.floor)


def _say_floor(floor: "FloorPromise") -> None:
    """Quotes the floor, since a pathway chosen for passing it would overstate its own bound."""
    from workup.model import floor_levels

    for proof in floor["points"]:
        for measure, level in floor_levels(floor).items():
            if count := proof.get(measure):
                say(
                    f"At {proof['error_price']:.12g}, {measure} was {count['hits']} of "
                    f"{count['of']}, which meets the floor of {level:g} "
                    f"with {floor['confidence']:.0%} confidence."
                )


def _line(model: "Model", point: "OperatingPoint", row: "EvaluationRow | None") -> list[str]:
    spend, full = (row or point.summary)["mean_cost"], model.rules.full_cost
    return [
        f"{'* ' if point.error_price == model.default_error_price else ''}{point.error_price:.12g}",
        f"{row['accuracy']:.1%}" if row else "-",
        f"{spend:.2f}",
        f"{spend / full:.1%}" if full else "-",
        *(str(point.summary.get(key, "-")) for key in ("nodes_before", "nodes_after")),
    ]


def _check_writable(out: Path) -> None:
    """Fail before training: a model is first written beside `out`, and then moved into place."""
    from tempfile import TemporaryFile

    from workup import ModelFileError

    try:
        TemporaryFile(dir=next(path for path in out.resolve().parents if path.exists())).close()
    except OSError as error:
        raise ModelFileError(f"Cannot write the model to {out}: {error.strerror}.") from error
