"""The report's notes on figures that were adjusted for gaps in the records."""

from workup.catalogue import Catalogue
from workup.model import Evaluation, Figures, PointFigures
from workup.wording import counted, listed, title_of_test, value_of

ASSUMPTION = (
    "They assume that the recorded findings explain who was tested and whose diagnosis was "
    "confirmed. If the doctors also went by something that was not recorded, they can be wrong."
)
_NAMED = 5


def has_range(figures: Figures) -> bool:
    """Whether the records allow only a range for how many patients get the right answer."""
    main = figures["accuracy"], figures.get("sensitivity"), figures.get("specificity")
    return any(found and "range" in found for found in main)


def adjustment_in_words(
    catalogue: Catalogue, evaluation: Evaluation, figures: PointFigures
) -> list[str]:
    lacked, adjustment = figures["unanswered"], evaluation.get("adjustment")
    gaps = [f"{value_of(lacked)} were asked for a test that their record lacks"] * (
        lacked["value"] > 0
    )
    if adjustment is None:
        return [
            f"Of the patients, {gap}. It was charged and told nothing, so the model may do better "
            "where that test can be had."
            for gap in gaps
        ]
    if unconfirmed := adjustment["unconfirmed"]:
        gaps.insert(0, f"{unconfirmed:,} had no confirmed diagnosis")
    if not gaps:
        return []
    plain, measure = figures["unadjusted"], "sensitivity" if catalogue.positive else "accuracy"
    lines = [
        f"Of the {counted(evaluation['patients'], 'patient')}, {' and '.join(gaps)}. The figures "
        "are estimates for all patients, with those gaps filled from similar ones, and the "
        f"intervals allow for that. {ASSUMPTION} Unadjusted, {measure} was "
        f"{value_of(plain.get('sensitivity') if catalogue.positive else plain['accuracy'])} and "
        f"spend {value_of(plain['mean_cost'], 'amount')}."
    ]
    return [*lines, _range_in_words(catalogue, evaluation)] if has_range(figures) else lines


def _range_in_words(catalogue: Catalogue, evaluation: Evaluation) -> str:
    adjustment = evaluation["adjustment"]
    by_test = sorted(adjustment["never_tested"].items(), key=lambda entry: -entry[1])
    kinds = [f"never had {title_of_test(catalogue, test)} ({count:,})" for test, count in by_test]
    if count := adjustment["never_confirmed"]:
        kinds.insert(0, f"was never confirmed ({count:,})")
    return (
        "The records allow only a range, and no single figure. Some patients are of a kind that "
        f"{listed(kinds[:_NAMED], 'or')}, and the model may be right for all of them or for none. "
        "To narrow the range, test and confirm a random sample of such patients."
    )
