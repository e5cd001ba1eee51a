"""Reads a value that comes with a unit: conversions, thresholds and the age of a result."""

from datetime import datetime, timedelta

import numpy as np

from workup.catalogue.checks import bounded, compare
from workup.catalogue.fields import match_key
from workup.catalogue.finding import Finding, Threshold
from workup.catalogue.readings import (
    BOUND_CODES,
    Comparator,
    Reading,
    as_printed,
    finite_number,
    possible_number,
    read_value,
    require_finding,
)
from workup.catalogue.schema import Catalogue
from workup.catalogue.unit_names import unit_key
from workup.errors import FindingError


def read_quantity(
    catalogue: Catalogue,
    name: str,
    value: object,
    unit: str | None = None,
    comparator: Comparator | None = None,
) -> Reading | None:
    """Check a value and convert it. With no unit, it is in the catalogue's own terms.

    None means that the finding was not obtained. Raises `FindingError`.
    """
    finding = require_finding(catalogue, name)
    if unit is None or value is None:
        return read_value(catalogue, name, value, comparator)
    if finding.threshold is None:
        return read_value(catalogue, name, _convert(finding, name, value, unit), comparator)
    threshold = finding.threshold
    amount = possible_number(threshold, name, _convert(finding, name, value, unit))
    amount, comparator = as_printed(finding, amount, comparator)
    return read_value(catalogue, name, _choose(threshold, name, amount, comparator))


def too_old(finding: Finding, observed_at: datetime, now: datetime) -> bool:
    days = finding.max_age_days
    return days is not None and now - observed_at > timedelta(days=days)


def _convert(finding: Finding, name: str, value: object, unit: str) -> object:
    key = unit_key(unit)
    if key == unit_key(finding.measured_unit or ""):
        return value
    for known, conversion in finding.conversions.items():
        if key == unit_key(known):
            exact = finite_number(name, value) * conversion.factor + conversion.offset
            # Twelve digits drop the noise of binary arithmetic, which could cross a threshold.
            converted = float(f"{exact:.12g}")
            if match_key(converted) not in map(match_key, finding.missing):
                printed, _ = as_printed(finding, finite_number(name, converted), None)
                possible_number(finding.threshold or finding, name, printed, (known, conversion))
            return converted
    if finding.measured_unit is None:
        raise FindingError(f"'{name}' takes no unit.", "unknown_unit", name)
    accepted = ", ".join((finding.measured_unit, *finding.conversions))
    raise FindingError(f"'{name}' has an unknown unit. Use: {accepted}.", "unknown_unit", name)


def _choose(threshold: Threshold, name: str, amount: float, bound: Comparator | None) -> str:
    """The choice that a measurement implies. For a bound, every possible value must agree."""
    allowed = bounded(np.array([amount], float), np.array([BOUND_CODES[bound]]))
    (met,), (unmet,) = compare(allowed, threshold.op, (threshold.value,))
    if not (met or unmet):
        raise FindingError(
            f"'{name}' asks whether the value is {threshold.op} {threshold.value:g} "
            f"{threshold.unit}, and this bound leaves that open.",
            "unsettled_bound",
            name,
        )
    return threshold.then if met else threshold.otherwise
