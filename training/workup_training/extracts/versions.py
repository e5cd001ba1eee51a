"""Matches each correction and retraction to the result that it replaces."""

import math
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from workup.errors import CohortError
from workup_training.tables import Warn

# Prefixes of a row's key, which say whether its versions are matched by --sample or by time.
BY_SAMPLE, BY_TIME = "sample", "time"
REPLACED = "A later version replaces it."
_STANDING = ("final", "verified", "corrected")
_DAY = 86_400
# Chosen by hand. A later correction than this may well belong to another visit's sample.
_LONGEST_DELAY = 30 * _DAY

_SERIES_WITH_STRAYS = f"""
WITH timed AS (SELECT rowid AS result, * FROM results
    WHERE starts_with(key, '{BY_TIME}') AND sent IS NOT NULL AND finding IS NOT NULL),
strays AS (SELECT key, id, finding FROM timed GROUP BY ALL HAVING bool_and(replaces)),
-- A draw's retraction that met its draw says nothing of the findings that this lacked.
met AS (SELECT "row" FROM timed ANTI JOIN strays USING (key) WHERE status = 'retracted')
SELECT id, finding, result, key,
    key IN (SELECT key FROM strays) AND (sent <> '' OR "row" NOT IN (FROM met)),
    seconds, status, sent, whole_day
FROM timed SEMI JOIN strays USING (id, finding) SEMI JOIN visits USING (id)
ORDER BY id, finding, result
"""
# A correction in a table takes the time of the result that it corrects, and its own time orders the
# versions. In a tie, the row farther from the original is later, as a file may run newest first.
_FOLD = f"""
UPDATE results SET revised_at = coalesce(results.seconds, 'inf'::DOUBLE),
        seconds = first.seconds, whole_day = first.whole_day
    FROM (SELECT key, min(seconds) AS seconds, arg_min(whole_day, seconds) AS whole_day
        FROM results WHERE sent IS NOT NULL AND status IN {_STANDING}
            AND key IN (SELECT key FROM results WHERE replaces) GROUP BY key) first
    WHERE results.key = first.key AND replaces AND sent IS NOT NULL;
UPDATE results SET problem = '{REPLACED}' WHERE rowid IN (
    SELECT result FROM (
        SELECT rowid AS result, key, revised_at, replaces, "row",
            min(CASE WHEN NOT replaces AND sent IS NOT NULL THEN "row" END)
                OVER (PARTITION BY key) AS original
        FROM results WHERE key IS NOT NULL)
    QUALIFY rank() OVER (PARTITION BY key ORDER BY revised_at DESC NULLS LAST, replaces DESC,
        CASE WHEN replaces THEN abs("row" - coalesce(original, 0)) END DESC) > 1);
"""
_GIVE_SAMPLE = (
    "Give --sample, the column that all versions of a result share, such as the specimen's number "
    "or the time of sampling. If the file has only each result's latest version, name the column "
    "of --time."
)


class _Version(NamedTuple):
    result: int
    key: str
    # True for a correction or retraction whose time matches no result.
    is_stray: bool
    seconds: float | None
    status: str
    # Its value, in the catalogue's terms. Empty if it has none.
    sent: str
    whole_day: bool


def fold_versions(database: DuckDBPyConnection, warn: Warn) -> None:
    """Marks every version of a result but the latest as replaced."""
    _match_strays(database, warn)
    database.execute(_FOLD)


def _match_strays(database: DuckDBPyConnection, warn: Warn) -> None:
    """Match the corrections and retractions whose time differs from their result's.

    This happens where --time is the time of reporting.
    """
    keys: dict[int, str] = {}
    has_lone_versions = False
    rows = database.execute(_SERIES_WITH_STRAYS).fetchall()
    for (_, finding), group in groupby(rows, key=lambda row: row[:2]):
        series = [_Version(*row[2:]) for row in group]
        for stray in (each for each in series if each.is_stray):
            originals = _originals(stray, series)
            if _is_in_doubt(stray, originals, series):
                raise CohortError(
                    f"A correction or retraction of '{finding}' has a time of its own, so it is "
                    f"not known which result it replaces, if any. {_GIVE_SAMPLE}"
                )
            has_lone_versions |= not originals
            if originals:
                keys[stray.result] = originals.pop()
    if keys and has_lone_versions:
        raise CohortError(
            "Some corrections or retractions follow no earlier result, so the others may also be "
            f"of new samples, or may replace the result before them. {_GIVE_SAMPLE}"
        )
    if keys:
        database.register("matched", pa.table({"result": list(keys), "key": list(keys.values())}))
        database.execute(
            "UPDATE results SET key = m.key FROM matched m WHERE results.rowid = result"
        )
        warn(
            f"{len(keys)} corrections or retractions have a time of their own. Each replaced the "
            "only earlier result that it could belong to. If that is wrong, give --sample."
        )


def _is_in_doubt(stray: _Version, originals: set[str], series: list[_Version]) -> bool:
    if stray.seconds is None or len(originals) > 1:
        return len(originals) > 1
    if originals:
        latest = max(each.seconds or 0 for each in series if each.key in originals)
        return stray.seconds - latest > _LONGEST_DELAY
    # A retraction may precede its result: one may be dated by the sample and the other by the
    # report, or the result may have been entered again.
    return stray.status == "retracted" and any(
        each.status in _STANDING and each.sent == stray.sent != ""
        for each in series
        if (each.seconds or 0) < stray.seconds + _DAY
    )


def _originals(stray: _Version, series: list[_Version]) -> set[str]:
    """The keys of the results that this correction or retraction could replace."""
    limit = math.inf if stray.seconds is None else stray.seconds + stray.whole_day * (_DAY - 1)
    earlier = [each for each in series if each.status in _STANDING and (each.seconds or 0) <= limit]
    originals = {each.key for each in earlier if not each.is_stray}
    if stray.status == "corrected":
        return originals
    # A retraction often repeats the value that it withdraws, which may be a corrected one.
    same = [each for each in earlier if each.sent == stray.sent]
    if not same:
        # Some systems retract with a value of 0. Any other value must belong to another sample.
        return originals if stray.sent in ("", "0") else set()
    return originals if any(each.is_stray for each in same) else {each.key for each in same}
