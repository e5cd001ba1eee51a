"""Dates and instants as FHIR and HL7 v2 write them."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from workup.catalogue import Unusable

FHIR_TIME = re.compile(
    r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?"
    r"(Z|[+-]\d\d:?\d\d)?)?)?)?",
    re.ASCII,
)
HL7_TIME = re.compile(
    r"(\d{4})(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.(\d{1,9}))?)?)?)?)?)?([+-]\d{4})?",
    re.ASCII,
)


def read_time(text: str | None, form: re.Pattern[str], zone: tzinfo) -> datetime | None:
    """The start of the period that `text` names, in `zone` unless it has its own offset."""
    if not text:
        return None
    if found := form.fullmatch(text):
        year, month, day, hour, minute, second, fraction, offset = found.groups()
        try:
            moment = datetime(
                int(year),
                int(month or 1),
                int(day or 1),
                int(hour or 0),
                int(minute or 0),
                59 if second == "60" else int(second or 0),
                int((fraction or "").ljust(6, "0")[:6]),
                _zone(offset) if offset else zone,
            )
            # As a plain offset, since an hour that a zone repeats is equal to no other time.
            moment = moment.astimezone(UTC).astimezone(timezone(moment.utcoffset() or timedelta()))
        except (ValueError, OverflowError):
            pass
        else:
            return moment
    raise Unusable("invalid_time", "A date or time in it cannot be read.")


def read_birth_date(text: str | None, form: re.Pattern[str]) -> date | Unusable:
    try:
        moment = read_time(text, form, UTC)
    except Unusable:
        return Unusable("invalid_time", "The birth date cannot be read.")
    found = form.fullmatch(text or "")
    if moment is None or found is None:
        return Unusable("no_value", "The birth date is not given.")
    if found[3] is None:
        return Unusable("partial_birth_date", "An age needs the full birth date, with its day.")
    return moment.date()


def iso_date(text: str | None, form: re.Pattern[str]) -> str | None:
    """A readable date in ISO 8601, as far as it goes: 1960, 1960-05 or 1960-05-04."""
    found, whole = form.fullmatch(text or ""), read_birth_date(text, form)
    if found is None or (isinstance(whole, Unusable) and whole.code != "partial_birth_date"):
        return None
    return "-".join(part for part in found.groups()[:3] if part)


def completed_age(born: date, today: date, unit: str) -> int:
    """Whole years (a), months (mo), weeks (wk) or days (d)."""
    months = 12 * (today.year - born.year) + today.month - born.month - (today.day < born.day)
    days = (today - born).days
    return {"a": months // 12, "mo": months, "wk": days // 7, "d": days}[unit]


def _zone(offset: str) -> tzinfo:
    if offset == "Z":
        return UTC
    shift = timedelta(hours=int(offset[1:3]), minutes=int(offset[-2:]))
    return timezone(-shift if offset[0] == "-" else shift)


def compare(one: datetime | None, other: datetime | None) -> int:
    """1 if `one` is later, -1 if it is earlier, and 0 if they are equal or either is unknown."""
    return 0 if one is None or other is None else (one > other) - (one < other)
