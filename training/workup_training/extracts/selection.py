"""Matches results to visits and time windows, and picks one for each finding, in DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from workup.errors import CohortError
from workup_training.extracts.account import OUTCOMES, Account, Problem, UnmappedCode
from workup_training.extracts.options import ExtractOptions

# Beyond this, DuckDB spills to disk. With Python's share it keeps ten million results under 2 GB.
_MEMORY = "800MB"
_MOST_UNMAPPED = 200
_DAY = 86_400

_ORDERS = {"first": "", "last": "seconds DESC,", "lowest": "number,", "highest": "number DESC,"}

# A result with a date and no time counts only if the window outlasts that whole day.
_IN_WINDOW = f"""
    r.seconds >= v.start - a.before - CASE WHEN r.whole_day THEN {_DAY} - 1 ELSE 0 END
    AND r.seconds + CASE WHEN r.whole_day THEN {_DAY} ELSE 0 END <= least(v.stop, v.decided)"""

_SELECT = """
CREATE TABLE replaced AS SELECT rowid AS result FROM results WHERE key IS NOT NULL
    QUALIFY rank() OVER (PARTITION BY key ORDER BY revised_at DESC NULLS LAST, replaces DESC,
                         CASE WHEN replaces THEN "row" END DESC) > 1;
UPDATE results SET problem = 'A later version replaces it.'
    WHERE problem IS NULL AND rowid IN (FROM replaced);
CREATE TABLE taken AS SELECT r.rowid AS result, v.visit,
        coalesce(r.released_at > least(v.stop, v.decided), false) AS issued_late
    FROM results r JOIN ages a ON r.finding IS NOT DISTINCT FROM a.finding
    JOIN visits v ON {id} = v.id WHERE {in_window};
CREATE VIEW matches AS FROM taken WHERE NOT issued_late;
CREATE TABLE chosen AS
    SELECT result, visit, finding, cell, unit,
        lead(seconds) OVER best = seconds AND lead(cell) OVER best NOT IN (cell, '') AS tied
    FROM matches JOIN results r ON result = r.rowid WHERE finding IS NOT NULL AND problem IS NULL
    WINDOW best AS (
        PARTITION BY visit, finding
        ORDER BY cell = '', {order} seconds, replaces DESC, "row" {direction})
    QUALIFY row_number() OVER best = 1;
"""
_OUTCOMES = """
SELECT outcome, count(*) FROM (
    SELECT min(CASE
        WHEN rowid IN (SELECT result FROM chosen) THEN 0
        WHEN rowid IN (SELECT result FROM matches) THEN
            CASE WHEN problem IS NOT NULL THEN 2 WHEN finding IS NULL THEN 3 ELSE 1 END
        WHEN id IS NULL THEN 6
        WHEN {id} IN (SELECT id FROM visits) THEN CASE WHEN seconds IS NULL THEN 2 ELSE 4 END
        ELSE 5 END) AS outcome
    FROM results r GROUP BY "row"
) GROUP BY outcome
"""
_IN_MATCHES = "FROM results WHERE rowid IN (SELECT result FROM matches)"


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    """In a private folder that is removed afterwards, since it holds patient data."""
    with TemporaryDirectory(prefix="workup-cohort-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": _MEMORY,
            "threads": 2,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(f"{folder}/extract.duckdb", config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield database
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise CohortError(
                f"There is no room to work in {folder}. Set TMPDIR to a larger disk."
            ) from error


def select(
    database: duckdb.DuckDBPyConnection, options: ExtractOptions, id: str, visits: int
) -> Account:
    """Fills the tables `taken` and `chosen` from `visits`, `results` and `ages`.

    `id` is the results' column.
    """
    database.execute(
        _SELECT.format(
            id=id,
            in_window=_IN_WINDOW if options.start else "true",
            order=_ORDERS[options.take],
            direction="DESC" if options.take == "last" else "",
        )
    )

    def rows(query: str) -> list[Any]:
        return database.execute(query).fetchall()

    outcomes = dict(rows(_OUTCOMES.format(id=id)))
    unmapped = rows(
        f"""SELECT code, sum(n), list(unit ORDER BY n DESC, unit), sum(amounts) > sum(n) / 2 FROM (
            SELECT code, unit, count(*) AS n, count_if(numeric) AS amounts
            {_IN_MATCHES} AND problem IS NULL AND "row" NOT IN (
                SELECT "row" FROM results WHERE finding IS NOT NULL) GROUP BY ALL
        ) GROUP BY code ORDER BY 2 DESC, code LIMIT {_MOST_UNMAPPED}"""
    )
    problems = rows(
        f"""SELECT finding, problem, count(*) {_IN_MATCHES} AND problem IS NOT NULL
        GROUP BY ALL ORDER BY 3 DESC, 1, 2"""
    )
    return Account(
        visits,
        {name: outcomes.get(number, 0) for number, name in enumerate(OUTCOMES)},
        [UnmappedCode(*row) for row in unmapped],
        [Problem(*row) for row in problems],
    )
