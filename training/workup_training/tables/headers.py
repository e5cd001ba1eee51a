"""Finds the header among a sheet's rows, and tells patients from titles, gaps and footers."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from workup.errors import CohortError
from workup_training.tables.limits import check_shape
from workup_training.tables.sheets import Row, Sheet
from workup_training.tables.table import PADDING, Column, Table, clean_name, name_key

_HEADER_WITHIN = 50
_CHUNK_CELLS = 200_000
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_NOTE = re.compile(r"#.*|\(\d+ rows?.*\)|(\S+\s+){2}.*|[^\W\d]+: .*", re.DOTALL)


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    number: int
    cells: list[str]
    # Expected names that it holds, then whether the next row is as wide, then its names.
    score: tuple[int, bool, int]


def find_header(
    source: str, sheets: list[Sheet], expected: Collection[str], warn: Callable[[str], None]
) -> Header:
    keys = {name_key(name) for name in expected}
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
        names = [name_key(cell) for cell in cells if cell.strip()]
        regular = len(names) > 1 and (sheet.delimiter is None or len(cells) == len(below))
        score = (len(keys.intersection(names)), regular, len(names))
        headers.append(Header(sheet, number, cells, score))
    return max(headers, key=lambda header: header.score, default=None)


def table_under(source: str, header: Header, warn: Callable[[str], None]) -> Table:
    names = [clean_name(cell) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    check_shape(source, 0, len(names))
    numbers: list[int] = []
    empty: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in names]
    body = _fitted(source, header, len(names), _body(source, header, empty, warn))
    while batch := list(islice(body, _CHUNK_CELLS // max(len(names), 1))):
        numbers += [number for number, _ in batch]
        check_shape(source, len(numbers), len(names))
        for parts, cells in zip(chunks, zip(*(c for _, c in batch), strict=True), strict=False):
            parts.append(pa.array(cells, pa.string()))
    rows = np.array(numbers, int)
    columns = []
    for place, name in enumerate(names):
        column = Column.of(source, name, pa.chunked_array(chunks[place], pa.string()), rows)
        chunks[place] = []
        if name:
            columns.append(column)
        elif column.matching(".").any():
            warn(f"Column {place + 1} of {source} has no name, and was skipped.")
    return Table(source, tuple(columns), rows, header.sheet.delimiter, empty)


def _body(
    source: str, header: Header, empty: list[int], warn: Callable[[str], None]
) -> Iterator[Row]:
    """The rows that hold patients. One that may be a footer waits to see what follows it."""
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
    """Rows cut or padded to the header. In text, one of another length may have slipped."""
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
