"""Guesses what each column of a table is: a number, a category, or one to ignore."""

import re
from dataclasses import dataclass, field

import numpy as np

from workup.arrays import Bools, Ints
from workup.catalogue import match_key
from workup_training.tables import (
    DATE,
    MAX_CATEGORIES,
    NUMBER_GAPS,
    TRUTH,
    Column,
    NumberReader,
    Numerals,
    category_keys,
    gives_away_label,
    in_order,
    is_bookkeeping,
    is_identifier,
    name_key,
    named_like_identifier,
    usual_spellings,
)

_NAMED = {
    r"((first|last|full|given|family|patient) ?)?name|surname|address|phone|e-?mail": "personal",
    r"notes?|comments?|remarks?": "free text",
    r"site|hospital|cent(er|re)|clinic": "where they were seen; give it as --site-column",
    r"split|fold|unnamed: \d+": "bookkeeping",
    r".* units?": "may hold the unit of another column",
}
_IDENTIFIER = "looks like an identifier; if it can repeat, give it as --patient-column"
_LEAK = (
    "gives away the diagnosis, like a copy of the label. "
    "If it is known only afterwards, move it to 'ignore'"
)
# This and the other counts in this file were chosen by hand. The analyst reviews every guess.
_FEW_CODES = range(3, 8)


@dataclass(frozen=True)
class ColumnDraft:
    name: str
    remark: str
    ignored: bool = False
    choices: dict[str, str] = field(default_factory=dict)
    unit: str | None = None
    # Something that the analyst must look at, since training may refuse it or be misled.
    warning: str | None = None


def draft_column(
    column: Column, labels: Ints, reader: NumberReader, *, priced: bool
) -> ColumnDraft:
    """`labels` is -1 in unlabelled rows. A column that has a price is a finding if it can be."""
    if not priced and (reason := _reason_in_name(column)):
        return ColumnDraft(column.name, reason, ignored=True)
    counts = column.counts()
    filled = ~column.matching(r"^$|^\D")
    others = np.flatnonzero(~filled)
    filled[others] = [match_key(column.text(at)) not in NUMBER_GAPS for at in others]
    half = counts[filled].sum() / 2
    if not half:
        return ColumnDraft(column.name, "empty", ignored=True)
    if counts[column.matching(f"^(?:{DATE})$")].sum() > half:
        return ColumnDraft(column.name, "dates; turn them into an age or a duration", ignored=True)
    numerals = reader.read(column)
    numeric = ~np.isnan(numerals.values)
    if len(set(numerals.units.values())) > 1 and len(np.unique(numerals.values)) < 10:
        numeric[list(numerals.units)] = False  # stages such as 2a and 2b
    words = {match_key(column.text(at)) for at in np.flatnonzero(filled & ~numeric)}
    if words and (counts[numeric].sum() <= half or filled.sum() < 10):
        return _category(column, labels)
    return _number(column, labels, numerals, filled & ~numeric, priced)


def _reason_in_name(column: Column) -> str | None:
    if is_bookkeeping(column.name):
        return "bookkeeping"
    if named_like_identifier(column.name) and len(column.texts) > 5:
        return _IDENTIFIER
    key = name_key(column.name)
    return next((reason for pattern, reason in _NAMED.items() if re.fullmatch(pattern, key)), None)


def _category(column: Column, labels: Ints) -> ColumnDraft:
    keys = category_keys(column)
    spelt = usual_spellings(column, keys)
    if len(spelt) > min(MAX_CATEGORIES, max(len(labels) / 2, 10)):
        return ColumnDraft(column.name, "looks like free text or an identifier", ignored=True)
    levels = {key: level for level, key in enumerate(in_order(spelt))}
    choices = {spelt[key]: spelt[key] for key in levels}
    if sorted(TRUTH.get(key, 2) for key in levels) == [0, 1]:
        choices = {"no": "0", "yes": "1"}
    values = np.array([np.nan if key is None else levels[key] for key in keys])[column.codes]
    known = ~np.isnan(values) & (labels >= 0)
    return ColumnDraft(
        column.name,
        f"a category{_gaps(np.isnan(values))}",
        choices=choices,
        warning=_LEAK if gives_away_label(values[known], labels[known], category=True) else None,
    )


def _number(
    column: Column, labels: Ints, numerals: Numerals, stray: Bools, priced: bool
) -> ColumnDraft:
    values = numerals.values[column.codes]
    known = ~np.isnan(values) & (labels >= 0)
    if not priced and is_identifier(column.name, values[known], category=False):
        return ColumnDraft(column.name, _IDENTIFIER, ignored=True)
    distinct = np.unique(values[known])
    remark = f"a number{_gaps(np.isnan(values))}"
    if len(distinct) in _FEW_CODES and not (distinct % 1).any():
        remark += f"; if its {len(distinct)} values are codes, list it under categorical"
    warning = _LEAK if gives_away_label(values[known], labels[known], category=False) else None
    units = set(numerals.units.values())
    if len(units) > 1:
        warning = "has mixed units. Convert it to one"
    if stray.any():
        warning = (
            f"holds text among its numbers, first in row {column.rows[stray[column.codes]][0]}. "
            "Correct it, or list that text under the finding's 'missing'"
        )
    in_header = re.findall(r"\((\S+)\)$", column.name)
    unit = units.pop() if len(units) == 1 else next(iter(in_header), None)
    return ColumnDraft(column.name, remark, unit=unit, warning=warning)


def _gaps(empty: Bools) -> str:
    return f", {max(empty.mean(), 0.01):.0%} empty" if empty.any() else ""
