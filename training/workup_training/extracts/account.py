"""Counts how each row of an extract was used, or why it was left out."""

from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

# The SQL refers to these outcomes by index. A row that feeds two findings with different outcomes
# counts under the one listed first.
OUTCOMES = (
    "used",
    "usable, but another result was taken",
    "unusable value",
    "unmapped code",
    "outside the window",
    "unknown visit",
    "not a result",
)
_OUTCOMES = """
SELECT outcome, count(*) FROM (
    SELECT min(CASE
        WHEN rowid IN (SELECT result FROM chosen WHERE NOT failed) THEN 0
        WHEN rowid IN (SELECT result FROM matches) THEN
            CASE WHEN problem IS NOT NULL THEN 2 WHEN finding IS NULL THEN 3 ELSE 1 END
        WHEN id IS NULL THEN 6
        WHEN {id} IN (SELECT id FROM visits) THEN CASE WHEN seconds IS NULL THEN 2 ELSE 4 END
        ELSE 5 END) AS outcome
    FROM results r GROUP BY "row"
) GROUP BY outcome
"""
_IN_MATCHES = "FROM results WHERE rowid IN (SELECT result FROM matches)"
_MOST_UNMAPPED = 200


@dataclass(frozen=True)
class UnmappedCode:
    code: str
    rows: int
    # The commonest first.
    units: list[str]
    numeric: bool


@dataclass(frozen=True)
class Problem:
    finding: str | None
    reason: str
    rows: int


@dataclass(frozen=True)
class Account:
    """`unmapped` and `problems` cover the rows in the window, the commonest first."""

    visits: int
    rows: dict[str, int]
    unmapped: list[UnmappedCode]
    problems: list[Problem]
    # For each finding, how many visits have a result.
    filled: dict[str, int] = field(default_factory=dict)


def account_of(database: DuckDBPyConnection, id: str, visits: int) -> Account:
    """Count the outcomes in the tables that `select` makes. `id` is the results' id column."""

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
