"""Sentences that the report and the commands both print."""

from collections.abc import Sequence

from workup.advice import condition_words
from workup.catalogue import Catalogue, finishing_cost, loss_matrix, referral_for
from workup.model import (
    Evaluation,
    EvaluationRow,
    Figures,
    Model,
    OperatingPoint,
    PracticeFigures,
    RivalFigures,
    RuleCount,
    Waiting,
    at_price,
)
from workup.wording import (
    answer_rule,
    counted,
    diagnosis_name,
    exact,
    money,
    percent,
    title_of_test,
)

_TEST_RULES = {
    "red_flag_check": "{test} was ordered to check a red flag before a rule-out",
    "must_order": "{test} had to be ordered",
    "requires": "{test} was ordered because a diagnosis requires it",
    "contraindication": "{test} was contraindicated",
}


def rival_name(rival: RivalFigures) -> str:
    tests = "its best fixed panel" if rival["on"] == "panel" else "everything"
    return f"{rival['rival'].replace('_', ' ')} on {tests}"


def referral_in_words(
    catalogue: Catalogue, error_price: float, evaluation: Evaluation | None
) -> str | None:
    """What a referral costs in the evaluation's figures. None if the model refers nobody."""
    referral = referral_for(catalogue, loss_matrix(catalogue), error_price)
    if referral is None or not catalogue.has_dispositions:
        return None
    costs = referral.costs * error_price
    if test := catalogue.reference_test:
        price, burden = (money(catalogue, each, brief=True) for each in (test.cost, test.burden))
        assumed = f", and its burden is valued at {burden}" if test.burden else ""
        return f"A referral means {test.title or test.name}. It costs {price}{assumed}."
    if catalogue.referral_cost is not None:
        stated = money(catalogue, catalogue.referral_cost, brief=True)
        return f"A referral counts as {stated}, as the catalogue states."
    if catalogue.thresholds is None or (ill := referral.positive) is None:
        cost = f"{money(catalogue, costs[0], brief=True)}, the cost of a blind guess"
    else:
        finishing = finishing_cost(catalogue)
        implied = costs - finishing
        others = (implied.sum() - implied[ill]) / (len(costs) - 1)
        cost = (
            f"{money(catalogue, implied[ill], brief=True)} for a patient with "
            f"{diagnosis_name(catalogue, str(catalogue.positive))} and "
            f"{money(catalogue, others, brief=True)} for one without, as the thresholds imply"
        )
        if added := evaluation.get("finishing_cost") if evaluation else finishing:
            cost += f", plus {money(catalogue, added, brief=True)} for finishing the work-up"
    return (
        f"At an error price of {exact(error_price)}, a referral counts as {cost}. "
        "If it really costs more or less, state 'referral_cost' in the catalogue."
    )


def waiting_in_words(catalogue: Catalogue, waiting: Waiting) -> str:
    price = catalogue.waiting_price
    valued = f"counts as {money(catalogue, price, brief=True)} an hour" if price else "has no price"
    return (
        f"Half of the patients have an answer within {exact(waiting['median_minutes'])} minutes, "
        f"and nine in ten within {exact(waiting['p90_minutes'])}. "
        f"{percent(waiting['within_two_rounds'], 0)} need at most two rounds of priced tests. "
        f"Waiting {valued}. {too_late_in_words(catalogue, waiting)}"
    ).strip()


def too_late_in_words(catalogue: Catalogue, waiting: Waiting) -> str:
    """A sentence on the answers that would have come after the patient left or died.

    If the table lacks those times, it says so, or is empty for a catalogue with no repeats.
    """
    if (late := waiting.get("too_late")) is None or not late["patients"]:
        return (
            "The table does not say when patients left or died, so it is not known how many "
            "answers would have come too late."
        ) * bool(catalogue.repeats)
    ill = ""
    if late["answers"] and catalogue.positive and "positive_answers" in late:
        ill = (
            f", and for {late['positive_answers']:,} of the {late['positive_patients']:,} "
            f"with the diagnosis {diagnosis_name(catalogue, catalogue.positive)}"
        )
    return (
        "The answer would have come too late, after the patient had left or died, for "
        f"{late['answers']:,} of {counted(late['patients'], 'patient')}{ill}."
    )


