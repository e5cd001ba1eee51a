"""Why this test, or why stop: the reasons for one patient's answer, in words."""

import math

import numpy as np

from workup.advice.answer import Alternative, Case, Caution, Conclusion, Explanation
from workup.advice.evidence import evidence_for, runners_up
from workup.advice.obstacles import awaited_tests, missed_words
from workup.advice.other_results import RaisedFlag
from workup.advice.protocol_words import disagreement_words, steps_passed, why_by_protocol
from workup.advice.words import (
    condition_words,
    money_words,
    price_words,
    round_minutes,
    round_of,
    share_words,
    title_at,
    titles,
)
from workup.arrays import Floats
from workup.decision import Decisions, Reason, State, Stop
from workup.model import Model, OperatingPoint
from workup.predictors import Outlook
from workup.wording import diagnosis_name, listed

_BY_RULE = {
    Reason.IN_PLACE_OF_BARRED: "The test that is needed is contraindicated. {test} comes before "
    "it, and may be enough.",
    Reason.ELIGIBILITY: "{test} is needed first, to check that this model applies to the patient.",
    Reason.INCOMPLETE: "Some findings of {test} are still to be reported. They cost nothing more.",
    Reason.FREE: "{test} is free, so it comes first.",
    Reason.MUST_ORDER: "A clinical rule calls for {test}, whatever its price.",
    Reason.AWAITED: "There is no conclusive answer yet. Wait for the result of {test}.",
    Reason.RED_FLAG_CHECK: "{test} is needed to exclude a red flag, whatever its price.",
    Reason.DIAGNOSIS_REQUIRES: "The likely diagnosis is never concluded without {test}.",
    Reason.SAME_ROUND: "{test} belongs to the round of tests that has begun.",
}
_POLICY_REASONS = (Reason.WORTH_IT, Reason.SAME_ROUND)
_OBSTACLES = {
    Stop.BUDGET: "a test that is called for does not fit the budget",
    Stop.UNAVAILABLE: "a test that is called for is unavailable or contraindicated",
    Stop.MAX_TESTS: "another test would be worth its price, but the limit on tests is reached",
    Stop.RESULTS_DISAGREE: "the results disagree",
    Stop.UNREADABLE_RESULT: "nothing is ruled out while a result is unread",
}


def explain(
    model: Model,
    point: OperatingPoint,
    case: Case,
    state: State,
    decisions: Decisions,
    *,
    conclusion: Conclusion | None,
    gains: Floats,
    flags: list[RaisedFlag],
    objections: list[Caution],
) -> Explanation:
    test, outlook, chance = decisions.test[0], decisions.plan.outlook, None
    alternatives = [] if flags or objections else runners_up(decisions, gains)
    protocol, route = model.protocol(point), decisions.plan.route
    if flags:
        outcome = "Refer this patient: the work-up ends with no diagnosis."
        if decisions.conclusive[0]:
            outcome = f"The work-up ends. {_answer_words(model, point, decisions)}."
        summary = _red_flag_words(model, decisions, flags, outcome)
    elif objections:
        opening = "Refer this patient" if model.catalogue.has_dispositions else "Inconclusive"
        cause = _OBSTACLES[decisions.stop_reason[0]]
        summary = " ".join([f"{opening}: {cause}.", *(each.message for each in objections)])
    elif protocol and route and (test < 0 or decisions.reason[0] in _POLICY_REASONS):
        rounds = "" if test < 0 else _round_words(model, decisions)
        against = disagreement_words(model, point, decisions)
        summary = why_by_protocol(model, protocol, state, decisions, route, conclusion, against)
        summary += rounds
    elif conclusion is not None and not conclusion.conclusive:
        missed = missed_words(model, case, state, decisions, conclusion.unsettled_by)
        summary = _why_unsettled(model, point, decisions, conclusion, missed)
    elif conclusion is not None and (missed := missed_words(model, case, state, decisions, None)):
        summary = f"{_answer_words(model, point, decisions)}.{missed}"
    elif conclusion is not None:
        summary = _why_stop(model, point, decisions, alternatives)
    elif decisions.reason[0] != Reason.WORTH_IT:
        summary = _why_rule(model, decisions) + _round_words(model, decisions)
    else:
        if outlook is not None and not math.isnan(change := outlook.change.item(0, test)):
            chance = min(max(change, 0.0), 1.0)
        summary = _why_test(model, point, decisions, outlook, chance)
        summary += _round_words(model, decisions)
    return Explanation(
        summary=summary,
        chance_of_change=chance,
        alternatives=alternatives,
        # A protocol does not follow the probabilities, so they cannot explain its answer.
        evidence=[] if route else evidence_for(state, decisions),
        steps=steps_passed(protocol, route) if protocol and route else None,
    )


