"""The times in an extract's columns: spreadsheets' spellings, two columns, and counted minutes."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup.arrays import Bools, Floats
from workup.catalogue import Unusable
from workup.errors import CohortError, SettingsError
from workup.times import Moment, Precision, place, read_time
from workup_training.extracts.options import COUNTED_IN, ExtractOptions
from workup_training.tables import Column, Table, means_no_result, name_key

_SWAPPABLE = re.compile(r"\d\d?[-./ ]+\d\d?[-./ ]+\d\d")
_DATES = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d%b%Y",
    "%b %d %Y",
    "%B %d %Y",
)
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?(?: ?([AaPp])[Mm])?"
_DATE_AND_CLOCK = re.compile(rf"(.+?)(?:(?:,? |T|:){_CLOCK} ?([A-Za-z+-]\S*)?)?")
_ZONE_LETTERS = re.compile(r".*\d ?(?![AaPp][Mm]$|Z$|UTC$|GMT$)[A-Za-z]{2,5}")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
# An extract has far fewer hours than times, so each hour is read once and its minutes are added.
_WITHIN_HOUR = (
    r"^(?P<hour>.*?(?:[T ]|\d{4}:)\d\d?):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?P<rest>|[^:\d].*)$"
)
# Times such as 830, 0830 or 083000. Five digits, and forms such as 8.30, are too ambiguous.
_CLOCKS_WITHOUT_COLONS = (
    (r"^([0-2]?\d)([0-5]\d)$", r"\1:\2"),
    (r"^([0-2]\d)\.?([0-5]\d)\.?([0-5]\d)$", r"\1:\2:\3"),
)
# Shorthands that C and DuckDB allow in a --time-format, with their Python equivalents.
_SHORTHANDS = {"%-": "%", "%T": "%H:%M:%S", "%X": "%H:%M:%S", "%F": "%Y-%m-%d", "%x": "%Y-%m-%d"}
_SHORTHANDS |= {"%g": "%f", "%e": "%d", "%h": "%b", " %Z": "", "%Z": ""}
_HOURS_REMEMBERED = 200_000
_A_LIFETIME = 150 * 365 * 86_400
_TWO_COLUMNS = "Give a date and a clock in two columns as DATE+TIME"


@dataclass(frozen=True)
class Times:
    """One entry for each row."""

    seconds: Floats  # since 1970, or since admission if `counted`; NaN if there is no time
    whole_day: Bools
    clock: Floats  # the seconds since midnight, in --timezone unless it is written as midnight
    counted: Bools


def time_columns(table: Table, name: str, flag: str) -> list[Column]:
    """The column of that name or, for a name of the form DATE+TIME, those two columns."""
    if "+" in name and not table.find([name]):
        return [table.column(part, flag) for part in name.split("+", 1)]
    column = table.column(name, flag)
    # OMOP requires only the date, and leaves the datetime beside it empty where it has no time.
    key = name_key(column.name)
    dates = table.find([key.removesuffix("time")]) if key.endswith(" datetime") else {}
    return [*dates.values(), column]


def time_texts(columns: Sequence[Column]) -> Any:
    """Each row's time as one Arrow text. The columns are those of `time_columns`."""
    if len(columns) == 1:
        return columns[0].texts.take(columns[0].codes)
    dates, clocks = columns
    # Strip what spreadsheets add: 00:00 after a date, and a dummy date before a time of day.
    day = pc.replace_substring_regex(dates.texts, r"[T ]00:00(:00(\.0+)?)?$", "").take(dates.codes)
    clock = pc.replace_substring_regex(clocks.texts, r"^(1899-12-3.|19[07]0-01-01)[T ]", "")
    for written, plain in _CLOCKS_WITHOUT_COLONS:
        clock = pc.replace_substring_regex(clock, written, plain)
    # Any other text in the clock column is a full date and time, as in OMOP. A bare number counts
    # as a clock, so that it is never read as a date.
    is_clock = pc.match_substring_regex(clock, r"^\d\d?:|^[\d.,]{1,7}$").take(clocks.codes)
    is_empty = pc.invert(pc.match_substring_regex(clock, r"\d")).take(clocks.codes)
    clock = clock.take(clocks.codes)
    joined = pc.if_else(pc.equal(day, ""), "", pc.binary_join_element_wise(day, clock, " "))
    return pc.if_else(is_clock, joined, pc.if_else(is_empty, day, clock))


