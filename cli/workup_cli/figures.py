"""The tables and notes about a model's figures that `train`, `evaluate` and `validate` share."""

from collections.abc import Sequence

from workup.catalogue import Catalogue
from workup.model import EvaluationRow, Figures, RivalFigures
from workup.report import rival_name
from workup.wording import exact, interval_of, value_of
from workup_cli.terminal import say, say_table


def say_dispositions(catalogue: Catalogue, rows: Sequence[tuple[str, EvaluationRow]]) -> None:
    """Each row with its name. Nothing is printed for a model that refers nobody."""
    rows = [(name, row) for name, row in rows if "dispositions" in row]
    if not (rows and catalogue.positive):
        return
    say("")
    say_table(
        (
            "Error price",
            "Ruled out",
            "of them ill",
            "Ruled in",
            "of them not ill",
            "Referred",
            "of them ill",
        ),
        [
            [name]
            + [
                cell
                for group in row["dispositions"].values()
                for cell in (
                    value_of(group["share"]),
                    f"{group['cases']:,} of {group['patients']:,}",
                )
            ]
            for name, row in rows
        ],
    )


def say_rivals(figures: Figures, rivals: Sequence[RivalFigures]) -> None:
    """One operating point beside the plain rivals at its error price."""
    price = figures["error_price"]
    if not (rivals := [rival for rival in rivals if rival["error_price"] == price]):
        return
    say("")
    say_table(
        (f"At {exact(price)}", "Accuracy", "Mean spend", "Return", "Model's lead", "95% interval"),
        [("This model", *_cells(figures), "", "")]
        + [
            (
                rival_name(rival).capitalize(),
                *_cells(rival),
                value_of(rival["advantage"], "decimal"),
                interval_of(rival["advantage"], "decimal"),
            )
            for rival in rivals
        ],
        left=1,
    )


def _cells(figures: Figures) -> tuple[str, str, str]:
    return (
        value_of(figures["accuracy"]),
        value_of(figures["mean_cost"], "amount"),
        value_of(figures["return"], "decimal"),
    )
