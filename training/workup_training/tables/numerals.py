"""Reads numbers as they are written: decimal commas, thousands, bounds and text after them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import BOUND_CODES
from workup_training.tables.table import Column, Table

_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_SUFFIX = r"(?:/?[%‰$€£°µμA-Za-z\[(*!↑↓×].*)"
_CELL = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥])?\s*(?P<sign>[-+−])?(?P<digits>[0-9.,](?:[0-9.,'’\s]*[0-9.,])?)"
    rf"(?P<exponent>{_EXPONENT})\s*(?P<suffix>{_SUFFIX})?"
)
_BOUNDS: dict[Any, int] = {**BOUND_CODES, "≤": BOUND_CODES["<="], "≥": BOUND_CODES[">="]}
_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numerals:
    """A column parsed as numbers, with one entry for each distinct cell."""

    values: Floats  # NaN where the text is no number
    bounds: Ints
    suffixes: dict[int, str]  # the text after the number


def _either_way(mark: str) -> str:
    """Matches 1,234 or 1.234, which could be a little over one or over a thousand."""
    return rf"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"


def _grouped(decimal: str) -> str:
    """Matches numbers whose marks can only be thousands separators."""
    group = rf"[{_OTHER[decimal]}][0-9]{{3}}"
    return rf"[1-9][0-9]{{0,2}}(?:(?:{group})+[{decimal}][0-9]*|(?:{group}){{2,}})"


def _holding(column: Column, number: str) -> Bools:
    """A mask of the text cells whose numeric part matches the pattern `number`."""
    pattern = rf"^[<>=≤≥ ]*[-+−]?(?:{number})(?:[ \xa0]*{_SUFFIX})?$"
    return column.matching(pattern) & np.isnan(column.numbers)


def _decimal_marks(column: Column) -> set[str]:
    """The marks (point or comma) that at least one cell proves to be decimal marks."""
    marks = set()
    for mark in _OTHER if column.has_text else ():
        if pc.any(pc.match_substring(column.texts, mark)).as_py():
            fractions = _holding(column, rf"[0-9]*[{mark}][0-9]+")
            if (fractions & ~_holding(column, _either_way(mark))).any():
                marks.add(mark)
            if _holding(column, _grouped(_OTHER[mark])).any():
                marks.add(_OTHER[mark])
    return marks


class NumberReader:
    """Reads the columns of one table, whose other cells can settle how a number is meant."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for column in self._table.columns for mark in _decimal_marks(column)}

    def read(self, column: Column) -> Numerals:
        """Raises `CohortError` for a number that could be meant in two ways."""
        numerals = Numerals(column.numbers.copy(), np.zeros(len(column.numbers), np.int8), {})
        if not column.has_text:
            return numerals
        texts, values, written = column.texts, numerals.values, np.isnan(column.numbers)
        percentages = np.flatnonzero(~written & column.matching("%$"))
        numerals.suffixes.update(dict.fromkeys(percentages.tolist(), "%"))
        for mark in _OTHER:
            unsure = _holding(column, _either_way(mark))
            if unsure.any() and not self._is_decimal(column, mark, unsure):
                whole = pc.replace_substring(texts, mark, "", max_replacements=1)
                texts = pc.if_else(unsure, whole, texts)
        pointed = pc.replace_substring(texts, ",", ".")
        simple = pc.match_substring_regex(pointed, rf"^-?(?:\d+\.?\d*|\.\d+){_EXPONENT}$")
        values[written] = pc.cast(pc.if_else(simple, pointed, "nan"), "double").to_numpy()[written]
        others = np.flatnonzero(np.isnan(values))
        for place, text in zip(others.tolist(), texts.take(others).to_pylist(), strict=True):
            _read_cell(numerals, place, text)
        return numerals

    def _is_decimal(self, column: Column, mark: str, unsure: Bools) -> bool:
        own = _decimal_marks(column)
        if own == {_OTHER[mark]} and _holding(column, _grouped(_OTHER[mark])).any():
            return False
        if own == {mark} or (not own and self._table_uses(mark)):
            return True
        # If other columns use decimal points and the file has no semicolons, 1,234 is a thousand.
        if (mark, own, self._marks) == (",", set(), {"."}) and self._table.delimiter != ";":
            return False
        raise column.error(
            np.flatnonzero(unsure),
            f"a number of the form 1{mark}234 could be a little over one or over a thousand, "
            "so it is ambiguous. Write the column without thousands separators, and its "
            "decimals with a point and other than three digits (1.2340).",
        )

    def _table_uses(self, mark: str) -> bool:
        """Whether the other columns, or else the delimiter, show `mark` to be decimal."""
        if mark == self._table.delimiter:
            return False
        # A point is the usual decimal mark, except in files with semicolons. Those come from
        # countries that write thousands with a point.
        usual = mark == "." and self._table.delimiter != ";"
        return self._marks == {mark} or (usual and not self._marks)


def _read_cell(numerals: Numerals, place: int, text: str) -> None:
    found = _CELL.fullmatch(text)
    digits = found and _plain_digits(found["digits"])
    if found and digits:
        sign = "" if found["sign"] in (None, "+") else "-"
        numerals.values[place] = float(sign + digits + found["exponent"])
        numerals.bounds[place] = _BOUNDS[found["bound"]]
        if found["suffix"]:
            numerals.suffixes[place] = found["suffix"]


def _plain_digits(digits: str) -> str | None:
    if re.fullmatch(r"[1-9]\d{0,2}(['’\s]\d{3})+([.,]\d*)?", digits):
        digits = re.sub(r"['’\s]", "", digits)
    for decimal, thousands in _OTHER.items():
        if re.fullmatch(_grouped(decimal), digits):
            digits = digits.replace(thousands, "")
    digits = digits.replace(",", ".")
    return digits if re.fullmatch(r"\d+\.?\d*|\.\d+", digits) else None
