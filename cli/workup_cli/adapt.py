"""`workup adapt`: a trained model's steps, fitted to another hospital's patients and prices."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from workup_cli import training_options as shared
from workup_cli.terminal import progress, say, say_table, warn

if TYPE_CHECKING:
    from workup.model import Model
    from workup_training.adapting import Adaptation


def adapt(
    folder: Annotated[Path, Argument(metavar="DIR", help="The approved model.")],
    data: Annotated[Path, Argument(metavar="DATA", help="The local hospital's past patients.")],
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write or replace.")],
    catalogue: Annotated[
        Path | None,
        Option(metavar="FILE", help="A copy of the model's catalogue, with local prices or codes."),
    ] = None,
    exchange_rate: Annotated[
        float | None,
        Option(metavar="R", help="Units of the catalogue's currency for one of the model's."),
    ] = None,
    patient_column: shared.PatientColumn = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
) -> None:
    """Keep a model's steps, and fit its probabilities and prices to another hospital."""
    from workup import load_catalogue, load_model, save_model
    from workup.model import check_destination
    from workup_training.adapting import adapt_model, with_local_catalogue
    from workup_training.tables import read_cohort

    original = load_model(folder)
    check_destination(out)
    edited = load_catalogue(catalogue, warn=warn) if catalogue else original.catalogue
    local = with_local_catalogue(original, edited, exchange_rate)
    warnings: list[str] = []
    cohort = read_cohort(
        data,
        local.catalogue,
        trained=True,
        patient_column=patient_column,
        encoding=encoding,
        sheet=sheet,
        # Warnings are kept in the model, which must not tell where the table was stored.
        warn=lambda message: warnings.append(message.replace(str(data), data.name)),
    )
    with progress() as show:
        adapted = adapt_model(
            original, local, cohort, data_file=data.name, progress=show, warnings=tuple(warnings)
        )
    save_model(adapted.model, out)
    _say_changes(original, adapted)
    _say_comparisons(adapted)
    for warning in adapted.model.training["warnings"]:
        warn(warning)
    say(f"Saved version {adapted.model.version} in {out}, adapted from {original.version}.")


def _say_changes(original: "Model", adapted: "Adaptation") -> None:
    import numpy as np

    from workup.model import floor_levels
    from workup.wording import diagnosis_name, exact, money, percent
    from workup_training.adapting import changed_prices

    model, catalogue = adapted.model, adapted.model.catalogue
    nothing_known = model.classifier.encode(np.full((1, len(catalogue.columns)), np.nan))
    before, after = (each.classifier.predict(nothing_known)[0] for each in (original, model))
    say("The steps are unchanged. Before any test, the probabilities are:\n")
    rows = [
        (diagnosis_name(catalogue, label), percent(old), percent(new))
        for label, old, new in zip(catalogue.labels, before, after, strict=True)
    ]
    say_table(("Diagnosis", "Before", "After"), rows, left=1)
    say(f"\nEach result counts {adapted.correction.slope:.2f} times as much as it did.")
    if model.protocol(model.point()):
        say(
            "A protocol reads neither probabilities nor prices, so every patient gets the same "
            "tests and answer as before. To change those, edit the protocol."
        )
    if catalogue.currency != original.catalogue.currency:
        say(f"The default error price is {money(catalogue, model.default_error_price)}.")

    def stated(field: str, value: float | None) -> str:
        if value is None:
            return "not stated"
        return f"{exact(value)} minutes" if field == "turnaround" else money(catalogue, value)

    for name, field, old, new in changed_prices(original, model):
        say(f"The {name} is {stated(field, new)}, and was {stated(field, old)}.")
    for measure, level in floor_levels(model.floor).items():
        say(
            f"The floor of {level:g} on {measure} was proved again, on local patients set aside. "
            "The proof holds only if the model was trained on none of them."
        )


def _say_comparisons(adapted: "Adaptation") -> None:
    from workup.wording import exact, interval_of, value_of

    rows = []
    for each in adapted.comparisons:
        gain = value_of(each.gain, "decimal"), interval_of(each.gain, "decimal")
        for name, figures in (("before", each.before), ("after", each.after)):
            shares = figures["accuracy"], figures.get("sensitivity"), figures.get("specificity")
            rows.append(
                (
                    exact(figures["error_price"]),
                    name,
                    *map(value_of, (*shares, figures["inconclusive"])),
                    value_of(figures["mean_cost"], "amount"),
                    value_of(figures["return"], "decimal"),
                    *(gain if name == "after" else ("", "")),
                )
            )
    header = ("Error price", "", "Accuracy", "Sensitivity", "Specificity", "Inconclusive")
    say("")
    say_table((*header, "Mean spend", "Return", "Gain", "95% interval"), rows, left=2)
    say(
        "Both lines are for the local patients at the local prices. For “after”, each patient was "
        "held out while the correction was fitted. Both flatter if the model was trained on any "
        "of them."
    )
