"""Finds the columns that would change what results mean if they were ignored.

One rule holds for the unit, status, comparator and specimen. A column is used if an option names
it, or if its cells show what it is. Its name only decides between several such columns, and raises
a question where it suggests what the cells do not show.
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

_OF_ONE_FINDING = ("unit", "comparator")
_USUAL_NAMES = {
    "unit": r"(result |value ?)?(units?|uom)|unit (source value|of measure)",
    "status": r"((result|res|observation|obs|obx|lab|test) ?)?status( (c|cd|code|name))?",
    "comparator": r"comparator|operator( concept id)?|result modifier",
    "specimen": r"fluid|spec(imen)?( ?(type|source|source value))?|sample ?type",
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
    table: Table, taken: Collection[Column], options: ExtractOptions, warn: Warn, *, per_draw: bool
) -> dict[str, Column]:
    """`table` has the file's first rows, and `taken` are the columns that have another use."""
    given: dict[str, str | None] = {role: getattr(options, role) for role in _USUAL_NAMES}
    found = {role: table.column(name, f"--{role}") for role, name in given.items() if name}
    spare = [_Cells.of(each) for each in table.columns if each not in (*taken, *found.values())]
    statuses = status_words(options.status_means)
    for role in (role for role, name in given.items() if name is None):
        usual = [c for c in spare if re.fullmatch(_USUAL_NAMES[role], name_key(c.column.name))]
        fitting = [each for each in usual if _may_be(role, each)]
        # In a row of many findings, a column with another name belongs to one of those.
        if not (fitting or (per_draw and role in _OF_ONE_FINDING)):
            fitting = [each for each in spare if _shows(role, each, statuses)]
        if fitting:
            found[role] = _only(role, fitting)
            warn(f"'{found[role].name}' of {table.source} is used as --{role}.")
        elif not per_draw:
            _question(role, usual, spare, warn)
    for role in _OF_ONE_FINDING if per_draw else ():
        if role in found:
            raise SettingsError(
                f"{table.source} has a column for each finding, so it is not known whose {role} "
                f"'{found[role].name}' holds. Write it in the cells, as in '<5 mg/L', and give "
                f"--{role} ''. A column of units can also be named like 'crp unit'."
            )
    return found


def _only(role: str, fitting: list[_Cells]) -> Column:
    first, *others = (each.column for each in fitting)
    if others:
        raise SettingsError(
            f"{listed([each.name for each in (first, *others)])} of {first.source} could each be "
            f"the results' {role}. Name one with --{role}, or give --{role} '' if none is."
        )
    return first


def _question(role: str, usual: list[_Cells], spare: list[_Cells], warn: Warn) -> None:
    """No column's cells show the role, though a name may suggest it."""
    if usual and role == "unit":
        column = usual[0].column
        raise SettingsError(
            f"'{column.name}' of {column.source} holds no unit that is known. Give "
            f"--unit '{column.name}' if it is the results' unit, and else --unit ''."
        )
    for each in spare if role in ("status", "specimen") else ():
        column = each.column
        if role in name_key(column.name) and len(each.counts) > 1 and _has_words(each):
            warn(
                f"'{column.name}' of {column.source} was not used. If it is each result's {role}, "
                f"give --{role} '{column.name}'."
            )


def _has_words(cells: _Cells) -> bool:
    """As opposed to a specimen's number, or the time of a status."""
    return not cells.mostly(lambda text: re.search(r"\d\d", text))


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
        telling = r"%|[^\W\d]" if "unit" in name else r"[/%]|[^\W\d]{3}"
        return cells.mostly(lambda text: is_unit(text) and re.search(telling, text))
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
