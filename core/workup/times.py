"""The one reader of dates and times, for extracts and for messages."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from enum import IntEnum, StrEnum
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from workup.catalogue import Unusable

# No time zone is further than this from UTC.
WIDEST_OFFSET = timedelta(hours=14)

_ZONE = r" ?([A-Za-z]{1,5}|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?"
_ISO = re.compile(
    r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)?)?)?" + _ZONE,
    re.ASCII,
)
# A time in digits only, as HL7 v2 writes it.
_COMPACT = re.compile(
    r"(\d{4})(?:(\d\d)(?:(\d\d)(?:T?(\d\d)(?:(\d\d)(?:(\d\d)(?:\.(\d{1,9}))?)?)?)?)?)?" + _ZONE,
    re.ASCII,
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?", re.ASCII)


class Precision(IntEnum):
    YEAR = 1
    MONTH = 2
    DAY = 3
    CLOCK = 4


class TimeDoubt(StrEnum):
    """Why a time may not be the instant that it is stored as."""

    # It is a reading of the hospital's clock, stored as if that were UTC.
    NO_ZONE = "no_zone"
    # It is in the hour that repeats when clocks go back, and is stored as the first occurrence.
    REPEATED_HOUR = "repeated_hour"
    # It has the offset of its message, and the sender's clocks may have changed in between.
    OFFSET_OF_MESSAGE = "offset_of_message"


@dataclass(frozen=True)
class Moment:
    """The start of the period that a date or time names."""

    # This has a fixed UTC offset and no named zone, because Python never treats a time in a zone's
    # repeated hour as equal to a time in another zone.
    at: datetime
    precision: Precision = Precision.CLOCK
    # The text itself gave an offset or a zone.
    zone_stated: bool = False
    doubt: TimeDoubt | None = None
    # For a time in the hour that repeats when clocks go back, this is its second occurrence, and
    # `at` is its first.
    later: datetime | None = None

    @property
    def stamp(self) -> datetime:
        """For ordering the versions of a result. All of an hour that repeats has one stamp.

        01:10 may come before or after 01:40 on that night, so neither is taken for the older.
        """
        if self.later is None and not (self.doubt is TimeDoubt.NO_ZONE and may_repeat(self.at)):
            return self.at
        return (self.later or self.at).replace(minute=0, second=0, microsecond=0)


def read_time(text: str, zone: tzinfo | None) -> Moment:
    """Reads ISO 8601, or digits as in 202603010930. `zone` is the hospital's. Raises `Unusable`."""
    found = _ISO.fullmatch(text) or _COMPACT.fullmatch(text)
    if found is None:
        raise _unreadable()
    year, month, day, hour, minute, second, fraction, zone_text = found.groups()
    try:
        clock = datetime(
            year=int(year),
            month=int(month or 1),
            day=int(day or 1),
            hour=int(hour or 0),
            minute=int(minute or 0),
            second=59 if second == "60" else int(second or 0),
            microsecond=int((fraction or "").ljust(6, "0")[:6]),
        )
    except ValueError:
        raise _unreadable() from None
    precision = Precision(sum(part is not None for part in (year, month, day, hour)))
    return place(clock, zone, zone_text or "", precision)


def place(
    clock: datetime,
    zone: tzinfo | None,
    zone_text: str = "",
    precision: Precision = Precision.CLOCK,
) -> Moment:
    """The moment of a clock's reading, and of the offset or letters written after it.

    Letters count only if they are UTC's or `zone`'s own: BST is also Bangladesh's, and IST is
    Ireland's, Israel's and India's. Raises `Unusable`.
    """
    if not date.min.year < clock.year < date.max.year:
        raise _unreadable()
    if zone_text:
        return Moment(_in_stated_zone(clock, zone_text.upper(), zone), precision, zone_stated=True)
    if zone is None:
        return Moment(clock.replace(tzinfo=UTC), precision, doubt=TimeDoubt.NO_ZONE)
    first, second = _passings(clock, zone)
    if second <= first or precision is not Precision.CLOCK:
        return Moment(first, precision)
    return Moment(first, precision, doubt=TimeDoubt.REPEATED_HOUR, later=second)


def read_time_in_message(text: str, zone: tzinfo | None, sent: Moment | None) -> Moment:
    """As `read_time`, where the time of sending may show the sender's zone. Raises `Unusable`.

    The offset of `sent` is that of the moment of sending, and an older result may have another.
    """
    moment = read_time(text, zone)
    if moment.zone_stated or sent is None or not sent.zone_stated:
        return moment
    if zone is not None and sent.at.astimezone(zone).utcoffset() == sent.at.utcoffset():
        # The hour's second passing may be still to come.
        is_first = moment.later is not None and moment.later > sent.at
        return replace(moment, doubt=None, later=None) if is_first else moment
    at = moment.at.replace(tzinfo=sent.at.tzinfo)
    changed = _clocks_may_have_changed(_whole_hour(at), _whole_hour(sent.at), sent.at.utcoffset())
    return Moment(at, moment.precision, doubt=TimeDoubt.OFFSET_OF_MESSAGE if changed else None)


def may_repeat(moment: datetime) -> bool:
    """Whether the clocks of some zone showed this reading twice."""
    # Clocks are only ever put back at night.
    return not time(4) <= moment.time() < time(22) and _repeats_somewhere(
        _whole_hour(moment).replace(minute=59, tzinfo=None)
    )


def _unreadable() -> Unusable:
    return Unusable("invalid_time", "A date or time in it cannot be read.")


def _passings(clock: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """The two instants that a local time can mean. They differ only at a clock change."""
    first, second = (clock.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
    return (
        clock.replace(tzinfo=timezone(first or timedelta())),
        clock.replace(tzinfo=timezone(second or timedelta())),
    )


def _in_stated_zone(clock: datetime, stated: str, zone: tzinfo | None) -> datetime:
    if stated in ("Z", "UTC", "GMT"):
        return clock.replace(tzinfo=UTC)
    if found := _OFFSET.fullmatch(stated):
        shift = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        if shift > WIDEST_OFFSET:
            raise _unreadable()
        return clock.replace(tzinfo=timezone(-shift if found[1] == "-" else shift))
    for fold, passing in enumerate(_passings(clock, zone) if zone else ()):
        if clock.replace(tzinfo=zone, fold=fold).tzname() == stated:
            return passing
    raise Unusable(
        "invalid_time",
        "The letters after a time can mean several zones. They are read only if they are those of "
        "the hospital's time zone on that day.",
    )


def _whole_hour(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


@cache
def _all_zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]


@lru_cache(maxsize=1000)
def _repeats_somewhere(clock: datetime) -> bool:
    again = clock.replace(fold=1)
    offsets = ((zone.utcoffset(clock), zone.utcoffset(again)) for zone in _all_zones())
    return any((first or timedelta()) > (second or timedelta()) for first, second in offsets)


@lru_cache(maxsize=1000)
def _zones_with(offset: timedelta | None, at: datetime) -> list[ZoneInfo]:
    return [zone for zone in _all_zones() if at.astimezone(zone).utcoffset() == offset]


def _clocks_may_have_changed(taken: datetime, sent: datetime, offset: timedelta | None) -> bool:
    """Whether some zone had `offset` when a message was sent, and another when it was taken."""
    clock = taken.replace(tzinfo=None)
    return any(zone.utcoffset(clock) != offset for zone in _zones_with(offset, sent))
