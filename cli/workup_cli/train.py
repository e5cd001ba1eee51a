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
    protocol: Annotated[
        Path | None,
        Option(metavar="FILE", help="Use this written protocol in place of a learnt pathway."),
    ] = None,
    patient_column: shared.PatientColumn = None,
    site_column: shared.SiteColumn = None,
    usual_answer: shared.UsualAnswer = None,
    group_columns: shared.GroupColumns = None,
    also_outcomes: shared.AlsoOutcomes = None,
    present_protocol: shared.PresentProtocol = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    no_evaluate: Annotated[
        bool, Option("--no-evaluate", help="Skip the cross-validation, which takes most time.")
    ] = False,
) -> None:
    """Learn pathways from past patients, and save them as a model."""
    from workup import SettingsError
    from workup.model import check_destination, save_model
    from workup.protocol import load_protocol
    from workup_training.methods import DEFAULT_METHOD
    from workup_training.train import Listener, check_methods, train

    if protocol and method != DEFAULT_METHOD:
        raise SettingsError("Give --method or --protocol, not both.")
    compared = (usual_answer or present_protocol) and not settings.match_present
    if no_evaluate and (compared or settings.patients_per_year or group_columns or also_outcomes):
        raise SettingsError(
            "--group-column, --also-outcome, --usual-answer, --present-protocol and "
            "--patients-per-year need the evaluation, so leave out --no-evaluate."
        )
    check_methods([] if protocol else [method], settings, to_serve=True)
    check_destination(out)
    _check_writable(out)
    with progress() as show:
        listener = Listener(show, warn)
        cohort = shared.load_cohort(
            data,
            catalogue,
            listener,
            patient_column=patient_column,
            site_column=site_column,
            usual_answer=usual_answer,
            group_columns=group_columns or (),
            also_outcomes=also_outcomes or (),
            encoding=encoding,
            sheet=sheet,
        )
        written = (
            load_protocol(protocol, cohort.catalogue, warn=listener.warn) if protocol else None
        )
        model = train(
            cohort,
            settings,
            listener,
            method=method,
            protocol=written,
            present_protocol=load_protocol(present_protocol, cohort.catalogue, warn=listener.warn)
            if present_protocol
            else None,
            evaluate=not no_evaluate,
            data_file=", ".join(path.name for path in data),
        )
    save_model(model, out)
    say_summary(model)
    say(f"Saved version {model.version} in {out}")


def say_summary(model: "Model") -> None:
    from workup.model import at_price
    from workup.report import (
        adjustment_in_words,
        match_in_words,
        navigator_in_words,
        practice_notes,
        practices_at,
        referral_in_words,
        too_late_in_words,
    )
    from workup.wording import money
    from workup_cli.figures import say_dispositions, say_other_columns, say_rivals

    catalogue, evaluation, default = model.catalogue, model.evaluation, model.default_error_price
    rows = evaluation["rows"] if evaluation else []
    lines = [_line(model, point, at_price(rows, point.error_price)) for point in model.points]
    say_table(list(lines[0]), [list(line.values()) for line in lines])
    full = money(catalogue, model.rules.full_cost)
    say(f"* The default. Ordering everything costs {full}. Nodes: before and after regularisation.")
    if not rows:
        say("Not evaluated: the figures are those of the training patients, and so may flatter.")
    elif model.floor is None:
        say("The figures are cross-validated.")
    else:
        say("The figures are those of the patients held out to test the floor.")
    if catalogue.has_dispositions:
        say(
            "An inconclusive answer is a referral: no miss or false alarm, but a guess in accuracy."
        )
    if catalogue.has_rounds:
        say("Minutes to an answer: the median, and the 90th percentile.")
        waiting = (at_price(rows, default) or model.point().summary)["waiting"]
        if late := too_late_in_words(catalogue, waiting):
            say(late)
    if model.floor:
        _say_floor(model.floor, rows)
    notes = [
        match_in_words(model, model.point()),
        referral_in_words(catalogue, default, evaluation),
        navigator_in_words(model.point()),
    ]
    if evaluation and (figures := at_price(evaluation["points"], default)):
        say_dispositions(catalogue, [(f"{row['error_price']:.12g}", row) for row in rows])
        say_rivals(figures, evaluation)
        say_other_columns(catalogue, at_price(rows, default), practices_at(evaluation, default))
        notes += adjustment_in_words(catalogue, evaluation, figures)
        notes += practice_notes(model, evaluation, default, model.training.get("patients_per_year"))
    for text in filter(None, notes):
        say(f"\n{text}")


def _say_floor(floor: "FloorPromise", rows: list["EvaluationRow"]) -> None:
    """Print the floor itself, since the bound of a pathway chosen for passing is optimistic."""
    from workup.model import FLOOR_MEASURES, at_price, floor_levels

    levels, about = floor_levels(floor), "an estimated " * floor.get("adjusted", False)
    for proof in floor["points"]:
        row = at_price(rows, proof["error_price"])
        others = "".join(
            f" Its {measure} was {share:.1%}."
            for measure in FLOOR_MEASURES
            if row and measure not in levels and (share := row[measure]) is not None
        )
        for measure, level in levels.items():
            say(
                f"At {proof['error_price']:.12g}, {measure} was {about}{proof[measure]['hits']} of "
                f"{proof[measure]['of']}, which meets the floor of {level:g} "
                f"with {floor['confidence']:.0%} confidence.{others}"
            )


def _line(model: "Model", point: "OperatingPoint", row: "EvaluationRow | None") -> dict[str, str]:
    """One row of the table, by column."""
    from workup.wording import amount, exact, percent, value_of

    figures, full = row or point.summary, model.rules.full_cost
    mark = "* " if point.error_price == model.default_error_price else ""
    shares = {"Accuracy": row["accuracy"] if row else None}
    if model.catalogue.positive and not row and model.training.get("unconfirmed"):
        # Accuracy on imputed diagnoses would only measure the model's agreement with itself.
        shares |= {"Sensitivity": None, "Specificity": None}
    elif model.catalogue.positive:
        shares |= {"Sensitivity": figures["sensitivity"], "Specificity": figures["specificity"]}
    if model.catalogue.positive or model.catalogue.has_dispositions:
        shares["Inconclusive"] = figures["inconclusive"]
    line = {"Error price": f"{mark}{point.error_price:.12g}"}
    line |= {name: "-" if share is None else percent(share) for name, share in shares.items()}
    for key, found in row.get("intervals", {}).items() if row else ():
        if "range" in found and key.capitalize() in line:
            line[key.capitalize()] = value_of(found)
    line["Mean spend"] = amount(figures["mean_cost"])
    line["Of everything"] = f"{figures['mean_cost'] / full:.1%}" if full else "-"
    if waiting := figures.get("waiting"):
        line["Minutes"] = f"{exact(waiting['median_minutes'])} / {exact(waiting['p90_minutes'])}"
    line["Nodes before"] = str(point.summary.get("nodes_before", "-"))
    line["Nodes after"] = str(point.summary.get("nodes_after", "-"))
    return line


def _check_writable(out: Path) -> None:
    """Fail before training: a model is first written beside `out`, and then moved into place."""
    from tempfile import TemporaryFile

    from workup import ModelFileError

    try:
        TemporaryFile(dir=next(path for path in out.resolve().parents if path.exists())).close()
    except OSError as error:
        raise ModelFileError(f"Cannot write the model to {out}: {error.strerror}.") from error
