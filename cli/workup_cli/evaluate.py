"""`workup evaluate`: a table of cross-validated methods."""

import json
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
    "mean_cost": ("Mean spend", ".2f"),
    "return": ("Return", ".3f"),
    "return_se": ("s.e.", ".3f"),
    "auc": ("AUC", ".3f"),
    "mean_tests": ("Tests", ".1f"),
    "unanswered": ("Empty", ".1%"),
    "nodes_after": ("Nodes", ".0f"),
    "return_at_new_site": ("Return, new site", ".3f"),
    "within_max_mean_cost": ("Within limit", ""),
}


@shared.with_settings(omit={"default_error_price"})
def evaluate(
    data: shared.Data,
    catalogue: shared.CatalogueFile,
    settings: TrainingSettings,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="M", help="A method to compare. Repeatable. Default: pathway."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    patient_column: shared.PatientColumn = None,
    site_column: shared.SiteColumn = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
) -> None:
    """Cross-validate one or more methods on the same five folds."""
    from workup_training.methods import DEFAULT_METHOD
    from workup_training.train import Listener, check_methods, compare

    methods = methods or [DEFAULT_METHOD]
    check_methods(methods, settings, to_serve=False)
    with progress() as show:
        listener = Listener(show, warn)
        cohort = shared.load_cohort(
            data, catalogue, patient_column, site_column, listener, encoding, sheet
        )
        rows = compare(cohort, settings, listener, methods)
    if as_json:
        say(json.dumps(rows, indent=2, allow_nan=False))
    else:
        _say_rows(rows, cohort.catalogue)


def _say_rows(measured: list["EvaluationRow"], catalogue: "Catalogue") -> None:
    from workup.wording import money

    rows: list[dict[str, Any]] = [dict(row) for row in measured]
    for row in rows:
        if "sites_left_out" in row:
            figures = row["sites_left_out"]
            row["return_at_new_site"] = figures and figures["return"]["value"]
    shown = {key: column for key, column in _COLUMNS.items() if key in rows[0]}
    say_table(
        ("Method", *(title for title, _ in shown.values())),
        [
            (
                row["method"] + (" †" if row["upper_bound"] else ""),
                *(
                    "-" if row.get(key) is None else format(row[key], shown[key][1])
                    for key in shown
                ),
            )
            for row in rows
        ],
        left=1,
    )
    say(f"Ordering everything costs {money(catalogue, rows[0]['full_cost'])}.")
    say("Empty: the requests that met an empty cell. They are charged.")
    if any(row["upper_bound"] for row in rows):
        say("† Sees the truth, so it is no rival: it bounds the methods that imitate it.")
