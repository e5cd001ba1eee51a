"""Guesses what each column of a table is: a number, a category, or one to ignore."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from workup.arrays import Bools, Ints
from workup.catalogue import Code, Take, unit_key
from workup.text import NO_WORDS, YES_WORDS
from workup_training.tables import (
    DATE,
    MAX_CATEGORIES,
    TRUTH,
    Column,
    NumberReader,
    Numerals,
    category_keys,
    gives_away_label,
    in_order,
    is_bookkeeping,
    is_identifier,
    is_measurement,
    is_unit,
    name_key,
    named_like_identifier,
    sort_suffixes,
    usual_spellings,
    words_among,
)

_REDCAP = "REDCap's bookkeeping"
_NAMED = {
    r"((first|last|full|given|family|patient) ?)?name|surname|address|phone|e-?mail": "personal",
    r"notes?|comments?|remarks?": "free text",
    r"site|hospital|cent(er|re)|clinic": "where they were seen; give it as --site-column",
    r"split|fold|unnamed: \d+": "bookkeeping",
    r"redcap .*|(repeat|event) (instrument|instance|name)|complete\?": _REDCAP,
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
    codes: tuple[Code, ...] = ()
    take: Take | None = None
    # The rows that have no result, and whether that is itself an answer.
    blank: Bools | None = None
    blank_is_result: bool = False
    # Something that the analyst must look at, since training may refuse it or be misled.
    warning: str | None = None


def draft_column(
    column: Column, labels: Ints, reader: NumberReader, *, priced: bool
) -> ColumnDraft:
    """Guess a column's type. `labels` is -1 in unlabelled rows.

    A column that has a price is taken for a finding if possible.
    """
    if not priced and (reason := _reason_in_name(column)):
        return ColumnDraft(column.name, reason, ignored=True)
    dates = column.matching(f"^(?:{DATE})$")
    numerals = reader.read(column)
    numerals.values[dates] = np.nan
    words, counts = words_among(column, numerals), column.counts()
    filled = ~np.isnan(numerals.values)
    filled[list(words)] = True
    if not filled.any():
        return ColumnDraft(column.name, "empty", ignored=True)
    # Ignore a column that is mostly dates, unless its other cells suggest that a spreadsheet turned
    # results into dates.
    if 2 * counts[dates].sum() > counts[filled].sum() and not _results_among_dates(column, dates):
        return ColumnDraft(column.name, "dates; turn them into an age or a duration", ignored=True)
    if is_measurement(column, numerals):
        return _number(column, labels, numerals, words, priced)
    return _category(column, labels)


def _results_among_dates(column: Column, dates: Bools) -> bool:
    return bool((column.matching(r"^[<>]?\d{1,4}(?:[-:.,]\d{1,4})?$") & ~dates).any())


def _reason_in_name(column: Column) -> str | None:
    if is_bookkeeping(column.name):
        return "bookkeeping"
    if named_like_identifier(column.name) and len(column.texts) > 5:
        return _IDENTIFIER
    key = name_key(column.name)
    # REDCap's "<form> complete" columns hold 0, 1 or 2. A real finding of that name would have no
    # 2.
    if key.endswith(" complete") and column.matching("^(2|Complete)$").any():
        return _REDCAP
    return next((reason for pattern, reason in _NAMED.items() if re.fullmatch(pattern, key)), None)


def _category(column: Column, labels: Ints) -> ColumnDraft:
    keys = category_keys(column)
    spelt = usual_spellings(column, keys)
    if len(spelt) > min(MAX_CATEGORIES, max(len(labels) / 2, 10)):
        return ColumnDraft(column.name, "looks like free text or an identifier", ignored=True)
    levels = {key: level for level, key in enumerate(in_order(spelt))}
    choices = {spelt[key]: spelt[key] for key in levels}
    # A later patient may give the answer that none of these patients gave.
    one_answer = len(levels) == 1 and levels.keys() <= {*YES_WORDS, *NO_WORDS}
    if one_answer or sorted(TRUTH.get(key, 2) for key in levels) == [0, 1]:
        choices = {"no": "0", "yes": "1"}
    values = np.array([np.nan if key is None else levels[key] for key in keys])[column.codes]
    known = ~np.isnan(values) & (labels >= 0)
    return ColumnDraft(
        column.name,
        f"a category{_gaps(np.isnan(values))}",
        choices=choices,
        blank=np.isnan(values),
        warning=_LEAK if gives_away_label(values[known], labels[known], category=True) else None,
    )


def _number(
    column: Column, labels: Ints, numerals: Numerals, words: dict[int, str], priced: bool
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
    suffixes = sort_suffixes(numerals)
    units = {unit_key(unit): unit for unit in suffixes.units.values()}
    # A unit is drafted only if every number has it, and there are several.
    unanimous = len(units) == 1 and len(suffixes.units) == np.sum(~np.isnan(numerals.values)) > 1
    if column.matching(r"^0\d").any():
        warning = "has leading zeros. If it holds codes, list it under 'categorical'"
    if suffixes.flagged:
        warning = f"has flags such as H or L, {_first(column, suffixes.flagged)}, which are dropped"
    if units and not unanimous:
        warning = (
            f"has mixed units, or a unit after only some numbers, "
            f"{_first(column, suffixes.units)}. Convert it to one, and state that as its 'unit'"
        )
    if any(re.fullmatch(DATE, column.text(place)) for place in words):
        warning = "holds dates among its numbers, perhaps made by a spreadsheet. Restore them"
    elif words:
        warning = (
            f"holds text among its numbers, {_first(column, words)}. "
            "Correct it, or list that text under the finding's 'missing'"
        )
    in_header = filter(is_unit, re.findall(r"[(\[](\S+)[)\]]$", column.name))
    unit = next(iter(units.values()) if unanimous else in_header, None)
    return ColumnDraft(column.name, remark, unit=unit, blank=np.isnan(values), warning=warning)


def _first(column: Column, places: Iterable[int]) -> str:
    return f"first in row {column.rows[np.isin(column.codes, list(places))][0]}"


def _gaps(empty: Bools) -> str:
    return f", {max(empty.mean(), 0.01):.0%} empty" if empty.any() else ""
