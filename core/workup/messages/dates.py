"""Birth dates and ages, and the comparison of times that may be unknown."""

from datetime import date, datetime

from workup.catalogue import Unusable
from workup.times import Precision, read_time


def read_birth_date(text: str | None) -> date | Unusable:
    if not text:
        return Unusable("no_value", "The birth date is not given.")
    try:
        moment = read_time(text, None)
    except Unusable:
        return Unusable("invalid_time", "The birth date cannot be read.")
    if moment.precision < Precision.DAY:
        return Unusable("partial_birth_date", "An age needs the full birth date, with its day.")
    return moment.at.date()


def iso_date(text: str | None) -> str | None:
    """A readable date in ISO 8601, as far as it goes: 1960, 1960-05 or 1960-05-04."""
    try:
        moment = read_time(text or "", None)
    except Unusable:
        return None
    return "-".join(moment.at.date().isoformat().split("-")[: moment.precision])


def completed_age(born: date, today: date, unit: str) -> int:
    """Whole years (a), months (mo), weeks (wk) or days (d)."""
    months = 12 * (today.year - born.year) + today.month - born.month - (today.day < born.day)
    days = (today - born).days
    return {"a": months // 12, "mo": months, "wk": days // 7, "d": days}[unit]


def compare(one: datetime | None, other: datetime | None) -> int:
    """1 if `one` is later, -1 if it is earlier, and 0 if they are equal or either is unknown."""
    return 0 if one is None or other is None else (one > other) - (one < other)
