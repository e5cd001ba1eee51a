"""A table as named columns. Each distinct cell is stored once, and so is parsed only once."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup.arrays import Bools, Floats, Ints
from workup.errors import CohortError, suggestion
from workup.text import known_spelling

Warn = Callable[[str], None]

# Exports write '=x or ="x" so that a spreadsheet shows the text and runs no formula.
_GUARDED = r"""^'([=+\-@].*)$|^="(.*)"$"""
PADDING = " \t\r\n\xa0\u2007\u2009\u202f\u3000\ufeff\u200b\u200e\u200f\x1a"
SUMMARY = (
    r"(?:grand |sub-?)?(?:totals?|sums?|means?|average|avg|median|counts?|sd|st\.?d\.?(?: ?dev\.?)?"
    r"|stdev|standard deviation)(?: ?\(.*\))?:?"
)


def as_text(cells: Any) -> Any:
    """Any Arrow array as text, with whole numbers written out, since they may be identifiers."""
    texts = pc.cast(cells, pa.string())
    if pa.types.is_float64(cells.type):
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        digits = pc.cast(pc.cast(pc.if_else(whole, cells, 0.0), pa.int64()), pa.string())
        texts = pc.if_else(whole, digits, texts)
    return pc.fill_null(texts, "")


def clean_name(text: str) -> str:
    text = re.sub(_GUARDED, r"\1\2", text.strip(PADDING))
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(text: str) -> str:
    """A normalised header, which is equal for different spellings of one name."""
    return " ".join(clean_name(text).casefold().replace("_", " ").split())


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + more


@dataclass(frozen=True, eq=False)
class Column:
    """One column, as its distinct cells. A "place" is an index into those."""

    source: str
    name: str
    stored: Any  # an Arrow array of the distinct cells: numbers, or text without padding
    numbers: Floats  # the value of each that the file stores as a number, and otherwise NaN
    codes: Ints  # each row's index into `stored`
    rows: Ints  # each row's number, as a spreadsheet shows it

    @classmethod
    def of(cls, source: str, name: str, cells: Any, rows: Ints, numbers: Any = np.nan) -> Self:
        """Build a column from an Arrow array. For text, `numbers` has any known numeric values."""
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        if pa.types.is_integer(cells.type) or pa.types.is_float64(cells.type):
            numbers = cells.to_numpy(zero_copy_only=False)
        else:
            cells = pc.utf8_trim(pc.fill_null(cells, ""), PADDING)
        encoded = cells.dictionary_encode(null_encoding="encode")
        codes, stored = encoded.indices.to_numpy(), encoded.dictionary
        distinct = np.empty(len(stored))
        distinct[codes] = numbers
        stored = _tidy(stored) if pa.types.is_string(stored.type) else stored
        return cls(source, name, stored, distinct, codes, rows)

    @cached_property
    def texts(self) -> Any:
        """The distinct cells as Arrow text, which is how codes and names are compared."""
        return as_text(self.stored)

    @property
    def has_text(self) -> bool:
        return bool(pa.types.is_string(self.stored.type))

    def text(self, place: SupportsInt) -> str:
        cell = self.stored[int(place)].as_py()
        return "" if cell is None else str(cell)

    def distinct(self) -> list[str]:
        texts: list[str] = self.texts.to_pylist()
        return texts

    def cells(self) -> list[str]:
        texts = self.distinct()
        return [texts[code] for code in self.codes]

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.stored))

    def matching(self, pattern: str) -> Bools:
        """Which distinct texts match."""
        found: Bools = pc.match_substring_regex(self.texts, pattern).to_numpy(zero_copy_only=False)
        return found

    def take(self, keep: Bools) -> Self:
        return self.at(keep, self.rows[keep])

    def at(self, chosen: Bools | Ints, rows: Ints) -> Self:
        """A column of the `chosen` rows, with `rows` as their spreadsheet row numbers."""
        places, codes = np.unique(self.codes[chosen], return_inverse=True)
        stored, numbers = self.stored.take(places), self.numbers[places]
        return replace(self, stored=stored, numbers=numbers, codes=codes, rows=rows)

    def message(self, places: Iterable[int], problem: str) -> str:
        """An error message that names the first row with one of these cells, and not its value."""
        rows = self.rows[np.isin(self.codes, list(places))]
        more = f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
        return f"{self.source}, row {rows[0]}{more}, column '{self.name}': {problem}"

    def error(self, places: Iterable[int], problem: str) -> CohortError:
        return CohortError(self.message(places, problem))


def _tidy(texts: Any) -> Any:
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array([unicodedata.normalize("NFC", t) for t in texts.to_pylist()], pa.string())
    if pc.any(pc.or_(pc.starts_with(texts, "'"), pc.starts_with(texts, "="))).as_py():
        texts = pc.replace_substring_regex(texts, _GUARDED, r"\1\2")
    return texts


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    columns: tuple[Column, ...]
    rows: Ints
    delimiter: str | None = None
    # Rows of a text file that have every delimiter and nothing between them.
    empty_rows: Sequence[int] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, names: Collection[str]) -> dict[str, Column]:
        """The column for each name that has one.

        If no header matches exactly, letter case and accents are ignored.
        """
        exact: dict[str, list[Column]] = {}
        loose: dict[str, list[Column]] = {}
        claimed = {clean_name(name) for name in names}
        for column in self.columns:
            exact.setdefault(column.name, []).append(column)
            if column.name not in claimed:
                loose.setdefault(name_key(column.name), []).append(column)
        absent = set(map(name_key, names)).difference(map(name_key, exact))
        for key in loose.keys() - set(map(name_key, names)):
            if (meant := known_spelling(key, absent)) != key:
                loose.setdefault(meant, []).extend(loose[key])
        found = {}
        for name in names:
            near = loose.pop(name_key(name), [])
            if len(candidates := exact.get(clean_name(name), near)) > 1:
                raise CohortError(
                    f"{self.source} has {len(candidates)} columns named '{name}'. "
                    "Keep one, or rename the others."
                )
            if candidates:
                found[name] = candidates[0]
        return found

    def column(self, name: str, wanted_by: str) -> Column:
        if (column := self.find([name]).get(name)) is None:
            raise CohortError(
                f"{self.source} has no column '{name}', which {wanted_by} names. "
                f"{self.nearest(name, self.names)}"
            )
        return column

    def nearest(self, name: str, among: Sequence[str]) -> str:
        """A hint for a missing column.

        A header that holds numbers is not quoted, since it may really be a patient's row.
        """
        if any(not re.search(r"[^\W\d]", text) for text in self.names) or len(self.names) < 2:
            return "The table needs a header row, with cells split by commas, semicolons or tabs."
        return suggestion(name, among) if among else "Add it, or correct the name."

    def take(self, keep: Bools) -> Self:
        columns = tuple(column.take(keep) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[keep])