class TimeReader:
    """Reads the times of one extract, which must all be on one clock."""

    def __init__(self, options: ExtractOptions) -> None:
        self._zone = options.zone
        self._unit = COUNTED_IN.get(options.time_format or "")
        self._form = None if self._unit else _checked_form(options.time_format)
        self._zone_stated: set[bool] = set()
        self._hour = lru_cache(_HOURS_REMEMBERED)(self._read_hour)

    def read(self, source: str, flag: str, rows: Any, texts: Any, *, strict: bool = True) -> Times:
        """Parse a column of times. Unless `strict`, a stray non-date counts as empty."""
        cells = texts.dictionary_encode()
        hours, past = _split_at_hour(cells.dictionary)
        hours = hours.dictionary_encode()
        found = np.array([self._hour(each) for each in hours.dictionary.to_pylist()], float)
        seconds, whole_day, clock, counted = found.reshape(-1, 4)[hours.indices.to_numpy()].T
        codes, unread = cells.indices.to_numpy(), np.flatnonzero(np.isnan(seconds))
        for at in unread.tolist():
            text = cells.dictionary[at].as_py()
            doubtful = _SWAPPABLE.match(text) or _ZONE_LETTERS.fullmatch(text)
            refused = strict or doubtful or 2 * len(unread) > len(seconds)
            if refused and not means_no_result(text.casefold(), among_numbers=True):
                row = rows[int(np.argmax(codes == at))]
                raise CohortError(f"{source}, row {row}, {flag}: {self._remedy(text)}")
        return Times(
            seconds=(seconds + past)[codes],
            whole_day=whole_day[codes] == 1,
            clock=(clock + past)[codes],
            counted=counted[codes] == 1,
        )

    def refuse_mixed_zones(self) -> None:
        """Refuse a mix of times with and without a zone, which cannot be compared."""
        if len(self._zone_stated) > 1 and self._zone is None:
            raise CohortError(
                "Some times state their offset from UTC, and others do not. Give the zone of those "
                "that do not, such as --timezone Europe/Berlin or --timezone UTC."
            )

    def _read_hour(self, text: str) -> tuple[float, bool, float, bool]:
        """Parse a time on the hour. Returns the values of the fields of `Times`, in order."""
        if self._unit and _NUMBER.fullmatch(text):
            seconds = float(text.replace(",", ".")) * self._unit
            return seconds if abs(seconds) < _A_LIFETIME else math.nan, False, math.nan, True
        try:
            moment = self._moment(text)
        except (Unusable, ValueError):
            return math.nan, False, math.nan, False
        self._zone_stated.add(moment.zone_stated)
        at, whole_day = moment.at, moment.precision is Precision.DAY
        if self._zone and at.time() != time():
            # Convert to the hospital's zone, since in UTC its midnight shows as another hour.
            at = at.astimezone(self._zone)
        return at.timestamp(), whole_day, at.hour * 3600 + at.minute * 60 + at.second, False

    def _moment(self, text: str) -> Moment:
        if self._form:
            with suppress(ValueError):
                at = datetime.strptime(text, self._form)
                precision = Precision.CLOCK if re.search("%[HI]", self._form) else Precision.DAY
                return place(at.replace(tzinfo=None), self._zone, f"{at:%z}", precision)
        with suppress(Unusable):
            if (moment := read_time(text, self._zone)).precision >= Precision.DAY:
                return moment
        if (found := _DATE_AND_CLOCK.fullmatch(text)) is None:
            raise ValueError
        date, hour, minute, second, half, zone_text = found.groups()
        if hour is None:
            return place(self._day(date), self._zone, precision=Precision.DAY)
        hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        # 24:00 is the end of its day.
        days, hours = (1, 0) if hours == 24 else (0, hours)
        at = self._day(date).replace(hour=hours, minute=int(minute), second=int(second or 0))
        at += timedelta(days=days)
        if zone_text in _zone_names():
            return replace(place(at, ZoneInfo(zone_text)), zone_stated=True)
        return place(at, self._zone, zone_text or "")

    def _day(self, text: str) -> datetime:
        """Raises `ValueError` unless the text can mean exactly one day."""
        if self._form and not re.match(r"\d{4}-", text):
            return datetime.strptime(text, re.split(r",?[ T:]%[HI]", self._form)[0])
        days, text = set(), re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text)
        for form in _DATES:
            with suppress(ValueError):
                days.add(datetime.strptime(re.sub(r"[-./, ]+", " ", text), form))
        [day] = days
        return day

    def _remedy(self, text: str) -> str:
        if re.fullmatch(_CLOCK, text):
            return f"it is a clock time with no date. {_TWO_COLUMNS}."
        if _NUMBER.fullmatch(text):
            return (
                "it is a number, and no date. If it counts from admission, give --time-format "
                "minutes, or seconds, hours or days. If it is a spreadsheet's day number, format "
                "that column as dates."
            )
        if _ZONE_LETTERS.fullmatch(text) and not math.isnan(
            self._hour(re.sub(r" ?\D+$", "", text))[0]
        ):
            return (
                "the letters after its time can mean several zones. They are read only if they are "
                "those of --timezone on that day, as BST is of Europe/London in summer."
            )
        if self._form:
            return "it fits neither --time-format nor the form 2026-12-31 23:59."
        swappable = _SWAPPABLE.match(text)
        problem = (
            "its day and month could be swapped" if swappable else "it is no date that is known"
        )
        return f"{problem}. Give its form, such as --time-format '%d/%m/%Y %H:%M'."


