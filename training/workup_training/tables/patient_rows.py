"""Skips the rows of a table that are not patients: labels and units on top, summaries below."""

import re

import numpy as np

from workup.arrays import Bools
from workup_training.tables.suffixes import is_unit
from workup_training.tables.table import SUMMARY, Column, Table, Warn
from workup_training.tables.vocabulary import DASHES, means_no_result

# All chosen by hand: how many rows at each end are examined, how many others it takes to know
# what a column usually holds, and the most distinct values in a column of numeric codes.
_TOP, _BOTTOM, _ENOUGH, _CODES = 3, 15, 5, 10
_NUMBER = r"^[<>=≤≥ ]*[-+−]?[.,]?\d[\d.,'’ ]*(?:[eE][-+]?\d+)?%?$"
# The letters of most scripts. The full Unicode class takes a millisecond per column to compile.
_WORD = r"^[^\d<>]*[A-Za-z\x{c0}-\x{1fff}\x{3040}-\x{d7af}]"
# Short words such as "n" could also be a name, a code or an answer, so they mark a summary only
# near the end of the table.
_SUMMARY_NAME = re.compile(
    rf"(?:{SUMMARY}|n|min|max|minimum|maximum|se|sem|iqr|range|variance|q[13]|\d*%|percent(?:age)?"
    r"|missing|valid|blanks?|std)(?:[.:]|\.? \D.*)?",
    re.IGNORECASE,
)


def patients_only(table: Table, warn: Warn) -> Table:
    count = len(table.rows)
    if count <= _ENOUGH or len(table.columns) < 2:
        return table
    columns, skip = [_Profile(column) for column in table.columns], np.zeros(count, bool)
    for row in range(_TOP):
        if not _describes_columns(columns, row):
            break
        skip[row] = True
    if skip.any():
        warn(
            f"{table.source}, {_rows(table, skip)}: skipped as a second header row of labels or "
            "units, and not a patient."
        )
    summaries = _named_summaries(columns)
    apart = False
    for row in range(max(count - _BOTTOM, _ENOUGH), count):
        after_blank = table.rows[row] > table.rows[row - 1] + 1
        apart |= after_blank
        continues = apart and summaries[row - 1] and not after_blank
        if not any(each.has_usual_word(row) for each in columns):
            summaries[row] |= continues or _summarises_columns(columns, row, apart)
    if summaries.any():
        warn(
            f"{table.source}, {_rows(table, summaries)}: skipped as a summary, such as counts or "
            "means, and not a patient."
        )
    return table.take(~(skip | summaries)) if (skip | summaries).any() else table


class _Profile:
    """What a column holds in most rows."""

    def __init__(self, column: Column) -> None:
        self.column, self.counts = column, column.counts()
        self.is_number: Bools = ~np.isnan(column.numbers)
        self.is_word = np.zeros(len(self.counts), bool)
        if column.has_text:
            self.is_number |= column.matching(_NUMBER)
            self.is_word = column.matching(_WORD) & ~self.is_number
        numbers, words = self.counts[self.is_number].sum(), self.counts[self.is_word].sum()
        self.of_numbers = numbers > words
        # Categories repeat, whereas identifiers and free text do not.
        self.repeats: Bools = self.counts > 2
        self.of_words = self.counts[self.is_word & self.repeats].sum() > max(words / 2, 3 * numbers)
        above = np.unique(column.codes[: max(len(column.codes) - _BOTTOM, _ENOUGH)])
        codes = above[self.is_number[above]]
        self.always_filled = len(above) <= _CODES and all(map(column.text, above))
        self.is_fraction = column.matching(r"^-?\d*[.,]\d*[1-9]\d*$")
        self.of_whole_numbers = len(codes) > _CODES and not self.is_fraction[above].any()
        self.of_codes = 1 < len(codes) <= _CODES and self.repeats[codes].all()

    def text(self, row: int) -> str:
        return self.column.text(self.column.codes[row])

    def has_usual_word(self, row: int) -> bool:
        place = self.column.codes[row]
        return bool(self.of_words and self.is_word[place] and self.repeats[place])


def _describes_columns(columns: list[_Profile], row: int) -> bool:
    """Whether the row holds labels or units: no results, and words where numbers belong."""
    if any(c.is_number[c.column.codes[row]] or c.has_usual_word(row) for c in columns):
        return False
    if {c.text(row) for c in columns} <= DASHES | {""}:
        # Without an identifier or a label, such a row may be a patient who had no test.
        return any(
            not c.text(row) and (c.column.matching(".")[c.column.codes[row + 1 :]]).all()
            for c in columns
        )
    texts = [c.text(row) for c in columns if c.of_numbers]
    words = [t for t in texts if not means_no_result(t.casefold(), among_numbers=True)]
    return len(words) > 1 or any(is_unit(word.strip("()[]")) for word in words)


def _named_summaries(columns: list[_Profile]) -> Bools:
    """Rows that begin with a word such as Total, in a column where that is no category."""
    found = np.zeros(len(columns[0].column.rows), bool)
    first = ~found
    for each in columns[:3]:
        if each.column.has_text and not each.of_words:
            found |= first & each.column.matching(f"^(?i:{SUMMARY})$")[each.column.codes]
        first &= ~(each.is_number | each.is_word)[each.column.codes]
    return found


def _summarises_columns(columns: list[_Profile], row: int, apart: bool) -> bool:
    """Whether the row is a summary, by its name or by being unlike any patient.

    `apart` means that it lies below a blank row.
    """
    first = next((each for each in columns if each.text(row)), columns[0])
    varied = first.of_numbers or 2 * len(first.counts) > len(first.column.codes)
    if varied and _SUMMARY_NAME.fullmatch(first.text(row)):
        return not first.repeats[first.column.codes[row]]
    numbers = [each for each in columns if each.is_number[each.column.codes[row]]]
    codes = [each.repeats[each.column.codes[row]] for each in numbers if each.of_codes]
    if any(each.of_words for each in numbers) or codes.count(False) > max(1, len(codes) / 2):
        return True
    # A real patient can show any one of these signs, so two are required.
    answers = [each.text(row) for each in columns if each.of_words and each.always_filled]
    fraction = any(c.of_whole_numbers and c.is_fraction[c.column.codes[row]] for c in numbers)
    return sum((apart, False in codes, fraction, bool(answers) and not any(answers))) > 1


def _rows(table: Table, chosen: Bools) -> str:
    first, *others = table.rows[chosen].tolist()
    return f"row {first}" + (f" (and {len(others)} more)" if others else "")
