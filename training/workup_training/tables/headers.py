"""Finds the header among a sheet's rows, and tells patients from titles, gaps and footers."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from workup.errors import CohortError
from workup.text import without_accents
from workup_training.tables.limits import check_shape
from workup_training.tables.sheets import Row, Sheet
from workup_training.tables.table import PADDING, Column, Table, Warn, clean_name, name_key

# Both chosen by hand: more title rows than any export has, and a few MB of cells at a time.
_HEADER_WITHIN = 50
_CHUNK_CELLS = 200_000
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_NOTE = re.compile(r"#.*|\(\d+ rows?.*\)|(\S+\s+){2}.*|[^\W\d]+: .*", re.DOTALL)


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    number: int
    cells: list[str]
    # Compared in order: expected names that it holds, whether the next row is as wide, all names.
    score: tuple[int, bool, int]


def find_header(source: str, sheets: list[Sheet], expected: Collection[str], warn: Warn) -> Header:
    keys = {without_accents(name_key(name)) for name in expected}
    headers = [header for sheet in sheets if (header := _best_row(sheet, keys))]
    if not headers:
        raise CohortError(f"{source} is empty.")
    best = max(headers, key=lambda header: header.score)
    rivals = [h.sheet.title for h in headers if h is not best and h.score[0] == best.score[0] > 0]
    if best.sheet.title is not None and rivals:
        warn(
            f"Only the sheet '{best.sheet.title}' of {source} was read, though '{rivals[0]}' has "
            "such columns too. Put every row that is wanted on one sheet."
        )
    return best


def _best_row(sheet: Sheet, keys: set[str]) -> Header | None:
    rows: list[Row] = []
    try:
        rows.extend(islice((row for row in sheet.rows() if not _blank(row[1])), _HEADER_WITHIN))
    except CohortError:
        # The wrong delimiter can unbalance quotes. With the right one, the error comes again.
        if sheet.delimiter is None:
            raise
    headers = []
    for (number, cells), (_, below) in zip(rows, [*rows[1:], *rows[-1:]], strict=True):
        names = [without_accents(name_key(cell)) for cell in cells if cell.strip()]
        regular = len(names) > 1 and (sheet.delimiter is None or len(cells) == len(below))
        score = (len(keys.intersection(names)), regular, len(names))
        headers.append(Header(sheet, number, cells, score))
    return max(headers, key=lambda header: header.score, default=None)


def table_under(source: str, header: Header, warn: Warn) -> Table:
    names = [clean_name(cell) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    check_shape(source, 0, len(names))
    numbers: list[int] = []
    empty: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in names]
    values: list[list[float]] = [[] for _ in names]
    body = _fitted(source, header, len(names), _body(source, header, empty, warn))
    while batch := list(islice(body, _CHUNK_CELLS // max(len(names), 1))):
        numbers += [number for number, _ in batch]
        check_shape(source, len(numbers), len(names))
        for place, cells in enumerate(zip(*(cells for _, cells in batch), strict=True)):
            chunks[place].append(pa.array(cells, pa.string()))
            if header.sheet.delimiter is None:
                values[place] += (getattr(cell, "number", np.nan) for cell in cells)
    rows = np.array(numbers, int)
    columns = []
    for place, name in enumerate(names):
        texts = pa.chunked_array(chunks[place], pa.string())
        column = Column.of(source, name, texts, rows, values[place] or np.nan)
        chunks[place] = []
        if name:
            columns.append(column)
        elif column.matching(".").any():
            warn(f"Column {place + 1} of {source} has no name, and was skipped.")
    return Table(source, tuple(columns), rows, header.sheet.delimiter, empty)


def _body(source: str, header: Header, empty: list[int], warn: Warn) -> Iterator[Row]:
    """The rows that hold patients. What looks like a footer is one only if no patient follows."""
    waiting: list[Row] = []
    ordinary: set[str] = set()
    for number, cells in header.sheet.rows():
        if number <= header.number or cells == header.cells:
            continue
        if _blank(cells):
            if header.sheet.delimiter is not None and len(cells) == len(header.cells):
                empty.append(number)
        elif len(header.cells) > 1 and _like_footer(cells) and cells[0] not in ordinary:
            waiting.append((number, cells))
        else:
            yield from waiting
            ordinary.update(earlier[0] for _, earlier in waiting)
            waiting.clear()
            yield number, cells
    if waiting:
        warn(f"{source} ends with a note or a total, from row {waiting[0][0]}, which was skipped.")


def _fitted(source: str, header: Header, width: int, rows: Iterator[Row]) -> Iterator[Row]:
    """Rows cut or padded to the header. In text, one of another length is refused: cells moved."""
    usual = None
    for number, cells in rows:
        usual = usual or max(len(cells), width)
        ragged = header.sheet.delimiter and len(cells) not in (usual, len(header.cells))
        if ragged or (len(cells) > width and not _blank(cells[width:])):
            raise CohortError(
                f"{source}, row {number}: the header in row {header.number} names {width} columns, "
                f"and this row has {len(cells)}. Give each column a name and one cell in "
                "every row; a cell that holds the delimiter needs quotation marks."
            )
        yield number, cells if len(cells) == width else (cells + [""] * width)[:width]


def _blank(cells: list[str]) -> bool:
    return not any(cell.strip(PADDING) for cell in cells)


def _like_footer(cells: list[str]) -> bool:
    first = cells[0].strip()
    return bool(_SUMMARY.fullmatch(first) or (_NOTE.fullmatch(first) and _blank(cells[1:])))