@cache
def _zone_names() -> set[str]:
    """The zone abbreviations of a place such as Europe/Berlin.

    Without a place, an abbreviation may mean several zones.
    """
    return {name for name in available_timezones() if "/" in name}


def _checked_form(form: str | None) -> str | None:
    if not form:
        return None
    # Python reads a number with or without its leading zero, and zone letters are read apart.
    plain = re.sub("|".join(_SHORTHANDS), lambda found: _SHORTHANDS[found[0]], form)
    if not re.fullmatch(r"(?:[^%]|%[aAbBdfHIjmMpSyYz%])+", plain) or _repeats_a_field(plain):
        raise SettingsError(
            f"--time-format must be like '%d/%m/%Y %H:%M', or one of {', '.join(COUNTED_IN)}, "
            f"got '{form}'."
        )
    if not (re.search("%[yY]", plain) and re.search("%[dj]", plain)):
        raise SettingsError(f"--time-format '{form}' has no date with a year. {_TWO_COLUMNS}.")
    return plain


def _repeats_a_field(form: str) -> bool:
    fields = re.findall("%[^%]", form)
    return len(set(fields)) < len(fields)


def _split_at_hour(texts: Any) -> tuple[Any, Floats]:
    """Each time truncated to its hour, and the seconds that were removed."""
    found = pc.extract_regex(texts, _WITHIN_HOUR)
    hour, minutes, seconds, rest = found.flatten()
    no_seconds = pc.equal(seconds, "")
    zeros = pc.if_else(pc.match_substring(seconds, "."), ":00:00.0", ":00:00")
    hours = pc.binary_join_element_wise(hour, pc.if_else(no_seconds, ":00", zeros), rest, "")
    past = pc.add(
        pc.multiply(pc.cast(minutes, pa.float64()), 60),
        pc.cast(pc.if_else(no_seconds, "0", seconds), pa.float64()),
    )
    return pc.coalesce(hours, texts), pc.fill_null(past, 0).to_numpy()
