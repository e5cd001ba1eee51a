"""The tables and notes about a model's figures that `train`, `evaluate` and `validate` share."""

from collections.abc import Sequence

from workup.catalogue import Catalogue
from workup.model import Evaluation, EvaluationRow, Figures, PanelFigures
from workup.report import rival_name
from workup.wording import exact, interval_of, referred, value_of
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
            referred(catalogue),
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


def say_rivals(figures: Figures, evaluation: Evaluation) -> None:
    """One operating point beside the best fixed panel and the plain rivals at its error price."""
    price = figures["error_price"]
    named: list[tuple[str, PanelFigures]] = [
        *(("The same classifier on a fixed panel", panel) for panel in evaluation["panels"]),
        *((rival_name(rival).capitalize(), rival) for rival in evaluation.get("rivals", ())),
    ]
    if not (rivals := [(name, each) for name, each in named if each["error_price"] == price]):
        return
    say("")
    say_table(
        (f"At {exact(price)}", "Accuracy", "Mean spend", "Return", "Model's lead", "95% interval"),
        [("This model", *_cells(figures), "", "")]
        + [
            (
                name,
                *_cells(rival),
                value_of(rival["advantage"], "decimal"),
                interval_of(rival["advantage"], "decimal"),
            )
            for name, rival in rivals
        ],
        left=1,
    )


def _cells(figures: Figures) -> tuple[str, str, str]:
    return (
        value_of(figures["accuracy"]),
        value_of(figures["mean_cost"], "amount"),
        value_of(figures["return"], "decimal"),
    )
