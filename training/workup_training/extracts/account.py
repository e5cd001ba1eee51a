"""What became of every row of an extract."""

from dataclasses import dataclass, field

# In the order of their numbers in the SQL. A row that feeds two findings counts under the first.
OUTCOMES = (
    "used",
    "usable, but another result was taken",
    "unusable value",
    "unmapped code",
    "outside the window",
    "unknown visit",
    "not a result",
)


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
    # For each finding, the visits that have it.
    filled: dict[str, int] = field(default_factory=dict)
