"""A table as named columns of text. Each distinct text is held, and later read, once."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup.arrays import Bools, Ints
from workup.errors import CohortError, suggestion

# Exports write '=x or ="x" so that a spreadsheet shows the text and runs no formula.
_GUARDED = r"""^'([=+\-@].*)$|^="(.*)"$"""
PADDING = " \t\r\n\xa0\u2007\u2009\u202f\u3000\ufeff\u200b\u200e\u200f\x1a"


def clean_name(text: str) -> str:
    text = re.sub(_GUARDED, r"\1\2", text.strip(PADDING))
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(text: str) -> str:
    """What two spellings of one header share."""
    return " ".join(clean_name(text).casefold().replace("_", " ").split())


@dataclass(frozen=True, eq=False)
class Column:
    source: str
    name: str
    texts: Any  # an Arrow array of the distinct cells, without padding
    codes: Ints  # (n,): each row's place in `texts`
    rows: Ints  # (n,): each row's number, as a spreadsheet shows it

    @classmethod
    def of(cls, source: str, name: str, cells: Any, rows: Ints) -> Self:
        """From an Arrow array of strings."""
        cells = pc.utf8_trim(pc.fill_null(cells, ""), PADDING)
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        encoded = cells.dictionary_encode()
        texts = encoded.dictionary
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            composed = [unicodedata.normalize("NFC", text) for text in texts.to_pylist()]
            texts = pa.array(composed, pa.string())
        if pc.any(pc.or_(pc.starts_with(texts, "'"), pc.starts_with(texts, "="))).as_py():
            texts = pc.replace_substring_regex(texts, _GUARDED, r"\1\2")
        return cls(source, name, texts, encoded.indices.to_numpy(), rows)

    def distinct(self) -> list[str]:
        texts: list[str] = self.texts.to_pylist()
        return texts

    def cells(self) -> list[str]:
        texts = self.distinct()
        return [texts[code] for code in self.codes]

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.texts))

    def matching(self, pattern: str) -> Bools:
        """Which distinct texts match."""
        found: Bools = pc.match_substring_regex(self.texts, pattern).to_numpy(zero_copy_only=False)
        return found

    def take(self, keep: Bools) -> Self:
        return self.of(self.source, self.name, self.texts.take(self.codes[keep]), self.rows[keep])

    def error(self, places: Iterable[int], problem: str) -> CohortError:
        """Names the first row that holds one of these texts. The patient's value stays out."""
        rows = self.rows[np.isin(self.codes, list(places))]
        more = f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
        return CohortError(f"{self.source}, row {rows[0]}{more}, column '{self.name}': {problem}")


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
        """The column for each name that has one: spelt alike or, failing that, nearly so."""
        exact: dict[str, list[Column]] = {}
        loose: dict[str, list[Column]] = {}
        claimed = {clean_name(name) for name in names}
        for column in self.columns:
            exact.setdefault(column.name, []).append(column)
            if column.name not in claimed:
                loose.setdefault(name_key(column.name), []).append(column)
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
        """A hint that never quotes a first row of patient data, taken for a header."""
        if any(not re.search(r"[^\W\d]", text) for text in self.names) or len(self.names) < 2:
            return "The table needs a header row, with cells split by commas, semicolons or tabs."
        return suggestion(name, among) if among else "Add it, or correct the name."

    def take(self, keep: Bools) -> Self:
        columns = tuple(column.take(keep) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[keep])