def match_in_words(model: Model, point: OperatingPoint) -> str | None:
    """How `--match-present` chose the pathway, and the cost of a miss that this implies."""
    if not model.training.get("match_present"):
        return None
    catalogue = model.catalogue
    miss = point.error_price * point.losses[model.rules.positive].max()
    rule = answer_rule(catalogue, model.referral(point))
    return (
        "This is the cheapest pathway tried that missed no more than today’s practice, among "
        "past patients held out from its fitting. It was chosen on those patients, so it may miss "
        f"more of others. It treats a miss as costing {money(catalogue, miss, brief=True)}."
        f"{f' Its rule is to {rule}.' if rule else ''}"
    )


def other_outcomes_in_words(
    figures: Figures | EvaluationRow, practices: Sequence[PracticeFigures] = ()
) -> list[str]:
    lines = []
    for place, outcome in enumerate(figures.get("other_outcomes", ())):
        today = "".join(
            f", and {practice_name(each)} {each['other_outcomes'][place]['ruled_out']:,}"
            for each in practices
        )
        lines.append(
            f"Of the {counted(outcome['patients'], 'patient')} with “{outcome['column']}”, the "
            f"model rules out {outcome['ruled_out']:,}{today}."
        )
    return lines


def navigator_in_words(point: OperatingPoint) -> str | None:
    if not point.summary.get("navigator"):
        return None
    handed = sum(
        n["navigator"]["patients"] for n in point.summary.get("nodes", ()) if "navigator" in n
    )
    share = (
        f" {percent(handed / count, 0)} of the training patients went on that way."
        if (count := point.summary.get("patients"))
        else ""
    )
    return (
        "No small flowchart did as well in validation as the navigator, which chooses each next "
        "test afresh from all that is known. So only the first steps are fixed, and from there the "
        f"navigator may order more.{share} For a closed flowchart, train with --max-nodes."
    )


def rule_in_catalogue(catalogue: Catalogue, count: RuleCount) -> str:
    if count["rule"] != "red_flag":
        return _TEST_RULES[count["rule"]].format(test=title_of_test(catalogue, count["test"]))
    flag = catalogue.red_flags[count["flag"]]
    conditions = " and ".join(condition_words(catalogue, part) for part in flag.when)
    return f"Red flag “{flag.message}”, when {conditions}{', if known' if flag.if_known else ''}"


def practice_name(practice: PracticeFigures) -> str:
    return "usual care" if practice["against"] == "usual-care" else "the present protocol"


def practices_at(evaluation: Evaluation | None, error_price: float) -> list[PracticeFigures]:
    """The present practices worth showing.

    Usual care with no gaps and no recorded answers is left out, as it equals ordering everything.
    """
    if evaluation is None or "usual_care" not in evaluation:
        return []
    found = [
        at_price(series, error_price)
        for series in (evaluation["usual_care"], evaluation.get("protocol", []))
    ]
    gaps = evaluation["everything"]["unanswered"]["value"] > 0
    return [p for p in found if p and (gaps or _is_recorded(p) or p["against"] == "protocol")]


def stand_in_note(practice: PracticeFigures) -> list[str]:
    if practice["against"] != "usual-care" or _is_recorded(practice):
        return []
    return ["The doctors’ answers were not given, so the classifier stands in for them."]


def _is_recorded(practice: PracticeFigures) -> bool:
    """Whether the table says what the doctors concluded, or whom they referred."""
    return bool(practice["doctors_answers"] or practice.get("real_referrals"))


def usual_care_basis(practice: PracticeFigures) -> str:
    if practice.get("real_referrals"):
        rest = "got the doctors’ own answer or, with none, " * bool(practice["doctors_answers"])
        return (
            "Usual care is the tests that each patient really had. Those who had the reference "
            f"test count as referred, and the others {rest}count as ruled out."
        )
    own, count = practice["doctors_answers"], practice["patients"]
    answers = f"the doctors’ own for {own:,} of the {count:,} patients, and for the rest " * (
        own > 0
    )
    answers += "the classifier’s, from all those results"
    if "dispositions" in practice and practice["dispositions"]["refer"]["patients"]:
        answers += ". Its referrals are those that the catalogue’s rules would make of them"
    return (
        "Usual care is the tests that each patient really had"
        f"{', counted as one round' * ('waiting' in practice)}. Its answer is "
        f"{'the doctors’ own' if own == count else answers}."
        f"{' Name a column of the doctors’ own answers with --usual-answer.' * (not own)}"
    )
