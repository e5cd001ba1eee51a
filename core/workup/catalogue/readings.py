"""Checks one reported value, or one named test, against the catalogue."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workup.catalogue.fields import match_key
from workup.catalogue.finding import Conversion, Finding, Threshold
from workup.catalogue.rounding import rounded_results
from workup.catalogue.schema import Catalogue
from workup.errors import FindingError, suggestion
from workup.text import NO_WORDS, YES_WORDS, known_spelling

Comparator = Literal["<", "<=", ">=", ">"]

# The integer code of each comparator in a `bounds` array. An exact value has 0.
BOUND_CODES: dict[Comparator | None, int] = {"<": -2, "<=": -1, None: 0, ">=": 1, ">": 2}
COMPARATORS = {code: comparator for comparator, code in BOUND_CODES.items()}

_LARGEST = 1e100  # chosen by hand: beyond any measurement, and its square is still a finite float


@dataclass(frozen=True)
class Reading:
    """A checked value: a number in the catalogue's unit, or the name of a choice."""

    value: float | str
    comparator: Comparator | None = None


def require_finding(catalogue: Catalogue, name: str) -> Finding:
    if name not in catalogue.column_index:
        hint = suggestion(name, catalogue.columns)
        if name in catalogue.test_index:
            findings = catalogue.tests[catalogue.test_index[name]].columns
            hint = f"It is a test; report its findings: {', '.join(findings[:20])}."
        if name in catalogue.derived:
            hint = f"It is worked out from {', '.join(catalogue.inputs(name)[:20])}; report those."
        raise FindingError(f"'{name[:100]}' is not a finding. {hint}", "unknown_finding", name)
    return catalogue.finding(name)


def tests_named(catalogue: Catalogue, name: str, *, groups: bool = True) -> list[str]:
    """The test of that name or, failing that, the tests of that group."""
    if (test := known_spelling(name, catalogue.test_index)) in catalogue.test_index:
        return [test]
    members = [each.name for each in catalogue.tests if groups and each.group == name]
    if not members:
        hint = suggestion(name, catalogue.test_index)
        if name in catalogue.test_of:
            hint = f"It is a finding of the test '{catalogue.test_of[name].name}'."
        raise FindingError(f"'{name[:100]}' is not a test. {hint}", "unknown_test", name)
    return members


def read_value(
    catalogue: Catalogue, name: str, value: object, comparator: Comparator | None = None
) -> Reading | None:
    """Check a value given in the catalogue's unit. None means that it was not obtained."""
    finding = require_finding(catalogue, name)
    if value is None or (comparator is None and _means_missing(finding, value)):
        return None
    if not finding.choices:
        number, comparator = as_printed(finding, finite_number(name, value), comparator)
        possible_number(finding, name, number)
        if finding.whole_number and comparator is None and number != round(number):
            raise FindingError(f"'{name}' must be a whole number.", "impossible_value", name)
        return Reading(number, comparator)
    if comparator is not None:
        raise FindingError(f"'{name}' is a category, so it takes no bound.", "wrong_type", name)
    return Reading(_read_choice(finding, name, value))


def as_printed(
    finding: Finding, number: float, comparator: Comparator | None
) -> tuple[float, Comparator | None]:
    """Rounded to the finding's `decimals`, if it has any."""
    if finding.decimals is None:
        return number, comparator
    values, bounds = np.array([number], float), np.array([BOUND_CODES[comparator]])
    (value,), (bound,) = rounded_results(values, bounds, finding.decimals)
    return float(value), COMPARATORS[bound]


def as_number(catalogue: Catalogue, name: str, reading: Reading) -> float:
    """The value as arrays store it: a category's level number, or the limit of a bound."""
    finding = catalogue.finding(name)
    if not finding.choices:
        return float(reading.value)
    # A checked choice nearly always equals its key already, which spares the slow `match_key`.
    level = finding.level_of.get(str(reading.value))
    return float(finding.level_of[match_key(reading.value)] if level is None else level)


def _means_missing(finding: Finding, value: object) -> bool:
    return isinstance(value, str | int | float) and any(
        match_key(value) == match_key(marker) for marker in finding.missing
    )


def finite_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise FindingError(f"'{name}' must be a number.", "wrong_type", name)
    if abs(value) > _LARGEST or math.isnan(value):
        raise FindingError(f"'{name}' must be a finite number.", "not_finite", name)
    return value


def possible_number(
    limits: Finding | Threshold,
    name: str,
    value: object,
    sent_in: tuple[str, Conversion] | None = None,
) -> float:
    """Check a value, given in the catalogue's unit, against the finding's limits.

    An error also states the limit in the unit that the value was sent in.
    """
    number = finite_number(name, value)
    for side, limit, sign in (("below", limits.min, -1), ("above", limits.max, 1)):
        if limit is not None and sign * number > sign * limit:
            amount = f"{limit:g} {limits.unit or ''}".strip()
            if sent_in is not None:
                unit, conversion = sent_in
                amount += f" ({(limit - conversion.offset) / conversion.factor:.4g} {unit})"
            raise FindingError(
                f"'{name}' cannot be {side} {amount}. Check the value and its unit.",
                "impossible_value",
                name,
            )
    return number


def _spellings(finding: Finding, value: object) -> tuple[str, ...]:
    """The value's own key and, if it means yes or no, the other ways to say so."""
    if isinstance(value, bool):
        value = "true" if value else "false"
    key = match_key(value)
    same = next((words for words in (YES_WORDS, NO_WORDS) if key in words), ())
    if same and {*map(match_key, finding.level_names)} <= {*YES_WORDS, *NO_WORDS}:
        return (key, *same)
    # Among other categories, Y and N are likely to be initials.
    return (key, *same[:2]) if key in same[:2] else (key,)


def _read_choice(finding: Finding, name: str, value: object) -> float | str:
    for key in (known_spelling(each, finding.level_of) for each in _spellings(finding, value)):
        if isinstance(value, str | int | float) and key in finding.level_of:
            shown = finding.level_names[finding.level_of[key]]
            # A category known only by its number is shown as that number.
            return int(shown) if shown.isdecimal() and shown == str(int(shown)) else shown
    valid = ", ".join(n if n == code else f"{n} ({code})" for n, code in finding.choices.items())
    if finding.threshold:
        valid += f"; or a measurement with its unit, such as {finding.threshold.unit}"
    raise FindingError(f"'{name}' must be one of: {valid}.", "unknown_category", name)
