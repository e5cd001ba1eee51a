"""`workup validate`: a saved model's figures on other patients."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workup_cli.report import write_page
from workup_cli.terminal import say, say_table, warn
from workup_cli.training_options import (
    AlsoOutcomes,
    Encoding,
    GroupColumns,
    PatientsPerYear,
    PresentProtocol,
    Sheet,
    UsualAnswer,
)

if TYPE_CHECKING:
    from workup.model import Evaluation, Model


def validate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The patients to measure it on.")],
    error_price: Annotated[
        float | None,
        typer.Option(metavar="W", help="The pathway to show in full; by default the model's own."),
    ] = None,
    patient_column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Rows of one patient count as one in intervals."),
    ] = None,
    site_column: Annotated[
        str | None, typer.Option(metavar="COL", help="Also give the figures for each site.")
    ] = None,
    usual_answer: UsualAnswer = None,
    group_columns: GroupColumns = None,
    also_outcomes: AlsoOutcomes = None,
    present_protocol: PresentProtocol = None,
    patients_per_year: PatientsPerYear = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as an HTML page.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Measure a saved model, unchanged, on another hospital's patients."""
    from workup import load_model
    from workup.model import at_price
    from workup.protocol import load_protocol
    from workup.report import cautions, practice_notes, practices_at, render_report
    from workup_cli.figures import say_other_columns
    from workup_training.evaluation import validate_model
    from workup_training.tables import read_cohort

    model = load_model(folder)
    price = model.point(error_price).error_price
    cohort = read_cohort(
        data,
        model.catalogue,
        trained=True,
        patient_column=patient_column,
        site_column=site_column,
        usual_answer=usual_answer,
        group_columns=group_columns or (),
        also_outcomes=also_outcomes or (),
        may_lack_tests=True,
        encoding=encoding,
        sheet=sheet,
        warn=warn,
    )
    present = (
        load_protocol(present_protocol, model.catalogue, warn=warn) if present_protocol else None
    )
    results = validate_model(model, cohort, present)
    if out is not None:
        write_page(
            render_report(model, price, validation=results, patients_per_year=patients_per_year),
            out,
        )
    if as_json:
        chosen = next(row for row in results["rows"] if row["error_price"] == price)
        print(json.dumps({"version": model.version, **chosen, **results}, indent=2))
    else:
        _print_figures(model, results, at_price(results["points"], price))
        row = at_price(results["rows"], price)
        say_other_columns(model.catalogue, row, practices_at(results, price))
        for text in practice_notes(model, results, price, patients_per_year):
            say(f"\n{text}")
    for caution in cautions(model, price, results):
        warn(caution)


def _print_figures(model: "Model", results: "Evaluation", chosen: Any) -> None:
    from workup.report import (
        adjustment_in_words,
        referral_in_words,
        rule_in_catalogue,
        waiting_in_words,
    )
    from workup.wording import (
        CALIBRATION,
        counted,
        currency_name,
        exact,
        interval_of,
        measures,
        value_of,
    )
    from workup_cli.figures import say_dispositions, say_rivals

    catalogue = model.catalogue
    at = f"an error price of {exact(chosen['error_price'])} {currency_name(catalogue)}"
    say(f"{counted(results['patients'], 'patient')}, at {at}\n")
    figures = chosen | chosen["calibration"]
    rows = [
        (name, value_of(figures[key], style), interval_of(figures[key], style))
        for key, name, style, _ in (*measures(catalogue), *CALIBRATION)
        if key in figures
    ]
    say_table(("Measure", "Value", "95% interval"), rows, left=1)
    say_dispositions(catalogue, [(exact(row["error_price"]), row) for row in results["rows"]])
    if fired := chosen["rules_fired"]:
        say("")
        counts = [(rule_in_catalogue(catalogue, rule), exact(rule["patients"])) for rule in fired]
        say_table(("Clinical rule", "Patients"), counts, left=1)
    say_rivals(chosen, results)
    notes = (
        results["rivals"] and "The rivals were cross-validated on these patients.",
        referral_in_words(catalogue, chosen["error_price"], results),
        "waiting" in chosen and waiting_in_words(catalogue, chosen["waiting"]),
        *adjustment_in_words(catalogue, results, chosen),
    )
    for text in filter(None, notes):
        say(f"\n{text}")
    groups: list[tuple[str, Any]] = [
        *((f"Error price {exact(point['error_price'])}", point) for point in results["points"]),
        ("Ordering everything", results["everything"]),
        *(
            (f"{catalogue.finding_title(g['finding'])}: {g['group']}", g)
            for g in chosen["subgroups"]
        ),
        *((f"Site: {site['site']}", site) for site in chosen["sites"]),
    ]
    brief = ["accuracy", "sensitivity", "specificity", "auc", "mean_cost"]
    brief += ["inconclusive"] * catalogue.has_dispositions
    columns = [
        measure for measure in measures(catalogue) if measure[0] in brief and measure[0] in chosen
    ]
    say("")
    say_table(
        ("", "Patients", *(name for _, name, _, _ in columns)),
        [
            (
                name,
                exact(group["patients"]),
                *(value_of(group[key], style) for key, _, style, _ in columns),
            )
            for name, group in groups
        ],
        left=1,
    )
