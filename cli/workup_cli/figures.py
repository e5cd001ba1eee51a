"""The tables and notes about a model's figures that `train`, `evaluate` and `validate` share."""

from collections.abc import Sequence

from workup.catalogue import Catalogue
from workup.model import (
    DispositionFigures,
    Evaluation,
    EvaluationRow,
    Figures,
    PanelFigures,
    PracticeFigures,
)
from workup.report import other_outcomes_in_words, practice_name, rival_name
from workup.wording import exact, interval_of, referred, value_of
from workup_cli.terminal import say, say_table


def say_dispositions(catalogue: Catalogue, rows: Sequence[tuple[str, EvaluationRow]]) -> None:
    """Print the dispositions of each named row, unless the model refers nobody."""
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
                    _cases(group),
                )
            ]
            for name, row in rows
        ],
    )


def _cases(group: DispositionFigures) -> str:
    if group["case_share"] and "range" in group["case_share"]:
        return value_of(group["case_share"])
    return f"{group['cases']:,} of {group['patients']:,}"


def say_rivals(figures: Figures, evaluation: Evaluation) -> None:
    """Print one operating point beside the best fixed panel and the rival models."""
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


def say_other_columns(
    catalogue: Catalogue, row: EvaluationRow | None, practices: Sequence[PracticeFigures] = ()
) -> None:
    """The figures of `--group-column` and `--also-outcome`, beside those of today's practice."""
    if row is None:
        return
    lines = []
    for place, group in enumerate(row.get("groups", ())):
        lines.append((f"{group['column']}: {group['group']}", *_group_cells(group)))
        lines += [
            (f"  with {practice_name(each)}", *_group_cells(each["groups"][place]))
            for each in practices
        ]
    if lines:
        say("")
        header = ("", "Patients", "Accuracy", "Sensitivity", referred(catalogue), "Mean spend")
        say_table(header, lines, left=1)
    for text in other_outcomes_in_words(row, practices):
        say(f"\n{text}")


def _group_cells(group: Figures) -> tuple[str, ...]:
    dispositions = group.get("dispositions")
    return (
        exact(group["patients"]),
        value_of(group["accuracy"]),
        value_of(group.get("sensitivity")),
        value_of(dispositions["refer"]["share"] if dispositions else None),
        value_of(group["mean_cost"], "amount"),
    )


def _cells(figures: Figures) -> tuple[str, str, str]:
    return (
        value_of(figures["accuracy"]),
        value_of(figures["mean_cost"], "amount"),
        value_of(figures["return"], "decimal"),
    )
