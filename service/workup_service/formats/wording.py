"""Advice in words, for cards and for FHIR."""

from workup.catalogue import Catalogue, Finding
from workup.wording import diagnosis_name, money, percent, titles_of_tests
from workup_service.formats.views import Bound, Recommendation
from workup_service.sessions import NO_ORDER_CODES


def findings_used(advice: Recommendation, catalogue: Catalogue, undated: str = "") -> list[str]:
    """Each with the day on which it was observed, or else with `undated`."""
    lines = []
    for name, value in advice.observations.items():
        finding, at = catalogue.finding(name), advice.observed_at.get(name)
        day = at.date().isoformat() if at else "" if finding.from_patient else undated
        line = f"{catalogue.finding_title(name)}: {_shown(value, finding)}"
        lines.append(f"{line} ({day})" if day and value is not None else line)
    return lines


def chances(advice: Recommendation, catalogue: Catalogue) -> list[str]:
    ranked = sorted((advice.probabilities or {}).items(), key=lambda pair: -pair[1])
    return [f"{diagnosis_name(catalogue, label)}: {percent(share, 0)}" for label, share in ranked]


def is_under_way(test: str, advice: Recommendation, catalogue: Catalogue) -> bool:
    """Ordered, or done and reported in part. Either way it must not be ordered again."""
    columns = catalogue.tests[catalogue.test_index[test]].columns
    return test in advice.pending or any(
        advice.observations.get(column) is not None for column in columns
    )


def tests_to_order(advice: Recommendation, catalogue: Catalogue) -> list[str]:
    """The next test and those that go with it, unless the next is under way."""
    if advice.next is None or is_under_way(advice.next.test, advice, catalogue):
        return []
    others = (test for test in advice.next.together if not is_under_way(test, advice, catalogue))
    return [advice.next.test, *others]


def price_of_next(advice: Recommendation, catalogue: Catalogue) -> str:
    """In a round it names the test, or it could be read as the price of them all."""
    if (test := advice.next) is None:
        return ""
    named = f" of {test.title}" if test.minutes is not None and test.together else ""
    return f"Price{named}: {money(catalogue, test.cost)}."


def alarms(advice: Recommendation) -> list[str]:
    """What must be read before anything else: red flags, and orders that must be cancelled."""
    return [
        f"Red flag: {each.message}" if each.code == "red_flag" else each.message
        for each in advice.warnings
        if each.code == "red_flag"
        or (each.code == "contraindicated" and each.test in advice.pending)
    ]


def headline(advice: Recommendation, catalogue: Catalogue) -> str:
    if barred := next((each for each in advice.warnings if each.code in NO_ORDER_CODES), None):
        return barred.message.removesuffix(".")
    if urgent := alarms(advice):
        return ". ".join(alarm.removesuffix(".") for alarm in urgent)
    if (test := advice.next) and test.test in advice.pending:
        awaited = test.awaited if catalogue.has_rounds else [test.test]
        return f"Awaiting the result of: {titles_of_tests(catalogue, awaited or [test.test])}"
    if test and is_under_way(test.test, advice, catalogue):
        wanted = ", ".join(map(catalogue.finding_title, test.findings))
        return f"Still to report from {test.title}: {wanted}"
    if test and test.minutes is not None and test.together:
        return f"Next tests, together: {titles_of_tests(catalogue, [test.test, *test.together])}"
    if test:
        return f"Next test: {test.title} ({money(catalogue, test.cost)})"
    if (found := advice.diagnosis) and found.disposition == "refer":
        return "Refer this patient: no diagnosis can be given"
    if against := next((w for w in advice.warnings if w.code == "protocol_disagrees"), None):
        return against.message.removesuffix(".")
    if found and found.disposition and catalogue.thresholds and catalogue.positive:
        chance = percent((advice.probabilities or {})[catalogue.positive], 0)
        verdict = "Ruled in" if found.disposition == "rule_in" else "Ruled out"
        words = f"{verdict}: {diagnosis_name(catalogue, catalogue.positive)} ({chance})"
        if found.disposition == "rule_in" or len(catalogue.labels) == 2:
            return words
        return f"{words}. Likely diagnosis: {diagnosis_name(catalogue, found.guess.label)}"
    if found and found.conclusive:
        name = diagnosis_name(catalogue, found.guess.label)
        return f"Likely diagnosis: {name} ({percent(found.guess.probability, 0)})"
    if found:
        return "Inconclusive: the results so far do not settle the diagnosis"
    if advice.status == "ineligible":
        return "No advice: this patient is not eligible for this model"
    return "No advice: this work-up is closed"


def _shown(value: float | str | Bound | None, finding: Finding) -> str:
    if value is None:
        return "blank" if finding.blank_is_result else "not obtained"
    if isinstance(value, str):
        return value
    number = f"{value.comparator} {value.value:g}" if isinstance(value, Bound) else f"{value:g}"
    return f"{number} {finding.unit}" if finding.unit else number
