"""Who was measured and what became of them, for the report's flow diagram."""

from workup.model import Evaluation, Model, PointFigures
from workup.report.adjustment import has_range
from workup.report.first_page import shares_of
from workup.wording import counted, referred


def flow_of_participants(
    model: Model, evaluation: Evaluation, figures: PointFigures
) -> tuple[list[str], list[list[str]]]:
    """The flow diagram's boxes: who was evaluated, then each answer by true diagnosis."""
    measured, catalogue = evaluation["patients"], model.catalogue
    eligible, ineligible = measured, evaluation.get("ineligible", 0)
    if evaluation["design"] != "external":
        eligible = model.training.get("patients", measured)
        ineligible = model.training.get("ineligible", 0)
    steps = [
        f"{counted(eligible + ineligible, 'patient')} read from the table",
        f"{eligible:,} eligible, and {ineligible:,} not",
    ]
    if eligible != measured:
        steps.append(f"{measured:,} set aside to be measured")
    if unconfirmed := evaluation["adjustment"]["unconfirmed"] if "adjustment" in evaluation else 0:
        steps.append(f"{measured - unconfirmed:,} confirmed, and {unconfirmed:,} estimated")
    if has_range(figures):
        return steps, [["The records allow only a range of answers"]]
    if not catalogue.positive:
        sent_on = figures["dispositions"]["refer"]["patients"] if "dispositions" in figures else 0
        wrong = round(measured * (1 - figures["accuracy"]["value"]))
        if sent_on:
            wrong = figures["dispositions"]["rule_in"]["cases"]
        counts = {"Right": measured - sent_on - wrong, "Wrong": wrong, "Referred": sent_on}
        return steps, [[f"{name}: {count:,}"] for name, count in counts.items() if count]
    shares, ill = shares_of(figures, 0.0), figures["positives"] / measured
    found = shares.diagnosed - shares.false_alarms
    answers = [
        ("Ruled out", shares.cleared, shares.missed),
        (referred(catalogue), shares.referred, ill - found - shares.missed),
        ("Diagnosed", shares.diagnosed, found),
    ]
    return steps, [
        [f"{name}: {round(measured * share):,}", f"{round(measured * cases):,} of them ill"]
        for name, share, cases in answers
        if round(measured * share)
    ]
