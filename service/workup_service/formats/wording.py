"""Advice in words, for cards, notes and FHIR."""

from datetime import datetime, timedelta, tzinfo

from workup.catalogue import Catalogue, Finding
from workup.record import Unused
from workup.wording import diagnosis_name, money, percent, titles_of_tests
from workup_service.formats.result_views import ResultView
from workup_service.formats.views import Bound, Recommendation, SessionView
from workup_service.sessions import NO_ORDER_CODES

_WHY_UNUSED: dict[Unused | None, str] = {
    Unused.OUTRANKED: "",
    Unused.OUTSIDE_WINDOW: ", outside the window for a repeat",
    Unused.UNREADABLE: ", which could not be read",
}


def clock_time(at: datetime, zone: tzinfo | None) -> str:
    """The time in `zone` or, with no zone, in the offset with which it was reported."""
    return f"{at.astimezone(zone) if zone else at:%Y-%m-%d %H:%M %Z}"


def results_used(view: SessionView, catalogue: Catalogue, zone: tzinfo | None = None) -> list[str]:
    """A line for each result in use, with its time, and then a line for each formula.

    With no `zone`, as for FHIR, a time is given only if it was reported.
    """
    used = {each.finding: each for each in view.results if each.used}
    lines = [
        _result_line(used[name], catalogue, zone)
        if name in used and value is not None
        else f"{catalogue.finding_title(name)}: {_shown(value, catalogue.finding(name))}"
        for name, value in view.observations.items()
    ]
    for name, value in view.derived.items():
        words = f"{value:g}" if isinstance(value, int | float) else value.text
        unit = catalogue.derived[name].unit or ""
        lines.append(f"{catalogue.finding_title(name)}: {words} {unit}".strip())
    return lines


def results_not_used(view: SessionView, catalogue: Catalogue, zone: tzinfo) -> list[str]:
    """The work-up's own results that the model does not read. A reader must still see them."""
    return [
        f"{_result_line(each, catalogue, zone)}{_WHY_UNUSED[each.unused_because]}"
        for each in view.results
        if each.unused_because in _WHY_UNUSED
    ]


def when_to_draw(view: SessionView, catalogue: Catalogue, zone: tzinfo) -> str:
    """The window of each repeat that is advised or awaited, in whole minutes that lie inside it."""
    due = {view.next.test, *view.next.together, *view.pending} if view.next else set()
    sentences = []
    for repeat in (each for each in view.repeats if each.test in due):
        opens = (repeat.not_before + timedelta(minutes=1, microseconds=-1)).astimezone(zone)
        closes = repeat.not_after.astimezone(zone)
        today = opens.date() == closes.date() == view.updated_at.astimezone(zone).date()
        shape = "%H:%M" if today else "%Y-%m-%d %H:%M"
        title = titles_of_tests(catalogue, [repeat.test])
        sentences.append(f"Draw {title} between {opens:{shape}} and {closes:{shape} %Z}.")
    return " ".join(sentences)


def chances(advice: Recommendation, catalogue: Catalogue) -> list[str]:
    ranked = sorted((advice.probabilities or {}).items(), key=lambda pair: -pair[1])
    return [f"{diagnosis_name(catalogue, label)}: {percent(share, 0)}" for label, share in ranked]


def is_under_way(test: str, advice: Recommendation, catalogue: Catalogue) -> bool:
    """Whether the test is ordered or partly reported, and so must not be ordered again."""
    columns = catalogue.tests[catalogue.test_index[test]].columns
    return test in advice.pending or any(
        advice.observations.get(column) is not None for column in columns
    )


def tests_to_order(advice: Recommendation, catalogue: Catalogue) -> list[str]:
    """The next test and its companions that are not yet ordered.

    Empty if the next test itself is already ordered or partly reported.
    """
    if advice.next is None or is_under_way(advice.next.test, advice, catalogue):
        return []
    others = (test for test in advice.next.together if not is_under_way(test, advice, catalogue))
    return [advice.next.test, *others]


def price_of_next(advice: Recommendation, catalogue: Catalogue) -> str:
    """The next test's price. In a round it names the test, so as not to read as the total."""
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


def _result_line(result: ResultView, catalogue: Catalogue, zone: tzinfo | None) -> str:
    finding = catalogue.finding(result.finding)
    value = "no value"
    if result.value is not None:
        value = f"{result.comparator or ''} {_shown(result.value, finding)}".strip()
    line = f"{catalogue.finding_title(result.finding)}: {value}"
    if result.observed_on:
        return f"{line} ({result.observed_on})"
    if result.observed_at:
        return f"{line} ({clock_time(result.observed_at, zone)})"
    if finding.from_patient or zone is None:
        return line
    if result.presumed_at:
        return f"{line} (reported {clock_time(result.presumed_at, zone)})"
    return f"{line} (no date)"


def _shown(value: float | str | Bound | None, finding: Finding) -> str:
    if value is None:
        return "blank" if finding.blank_is_result else "not obtained"
    if isinstance(value, str):
        return value
    number = f"{value.comparator} {value.value:g}" if isinstance(value, Bound) else f"{value:g}"
    return f"{number} {finding.unit}" if finding.unit else number
