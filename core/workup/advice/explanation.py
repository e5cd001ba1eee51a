"""Why this test, or why stop: the reasons for one patient's answer, in words and figures."""

import math

import numpy as np

from workup import decision as step
from workup.advice.answer import Alternative, Case, Evidence, Explanation
from workup.catalogue import Catalogue, Condition, match_key
from workup.decision import Decisions, State
from workup.model import Model, OperatingPoint
from workup.predictors import Outlook
from workup.wording import diagnosis_name

# How many runners-up and findings an answer lists. These three limits were chosen by hand.
_ALTERNATIVES, _EVIDENCE = 3, 10
_LISTED_FINDINGS = 12  # a test with more known findings is weighed as a whole
_COMPARISONS = {
    "<": "below",
    "<=": "at most",
    ">": "above",
    ">=": "at least",
    "==": "",
    "!=": "not",
    "in": "",
}
_BY_RULE = {
    step.ELIGIBILITY: "{test} is needed first, to check that this model applies to the patient.",
    step.INCOMPLETE: "Some findings of {test} are still to be reported. They cost nothing more.",
    step.FREE: "{test} is free, so it comes first.",
    step.MUST_ORDER: "A clinical rule calls for {test}, whatever its price.",
    step.AWAITED: "There is no conclusive answer yet. Wait for the result of {test}.",
}
_OBSTACLES = {
    step.BUDGET: "a test that is called for does not fit the budget",
    step.UNAVAILABLE: "a test that is called for is unavailable or ruled out",
    step.MAX_TESTS: "another test would be worth its price, but the limit on tests is reached",
}


def explain(
    model: Model,
    point: OperatingPoint,
    case: Case,
    state: State,
    decisions: Decisions,
    outlook: Outlook | None,
) -> Explanation:
    alternatives = [] if outlook is None else _alternatives(model, decisions, outlook)
    test, chance = decisions.test[0], None
    if test < 0:
        summary = _why_stop(model, point, decisions, alternatives)
    elif decisions.reason[0] != step.WORTH_IT:
        summary = _why_rule(model, state, decisions)
    else:
        if outlook is not None and not np.isnan(outlook.change[test]):
            chance = float(np.clip(outlook.change[test], 0, 1))
        summary = _why_test(model, point, decisions, outlook, chance)
    waiting = test >= 0 and state.pending is not None and state.pending[0, test]
    if waiting and decisions.reason[0] != step.AWAITED:
        summary += " It is already ordered: wait for its result."
    return Explanation(
        summary=summary,
        chance_of_change=chance,
        alternatives=alternatives,
        evidence=_evidence(model, case, decisions),
    )


def explain_ineligible(model: Model, state: State) -> Explanation:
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
    return Explanation(
        summary=f"No advice: this model applies only where {' and '.join(failed or unknown)}. "
        f"{verdict}."
    )


def condition_words(catalogue: Catalogue, condition: Condition) -> str:
    finding = catalogue.finding(condition.finding)
    values = [
        finding.level_names[finding.level_of[match_key(value)]] if finding.choices else value
        for value in condition.value
    ]
    # The UCUM symbol for years is "a", which would read as a stray word.
    unit = "" if finding.choices else {"a": "years", None: ""}.get(finding.unit, finding.unit)
    title = catalogue.finding_title(condition.finding)
    words = (title, "is", _COMPARISONS[condition.op], " or ".join(values), unit)
    return " ".join(word for word in words if word)


def _why_rule(model: Model, state: State, decisions: Decisions) -> str:
    catalogue, view, test = model.catalogue, decisions.view, decisions.test[0]
    if decisions.reason[0] == step.MUST_ORDER:
        owed = (model.rules.mandated(state.values, state.bounds) & ~view.done & ~view.lost)[0]
        if not owed[test]:
            goal = _test_title(catalogue, (owed & model.rules.leads[test]).argmax())
            rule = _BY_RULE[step.MUST_ORDER].format(test=goal)
            return f"{rule} {_test_title(catalogue, test)} must come first."
    return _BY_RULE[decisions.reason[0]].format(test=_test_title(catalogue, test))


def _why_test(
    model: Model,
    point: OperatingPoint,
    decisions: Decisions,
    outlook: Outlook | None,
    chance: float | None,
) -> str:
    catalogue, test = model.catalogue, decisions.test[0]
    title, price = _test_title(catalogue, test), _price(catalogue, decisions, test)
    if outlook is None or chance is None:
        return f"{title} is what this model's policy ranks highest, at a price of {price}."
    worth = _money(catalogue, outlook.gain[test] * point.error_price)
    return (
        f"{title}, with any tests that follow it, changes the diagnosis for {_share(chance)} of "
        f"similar patients. In errors avoided that is worth about {worth}, against a price of "
        f"{price}."
    )


