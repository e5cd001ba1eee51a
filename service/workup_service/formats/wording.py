"""Advice in words, for cards and for FHIR."""

from workup.catalogue import Catalogue
from workup.wording import diagnosis_name, money, percent
from workup_service.formats.views import Bound, Recommendation
from workup_service.sessions import NO_ORDER_CODES


def findings_used(advice: Recommendation, catalogue: Catalogue, undated: str = "") -> list[str]:
    """Each with the day on which it was observed, or else with `undated`."""
    lines = []
    for name, value in advice.observations.items():
        finding, at = catalogue.finding(name), advice.observed_at.get(name)
        day = at.date().isoformat() if at else "" if finding.from_patient else undated
        line = f"{catalogue.finding_title(name)}: {_shown(value, finding.unit)}"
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


def headline(advice: Recommendation, catalogue: Catalogue) -> str:
    if barred := next((each for each in advice.warnings if each.code in NO_ORDER_CODES), None):
        return barred.message.removesuffix(".")
    if (test := advice.next) and test.test in advice.pending:
        return f"Awaiting the result of: {test.title}"
    if test and is_under_way(test.test, advice, catalogue):
        wanted = ", ".join(map(catalogue.finding_title, test.findings))
        return f"Still to report from {test.title}: {wanted}"
    if test:
        return f"Next test: {test.title} ({money(catalogue, test.cost)})"
    if (found := advice.diagnosis) and found.conclusive:
        name = diagnosis_name(catalogue, found.label)
        return f"Likely diagnosis: {name} ({percent(found.probability, 0)})"
    if found:
        return "Inconclusive: the results so far do not settle the diagnosis"
    if advice.status == "ineligible":
        return "No advice: this patient is not eligible for this model"
    return "No advice: this work-up is closed"


def _shown(value: float | str | Bound | None, unit: str | None) -> str:
    if value is None:
        return "not obtained"
    if isinstance(value, str):
        return value
    number = f"{value.comparator} {value.value:g}" if isinstance(value, Bound) else f"{value:g}"
    return f"{number} {unit}" if unit else number
