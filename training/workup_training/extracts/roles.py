"""Finds the columns that would change what results mean if they were ignored.

One rule holds for the unit, status, comparator and specimen. A column is used if an option names
it, or if its cells show what it is. Its name only decides between several such columns, and stops
the command where it suggests what the cells do not show.
"""

import re
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass

from workup.errors import SettingsError
from workup_training.extracts.omop import COMPARATOR_CONCEPTS, holds_concepts
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.specimens import names_specimen
from workup_training.extracts.statuses import status_key, status_words
from workup_training.tables import (
    Column,
    Table,
    Warn,
    is_unit,
    listed,
    means_no_result,
    name_key,
)

ROLES = ("unit", "status", "comparator", "specimen")
_USUAL_NAMES = {
    "unit": r"(result |value ?)?(units?|uom)|unit (source value|of measure)",
    "status": r"((result|observation|lab|test) )?status",
    "comparator": r"comparator|operator( concept id)?|result modifier",
    "specimen": r"fluid|specimen( (type|source|source value))?|sample type",
}
# The capitals are PCORnet's modifiers. Its TX, NI, UN and OT state no bound.
_COMPARATORS = COMPARATOR_CONCEPTS | {
    **{sign: sign for sign in ("<", "<=", ">=", ">")},
    "≤": "<=",
    "≥": ">=",
    "lt": "<",
    "le": "<=",
    "ge": ">=",
    "gt": ">",
    **dict.fromkeys(("=", "eq", "tx", "ni", "un", "ot"), ""),
}
_MOST_DISTINCT = 1000  # chosen by hand: no list of units, statuses or specimens is longer


def comparator_of(text: str) -> str | None:
    """Empty for an exact value, and None if the text is no comparator."""
    key = text.casefold().removesuffix(".0")
    return "" if means_no_result(key, among_numbers=True) else _COMPARATORS.get(key)


@dataclass(frozen=True)
class _Cells:
    """A column's filled cells, each with its number of rows."""

    column: Column
    counts: dict[str, int]

    @classmethod
    def of(cls, column: Column) -> "_Cells":
        pairs = zip(column.distinct()[:_MOST_DISTINCT], column.counts().tolist(), strict=False)
        return cls(column, {t: n for t, n in pairs if not means_no_result(t.casefold())})

    def mostly(self, fits: Callable[[str], object]) -> bool:
        return 2 * sum(n for t, n in self.counts.items() if fits(t)) > sum(self.counts.values())


def find_roles(
    table: Table,
    taken: Collection[Column],
    options: ExtractOptions,
    warn: Warn,
    roles: Collection[str],
) -> dict[str, Column]:
    """`table` has the file's first rows, and `taken` are the columns that have another use."""
    given: dict[str, str | None] = {role: getattr(options, role) for role in roles}
    found = {role: table.column(name, f"--{role}") for role, name in given.items() if name}
    spare = [_Cells.of(each) for each in table.columns if each not in (*taken, *found.values())]
    statuses = status_words(options.status_means)
    for role in (role for role, name in given.items() if name is None):
        usual = [c for c in spare if re.fullmatch(_USUAL_NAMES[role], name_key(c.column.name))]
        fitting = [c for c in usual if _may_be(role, c)] or [
            c for c in spare if _shows(role, c, statuses)
        ]
        if len(fitting) > 1:
            raise SettingsError(
                f"{listed([each.column.name for each in fitting])} of {table.source} could each be "
                f"the results' {role}. Name one with --{role}, or give --{role} '' if none is."
            )
        if fitting:
            found[role] = fitting[0].column
            warn(f"'{found[role].name}' of {table.source} is used as --{role}.")
        elif usual and role == "unit":
            raise SettingsError(
                f"'{usual[0].column.name}' of {table.source} holds no unit that is known. Give "
                f"--unit '{usual[0].column.name}' if it is the results' unit, and else --unit ''."
            )
    return found


def _may_be(role: str, cells: _Cells) -> bool:
    """For a column with the role's usual name. Each of its cells is checked when it is read."""
    if not cells.counts or role == "status":
        return True
    if role == "unit":
        return any(map(is_unit, cells.counts))
    if role == "comparator":
        return cells.mostly(lambda text: comparator_of(text) is not None) or any(
            map(comparator_of, cells.counts)
        )
    # A specimen's number is not its kind.
    return not cells.mostly(lambda text: re.search(r"\d", text))


def _shows(role: str, cells: _Cells, statuses: Container[str]) -> bool:
    """Whether the cells show the role, in a column with any other name."""
    name = name_key(cells.column.name)
    if role == "unit":
        # A flag, H or L, could be an hour or a litre.
        return cells.mostly(lambda t: is_unit(t) and ("/" in t or "unit" in name or len(t) > 2))
    if role == "status":
        # A letter, F, could as well be a sex.
        return cells.mostly(
            lambda t: status_key(t) in statuses and (len(t) > 1 or ("status" in name and t == "F"))
        )
    if role == "comparator":
        signs = [comparator_of(text) for text in cells.counts]
        # A reference range has comparators of its own.
        return None not in signs and any(signs) and not re.search("norm|range|ref|low|high", name)
    if holds_concepts(cells.column):
        return name == "specimen concept id" and bool(cells.counts)
    return cells.mostly(names_specimen)