def explain_ineligible(
    model: Model, state: State, decisions: Decisions, flags: list[RaisedFlag]
) -> Explanation:
    catalogue, failed, unknown = model.catalogue, [], []
    for condition, check in zip(catalogue.eligibility, model.rules.eligibility, strict=True):
        met, unmet = check.judge(state.values, state.bounds)
        if unmet[0]:
            failed.append(condition_words(catalogue, condition))
        elif not met[0]:
            unknown.append(condition_words(catalogue, condition))
    verdict = "This patient does not meet that" if failed else "That could not be established"
    if not failed and state.budget is not None:
        verdict += " from what is known, or within the budget"
    scope = f"this model applies only where {' and '.join(failed or unknown)}. {verdict}."
    if flags:
        summary = _red_flag_words(model, decisions, flags, f"Otherwise, {scope}")
        return Explanation(summary=summary)
    return Explanation(summary=f"No advice: {scope}")


def _red_flag_words(
    model: Model, decisions: Decisions, flags: list[RaisedFlag], outcome: str
) -> str:
    catalogue, sentences = model.catalogue, []
    for flag in flags:
        cause = " and ".join(condition_words(catalogue, each) for each in flag.conditions)
        message = catalogue.red_flags[flag.number].message.rstrip(".")
        sentences.append(f"Red flag: {message} ({cause}).")
        if not flag.by_results_in_use:
            sentences.append(f"Another sample of this work-up raises it: {listed(flag.results)}.")
    owed = np.flatnonzero((decisions.options.mandated & ~decisions.options.done)[0])
    still = [f"Still owed, by a clinical rule: {titles(catalogue, owed)}."] if len(owed) else []
    return " ".join([*sentences, outcome, *still])


def _why_rule(model: Model, decisions: Decisions) -> str:
    catalogue, options = model.catalogue, decisions.options
    test, reason, owed = decisions.test[0], decisions.reason[0], None
    if reason == Reason.MUST_ORDER:
        owed = (options.mandated & ~options.done & ~options.lost)[0]
    elif decisions.checks and reason == Reason.RED_FLAG_CHECK:
        owed = decisions.checks.for_flags[0]
    elif decisions.checks and reason == Reason.DIAGNOSIS_REQUIRES:
        owed = decisions.checks.required[0]
    if owed is None or owed[test]:
        return _BY_RULE[reason].format(test=title_at(catalogue, test))
    goal = title_at(catalogue, int((owed & model.rules.leads[test]).argmax()))
    return f"{_BY_RULE[reason].format(test=goal)} {title_at(catalogue, test)} must come first."


def _why_test(
    model: Model,
    point: OperatingPoint,
    decisions: Decisions,
    outlook: Outlook | None,
    chance: float | None,
) -> str:
    catalogue, test = model.catalogue, decisions.test[0]
    title, price = title_at(catalogue, test), price_words(catalogue, decisions, test)
    if len(tests := round_of(decisions)) > 1:
        title = f"The round of {titles(catalogue, tests)}"
        bill = model.rules.round_bill(decisions.options.bills, decisions.round)[0]
        price = money_words(catalogue, bill)
        if burden := model.rules.burden[tests].sum():
            price += f" and a burden counted as {money_words(catalogue, burden)}"
    if wait := model.rules.waiting[tests].max():
        price += f", and a wait counted as {money_words(catalogue, wait)}"
    if outlook is None or chance is None:
        return f"{title} is what this model's policy ranks highest, at a price of {price}."
    worth = money_words(catalogue, outlook.gain[0, test] * point.error_price)
    trained_to_refer = getattr(point.policy, "referral", None) is not None
    what, saved = (
        ("answer", "errors and referrals") if trained_to_refer else ("diagnosis", "errors")
    )
    return (
        f"{title}, with any tests that follow it, changes the {what} for {share_words(chance)} of "
        f"similar patients. In {saved} avoided that is worth about {worth}, against a price of "
        f"{price}."
    )


def _round_words(model: Model, decisions: Decisions) -> str:
    """What is awaited, and what is worth ordering meanwhile."""
    catalogue, awaited = model.catalogue, awaited_tests(decisions)
    if not catalogue.has_rounds:
        waits = decisions.test[0] in awaited and decisions.reason[0] != Reason.AWAITED
        return " It is already ordered: wait for its result." if waits else ""
    tests = round_of(decisions)
    if len(awaited):
        meanwhile = "No other test is advised meanwhile"
        if to_order := [test for test in tests if test not in awaited]:
            meanwhile = f"Meanwhile, order {titles(catalogue, to_order)}"
        return f" Already ordered, and awaited: {titles(catalogue, awaited)}. {meanwhile}."
    minutes, words = round_minutes(catalogue, tests), ""
    if len(tests) > 1 and decisions.reason[0] != Reason.WORTH_IT:
        tests.remove(decisions.test[0])
        words = f" Order with it: {titles(catalogue, tests)}."
    return f"{words} Results take about {minutes:g} minutes." if minutes else words