def _why_stop(
    model: Model, point: OperatingPoint, decisions: Decisions, alternatives: list[Alternative]
) -> str:
    catalogue, probabilities = model.catalogue, decisions.view.probabilities[0]
    best, reason = decisions.diagnosis[0], decisions.stop_reason[0]
    needed, share = catalogue.min_confidence or 0, _share(probabilities[best])
    if not decisions.conclusive[0] and 0 < needed - probabilities[best] < 0.01:
        # Rounded up, it could look as if it reached `min_confidence`.
        share = f"{math.floor(1000 * probabilities[best]) / 10:g}%"
    finding = f"{diagnosis_name(catalogue, catalogue.labels[best])} ({share})"
    if probabilities[best] < probabilities.max():
        finding += ", which is not the likeliest diagnosis but the one whose errors cost least"
    if not decisions.conclusive[0]:
        if probabilities[best] < needed and reason not in (step.BUDGET, step.UNAVAILABLE):
            cause = f"the probability is below the {100 * needed:g}% that a diagnosis needs"
        else:
            cause = _OBSTACLES[reason]
        return f"Inconclusive: {cause}. The best guess, which is not a diagnosis, is {finding}."
    if reason == step.EXHAUSTED:
        return f"{finding}. Every test has been done."
    if reason == step.MAX_TESTS:
        return f"{finding}. The limit on tests is reached."
    if not alternatives:
        return f"{finding}. No further test is expected to be worth its price."
    other = alternatives[0]
    worth, test = other.gain * point.error_price, catalogue.test_index[other.test]
    figures = (
        f"{other.title}, would avoid errors worth about {_money(catalogue, worth)} "
        f"for a price of {_price(catalogue, decisions, test)}"
    )
    if worth > other.cost + catalogue.tests[test].burden:
        return (
            f"{finding}. The pathway ends here, since further tests did not reliably pay for such "
            f"patients. By a rougher estimate the best one left, {figures}."
        )
    return f"{finding}. No further test is worth its price: the best one left, {figures}."


def _alternatives(model: Model, decisions: Decisions, outlook: Outlook) -> list[Alternative]:
    view, tests = decisions.view, model.catalogue.tests
    gains = np.maximum(outlook.gain, 0)
    others = np.flatnonzero(view.allowed[0] & ~np.isnan(gains))
    others = others[others != decisions.test[0]]
    # Ranked by gain per price. By gain less price, the cheapest useless test would come first.
    merit = (gains / (view.prices[0] + 1e-12))[others].round(9)
    return [
        Alternative(
            test=tests[test].name,
            title=_test_title(model.catalogue, test),
            cost=float(decisions.prices[0, test]),
            gain=float(gains[test]),
        )
        for test in others[np.argsort(-merit, kind="stable")[:_ALTERNATIVES]]
    ]


def _evidence(model: Model, case: Case, decisions: Decisions) -> list[Evidence]:
    """How the odds of the diagnosis against its nearest rival move without each finding."""
    catalogue, view = model.catalogue, decisions.view
    items = _known_items(catalogue, case)
    if not items:
        return []
    values = np.repeat(view.values, len(items), axis=0)
    for row, (_, _, columns) in enumerate(items):
        values[row, columns] = np.nan
    now = np.log(view.probabilities[0] + 1e-300)
    without = np.log(model.classifier.predict(model.classifier.encode(values)) + 1e-300)
    best = decisions.diagnosis[0]
    rival = np.where(np.arange(len(now)) == best, -np.inf, now).argmax()
    weights = now[best] - now[rival] - (without[:, best] - without[:, rival])
    return [
        Evidence(
            finding=items[row][0],
            title=items[row][1],
            favours=catalogue.labels[best if weights[row] > 0 else rival],
            weight=abs(float(weights[row])),
        )
        for row in np.argsort(-np.abs(weights).round(9), kind="stable")[:_EVIDENCE]
        if abs(weights[row]) > 1e-6
    ]


def _known_items(catalogue: Catalogue, case: Case) -> list[tuple[str, str, list[int]]]:
    """The name, title and columns of each thing to weigh."""
    items, index = [], catalogue.column_index
    for test in catalogue.tests:
        known = [column for column in test.columns if case.readings.get(column) is not None]
        if len(known) > _LISTED_FINDINGS:
            items.append((test.name, test.title or test.name, [index[name] for name in known]))
        else:
            items += [(name, catalogue.finding_title(name), [index[name]]) for name in known]
    return items


def _test_title(catalogue: Catalogue, index: int) -> str:
    return catalogue.tests[index].title or catalogue.tests[index].name


def _price(catalogue: Catalogue, decisions: Decisions, test: int) -> str:
    price = _money(catalogue, decisions.prices[0, test])
    if burden := catalogue.tests[test].burden:
        price += f" and a burden counted as {_money(catalogue, burden)}"
    return price


def _money(catalogue: Catalogue, amount: float) -> str:
    figure = f"{amount:,.2f}".removesuffix(".00")
    if amount < 0.1 and any(0 < test.cost < 0.1 for test in catalogue.tests):
        figure = np.format_float_positional(amount, precision=2, fractional=False, trim="-")
    plural = "s" if catalogue.currency == "unit" and figure != "1" else ""
    return f"{figure} {catalogue.currency}{plural}"


def _share(probability: float) -> str:
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"
