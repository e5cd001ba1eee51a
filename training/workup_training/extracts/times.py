"""Reads the dates and times of an extract, and refuses those that could mean two days."""

import re
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from workup.errors import CohortError, SettingsError
from workup_training.extracts.options import ExtractOptions
from workup_training.tables import Warn, means_no_result

_SWAPPABLE = re.compile(r"\d\d?[-./ ]+\d\d?[-./ ]+\d\d")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d%b%Y", "%b %d %Y", "%B %d %Y")
_FORMATS = {
    "day_first": [f"%d %m %Y{clock}" for clock in _CLOCKS],
    "month_first": [f"%m %d %Y{clock}" for clock in _CLOCKS],
    "unmistakable": [day + clock for day in ("%Y %m %d", *_NAMED_MONTHS) for clock in _CLOCKS]
    + ["%d%b%Y:%H:%M:%S"],  # as SAS writes it
    "compact": ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"],
}
_MACROS = r"""
CREATE MACRO spaced(t) AS regexp_replace(t, '^(\w+)[-./ ]+(\w+)[-./, ]+(\w+),?', '\1 \2 \3');
CREATE MACRO with_seconds(t) AS regexp_replace(t, '([T ]\d\d:\d\d)( ?[Z+-])', '\1:00\2');
CREATE MACRO day_first(t) AS try_strptime(spaced(t), {day_first});
CREATE MACRO month_first(t) AS try_strptime(spaced(t), {month_first});
CREATE MACRO iso(t) AS CASE WHEN regexp_matches(t, '^\d{{4}}-\d\d-\d\d') THEN
    try_cast(regexp_replace(with_seconds(t), ' ([Z+-])', '\1') AS TIMESTAMPTZ) END;
CREATE MACRO usual(t) AS CASE
    WHEN regexp_matches(t, '^\d{{8}}(\d{{4}}(\d\d)?)?$') THEN try_strptime(t, {compact})
    WHEN regexp_matches(t, '^\d\d?[-./ ]+\d\d?[-./ ]+\d{{4}}') THEN
        CASE WHEN day_first(t) <> month_first(t) THEN NULL
        ELSE coalesce(day_first(t), month_first(t)) END
    WHEN regexp_matches(t, '^[^:]*\d{{4}}') THEN try_strptime(spaced(t), {unmistakable}) END;
CREATE MACRO moment(t) AS coalesce({moment});
CREATE MACRO is_whole_day(t, moment) AS
    CASE WHEN contains(t, ':') THEN false ELSE moment = date_trunc('day', moment) END;
CREATE MACRO zone_of(t) AS CASE
    WHEN regexp_matches(t, '(?i)\d ?[ap]m$')
        OR NOT regexp_matches(t, '(:\d\d|\d{{12}})(\.\d+)? ?([A-Za-z]\S*|[+-]\d\d(:?\d\d)?)$')
        THEN 'none'
    WHEN regexp_matches(t, '(Z|UTC|GMT|[+-]00(:?00)?)$') THEN 'utc' ELSE 'offset' END;
"""


class TimeReader:
    """Defines the SQL functions `moment` and `is_whole_day`, and checks what they are given."""

    def __init__(self, database: duckdb.DuckDBPyConnection, options: ExtractOptions) -> None:
        self._database, self._options = database, options
        self._zones: set[str] = set()
        given = (options.time_format or "").replace("'", "''")
        ways = (f"try_strptime(t, '{given}')::TIMESTAMPTZ", "iso(t)")
        moment = ", ".join(ways if given else ("iso(t)", "usual(t)::TIMESTAMPTZ"))
        try:
            database.execute("SET TimeZone = ?", [options.timezone or "UTC"])
            database.execute(_MACROS.format(moment=moment, **_FORMATS))
            database.execute("SELECT moment('')").fetchall()
        except duckdb.Error:
            raise SettingsError(
                f"--time-format must be like '%d/%m/%Y %H:%M', got '{options.time_format}'."
            ) from None

    def read(self, source: str, flag: str, rows: Any, texts: Any, *, strict: bool = True) -> Any:
        """An Arrow table of `seconds` since 1970, null for an empty cell, and `whole_day`.

        Unless `strict`, a stray cell that is no date counts as empty.
        """
        distinct = texts.dictionary_encode()
        self._database.register("times", pa.table({"t": distinct.dictionary}))
        found = self._database.sql(
            """SELECT epoch(m) AS seconds, is_whole_day(t, m) AS whole_day, zone_of(t) AS zone
            FROM (SELECT t, moment(t) AS m FROM times)"""
        ).to_arrow_table()
        unread = found["seconds"].is_null().to_numpy()
        mostly_unread = 2 * unread.sum() > len(unread)
        for place in np.flatnonzero(unread).tolist():
            text = distinct.dictionary[place].as_py()
            refused = strict or mostly_unread or _SWAPPABLE.match(text)
            if refused and not means_no_result(text.casefold(), among_numbers=True):
                row = rows[int(np.argmax(distinct.indices.to_numpy() == place))]
                raise CohortError(f"{source}, row {row}, {flag}: {self._remedy(text)}")
        self._zones.update(found["zone"].filter(~unread).unique().to_pylist())
        return found.drop_columns("zone").take(distinct.indices)

    def check_zones(self, warn: Warn) -> None:
        """Times with no zone can be compared with each other, but not with those that have one."""
        if "none" in self._zones and len(self._zones) > 1 and not self._options.timezone:
            problem = "Some times state their offset from UTC, and others do not."
            if "offset" in self._zones:
                raise CohortError(
                    f"{problem} Give the hospital's --timezone, such as Europe/Berlin."
                )
            warn(f"{problem} Those were taken as UTC. If they are local times, give --timezone.")

    def _remedy(self, text: str) -> str:
        if self._options.time_format:
            return "it fits neither --time-format nor the form 2026-12-31 23:59."
        swappable = _SWAPPABLE.match(text)
        problem = (
            "its day and month could be swapped" if swappable else "it is no date that is known"
        )
        return f"{problem}. Give its form, such as --time-format '%d/%m/%Y %H:%M'."
