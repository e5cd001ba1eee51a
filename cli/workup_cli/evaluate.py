"""`workup evaluate`: a table of cross-validated methods."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from workup_cli import training_options as shared
from workup_cli.terminal import progress, say, say_table, warn
from workup_training.settings import TrainingSettings

if TYPE_CHECKING:
    from workup.catalogue import Catalogue
    from workup.model import EvaluationRow

_COLUMNS = {
    "error_price": ("Error price", ".12g"),
    "accuracy": ("Accuracy", ".1%"),
    "sensitivity": ("Sens.", ".1%"),
    "specificity": ("Spec.", ".1%"),
    "inconclusive": ("Inconcl.", ".1%"),
    "mean_cost": ("Mean spend", ".2f"),
    "median_minutes": ("Minutes", "g"),
    "p90_minutes": ("90th", "g"),
    "return": ("Return", ".3f"),
    "return_se": ("s.e.", ".3f"),
    "auc": ("AUC", ".3f"),
    "mean_tests": ("Tests", ".1f"),
    "unanswered": ("Drawn", ".1%"),
    "nodes_after": ("Nodes", ".0f"),
    "return_at_new_site": ("Return, new site", ".3f"),
    "within_max_mean_cost": ("Within limit", ""),
}


@shared.with_settings(
    omit={"default_error_price", "patients_per_year", "match_present", "miss_margin"}
)
def evaluate(
    data: shared.Data,
    catalogue: shared.CatalogueFile,
    settings: TrainingSettings,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="M", help="A method to compare. Repeatable. Default: pathway."),
    ] = None,
    protocols: Annotated[
        list[Path] | None,
        Option("--protocol", metavar="FILE", help="A written protocol to measure. Repeatable."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    patient_column: shared.PatientColumn = None,
    site_column: shared.SiteColumn = None,
    usual_answer: shared.UsualAnswer = None,
    group_columns: shared.GroupColumns = None,
    also_outcomes: shared.AlsoOutcomes = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
) -> None:
    """Cross-validate methods and written protocols on the same five folds."""
    from workup.protocol import load_protocol
    from workup.report import protocol_disagreement, winning_rival
    from workup_training.evaluation import USUAL_CARE
    from workup_training.methods import DEFAULT_METHOD
    from workup_training.train import Listener, check_methods, compare

    methods = methods or ([] if protocols else [DEFAULT_METHOD])
    # Usual care comes last, so that it is compared with each of the other methods.
    if usual_answer or USUAL_CARE in methods:
        methods = [*(name for name in methods if name != USUAL_CARE), USUAL_CARE]
    check_methods(methods, settings, to_serve=False)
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
        paths = protocols or []
        alike = len({path.name for path in paths}) < len(paths)
        written = {
            str(path) if alike else path.name: load_protocol(path, cohort.catalogue, warn=warn)
            for path in paths
        }
        rows = compare(cohort, settings, listener, methods, written)
    if as_json:
        say(json.dumps(rows, indent=2, allow_nan=False))
    else:
        _say_rows(rows, cohort.catalogue)
    for row in rows:
        for text in winning_rival(row, row["error_price"], settings.max_tests):
            warn(f"{row['method']}: {text}")
    for method in dict.fromkeys(row["method"] for row in rows):
        for text in protocol_disagreement(*(row for row in rows if row["method"] == method)):
            warn(f"{method}: {text}")


def _say_rows(rows: list["EvaluationRow"], catalogue: "Catalogue") -> None:
    from workup.report import ASSUMPTION, rival_name
    from workup.wording import money
    from workup_cli.differences import say_differences
    from workup_cli.figures import say_dispositions, say_other_columns

    lines = [_line(row) for row in rows]
    rivals = {(rival_name(r), r["error_price"]): r for row in rows for r in row["rivals"]}
    lines += [
        {key: value for key, value in rival.items() if key != "unanswered"}
        | {"method": name, **rival.get("waiting", {})}
        for (name, _), rival in sorted(rivals.items(), key=lambda entry: entry[0])
    ]
    hidden = () if catalogue.positive else ("sensitivity", "specificity", "inconclusive")
    shown = {
        key: column
        for key, column in _COLUMNS.items()
        if key not in hidden and any(key in line for line in lines)
    }
    say_table(
        ("Method", *(title for title, _ in shown.values())),
        [
            (line["method"], *(_cell(line.get(key), shown[key][1]) for key in shown))
            for line in lines
        ],
        left=1,
    )
    say(f"Ordering everything costs {money(catalogue, rows[0]['full_cost'])}.")
    say("Drawn: the requests for a test that the patient's record lacks.")
    if any(row["unadjusted"]["patients"] != row["patients"] or row["unanswered"] for row in rows):
        say(f"The figures are estimates for all patients. {ASSUMPTION}")
    if any("range" in found for row in rows for found in row["intervals"].values()):
        say("A range stands where some kind of patient was never tested or never confirmed.")
    if any(row["upper_bound"] for row in rows):
        say("† Sees the truth, so it is no rival: it bounds the methods that imitate it.")
    say_dispositions(
        catalogue, [(f"{row['method']} at {row['error_price']:.12g}", row) for row in rows]
    )
    say_differences(catalogue, rows)
    for row in rows:
        if "groups" in row or "other_outcomes" in row:
            say(f"\n{row['method']} at {row['error_price']:.12g}:")
            say_other_columns(catalogue, row)


def _cell(figure: Any, style: str) -> str:
    """Format a number, an estimate or None for a table's cell."""
    if not isinstance(figure, dict):
        return "-" if figure is None else format(figure, style)
    return " to ".join(format(end, style) for end in figure.get("range", [figure["value"]]))


def _line(row: "EvaluationRow") -> dict[str, Any]:
    line: dict[str, Any] = {**row, **row["intervals"], **row.get("waiting", {})}
    line["method"] += " †" if row["upper_bound"] else ""
    if "sites_left_out" in row:
        figures = row["sites_left_out"]
        line["return_at_new_site"] = figures and figures["return"]
    return line
