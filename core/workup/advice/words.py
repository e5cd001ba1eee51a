"""The phrases that explanations and warnings share."""

from collections.abc import Iterable

from workup.catalogue import Catalogue, Check, Condition, Criterion, Finding, Reading, match_key
from workup.decision import Decisions, State
from workup.wording import money

_COMPARISONS = {
    "<": "below",
    "<=": "at most",
    ">": "above",
    ">=": "at least",
    "==": "",
    "!=": "not",
    "in": "",
}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "==", "in": "!="}


def condition_words(catalogue: Catalogue, criterion: Criterion, *, holds: bool = True) -> str:
    """The condition or, unless it `holds`, its opposite."""
    parts = [_comparison(catalogue, each, holds) for each in criterion.alternatives]
    return either(parts) if holds else " and ".join(parts)


def either(alternatives: list[str]) -> str:
    """Join alternatives with "or", in brackets so that a neighbouring "and" cannot be misread."""
    return f"({' or '.join(alternatives)})" if alternatives[1:] else alternatives[0]


def alternatives_where(
    criterion: Criterion, check: Check, state: State, *, holds: bool | None
) -> list[Condition]:
    """The alternatives that hold (True), fail (False) or are undecided (None) for the patient."""
    verdicts = (each.judge(state.values, state.bounds) for each in check.comparisons)
    return [
        condition
        for condition, ((met,), (unmet,)) in zip(criterion.alternatives, verdicts, strict=True)
        if (bool(met) if met or unmet else None) is holds
    ]


def reading_words(catalogue: Catalogue, name: str, reading: Reading) -> str:
    """A value with its bound and unit, as in "<5 ng/L"."""
    if isinstance(reading.value, str):
        return reading.value
    unit = _unit_words(catalogue.finding(name))
    return f"{reading.comparator or ''}{reading.value:.6g} {unit}".rstrip()


def result_words(catalogue: Catalogue, name: str, reading: Reading) -> str:
    return f"{catalogue.finding_title(name)} {reading_words(catalogue, name, reading)}"


def _unit_words(finding: Finding) -> str:
    # The UCUM symbol for years is "a", which would read as a stray word.
    return "" if finding.choices else "years" if finding.unit == "a" else finding.unit or ""


def _comparison(catalogue: Catalogue, condition: Condition, holds: bool) -> str:
    finding = catalogue.finding(condition.finding)
    values = [
        finding.level_names[finding.level_of[match_key(value)]] if finding.choices else value
        for value in condition.value
    ]
    title, unit = catalogue.finding_title(condition.finding), _unit_words(finding)
    op = condition.op if holds else _OPPOSITES[condition.op]
    others = [name for name in finding.level_names if name not in values]
    if not holds and op == "!=" and len(others) == 1:
        op, values = "==", others  # "is yes" reads better than "is not no"
    return f"{title} is {comparison_words(op, values)} {unit}".rstrip()


def comparison_words(op: str, values: Iterable[str]) -> str:
    return f"{_COMPARISONS[op]} {' or '.join(values)}".lstrip()


def title_at(catalogue: Catalogue, index: int) -> str:
    return catalogue.tests[index].title or catalogue.tests[index].name


def round_of(decisions: Decisions) -> list[int]:
    """The tests that the one patient of `decisions` is asked for now, in the catalogue's order."""
    tests: list[int] = decisions.round[0].nonzero()[0].tolist()
    return tests


def round_minutes(catalogue: Catalogue, tests: Iterable[int]) -> float:
    return float(max(catalogue.minutes(catalogue.tests[test]) for test in tests))


def price_words(catalogue: Catalogue, decisions: Decisions, test: int) -> str:
    price = money_words(catalogue, decisions.options.bills[0, test])
    if burden := catalogue.tests[test].burden:
        price += f" and a burden counted as {money_words(catalogue, burden)}"
    return price


def money_words(catalogue: Catalogue, amount: float) -> str:
    return money(catalogue, amount, brief=True)


def share_words(probability: float) -> str:
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def titles(catalogue: Catalogue, tests: Iterable[int]) -> str:
    """The tests' titles as a list, as in "CRP, Blood count and Ultrasound"."""
    *others, last = (title_at(catalogue, test) for test in tests)
    return f"{', '.join(others)} and {last}" if others else last