def _answer_words(model: Model, point: OperatingPoint, decisions: Decisions) -> str:
    catalogue, probabilities = model.catalogue, decisions.options.probabilities[0]
    best, referral = decisions.diagnosis[0], model.referral(point)
    name = diagnosis_name(catalogue, catalogue.labels[best])
    if decisions.plan.route is not None:
        return f"{name}, by the protocol"
    if referral and referral.rule_out and catalogue.positive and decisions.conclusive[0]:
        positive = diagnosis_name(catalogue, catalogue.positive)
        verdict = "in" if best == referral.positive else "out"
        words = f"{positive} is ruled {verdict} ({share_words(probabilities[referral.positive])})"
        if verdict == "out" and len(probabilities) > 2:
            words += f". The diagnosis is {name} ({share_words(probabilities[best])})"
        return words
    words = f"{name} ({_share_short_of(probabilities[best], catalogue.min_confidence)})"
    if probabilities[best] < probabilities.max():
        words += ", which is not the likeliest diagnosis but the one whose errors cost least"
    return words


def _why_unsettled(
    model: Model, point: OperatingPoint, decisions: Decisions, conclusion: Conclusion, missed: str
) -> str:
    catalogue, probabilities = model.catalogue, decisions.options.probabilities[0]
    referral, checks, reason = model.referral(point), decisions.checks, decisions.stop_reason[0]
    chance = probabilities[model.rules.positive]
    if checks and checks.unchecked.any():
        cause = "a red flag could not be excluded"
    elif checks and checks.required.any():
        cause = "the likely diagnosis requires a test that has no result"
    elif (
        referral
        and referral.rule_out
        and referral.rule_in
        and referral.rule_out < chance < referral.rule_in
    ):
        cause = (
            f"the chance of {diagnosis_name(catalogue, str(catalogue.positive))} is "
            f"{_share_short_of(chance, referral.rule_in, referral.rule_out)}, between the "
            f"{100 * referral.rule_out:.3g}% that rules it out and the "
            f"{100 * referral.rule_in:.3g}% that rules it in"
        )
    elif decisions.doubtful[0] and reason not in (Stop.BUDGET, Stop.UNAVAILABLE):
        needed = catalogue.min_confidence or 0
        cause = f"the probability is below the {100 * needed:g}% that a diagnosis needs"
    else:
        cause = _OBSTACLES[reason]
    way = f" {conclusion.unsettled_by.message}" if conclusion.unsettled_by else ""
    way += missed
    if conclusion.disposition == "refer":
        return f"Refer this patient: {cause}.{way}"
    guess = _answer_words(model, point, decisions)
    return f"Inconclusive: {cause}.{way} The best guess, which is not a diagnosis, is {guess}."


def _why_stop(
    model: Model,
    point: OperatingPoint,
    decisions: Decisions,
    alternatives: list[Alternative],
) -> str:
    catalogue, reason = model.catalogue, decisions.stop_reason[0]
    answer = _answer_words(model, point, decisions)
    if reason == Stop.EXHAUSTED:
        return f"{answer}. Every test has been done."
    if reason == Stop.MAX_TESTS:
        return f"{answer}. The limit on tests is reached."
    if not alternatives:
        return f"{answer}. No further test is expected to be worth its price."
    other = alternatives[0]
    worth, test = other.gain * point.error_price, catalogue.test_index[other.test]
    figures = (
        f"{other.title}, would avoid errors worth about {money_words(catalogue, worth)} "
        f"for a price of {price_words(catalogue, decisions, test)}"
    )
    if wait := model.rules.waiting[test]:
        figures += f", and a wait counted as {money_words(catalogue, wait)}"
    if worth > other.cost + model.rules.burden[test] + wait:
        return (
            f"{answer}. The pathway ends here, since further tests did not reliably pay for such "
            f"patients. By a rougher estimate the best one left, {figures}."
        )
    return f"{answer}. No further test is worth its price: the best one left, {figures}."


def _share_short_of(chance: float, upper: float | None, lower: float | None = None) -> str:
    """A percentage, with a decimal if rounding would make it seem to have reached a threshold."""
    if upper is not None and 0 < upper - chance < 0.01:
        return f"{math.floor(1000 * chance) / 10:g}%"
    if lower is not None and 0 < chance - lower < 0.01:
        return f"{math.ceil(1000 * chance) / 10:g}%"
    return share_words(chance)
