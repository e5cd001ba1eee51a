"""Finds the header among a sheet's rows, and tells patients from titles, gaps and footers."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest

import numpy as np
import pyarrow as pa

from workup.errors import CohortError
from workup.text import without_accents
from workup_training.tables.limits import check_shape
from workup_training.tables.sheets import Row, Sheet
from workup_training.tables.study_warnings import named_like_identifier
from workup_training.tables.table import PADDING, SUMMARY, Column, Table, Warn, clean_name, name_key

# Both chosen by hand: more title rows than any export has, and a few MB of cells at a time.
_HEADER_WITHIN = 50
_CHUNK_CELLS = 200_000
_NEEDS_QUOTES = " A cell that holds the delimiter needs quotation marks."
_SUMMARY = re.compile(SUMMARY, re.IGNORECASE)
_NOTE = re.compile(r"#.*|\(\d+ rows?.*\)|(\S+\s+){2}.*|[^\W\d]+: .*", re.DOTALL)


@dataclass(frozen=True)
class Header:
    sheet: Sheet
    number: int
    cells: list[str]
    # Compared in order: the number of expected names in the row, whether the next row is as wide,
    # and the number of distinct names.
    score: tuple[int, bool, int]
    has_rows: bool


def find_header(source: str, sheets: list[Sheet], expected: Collection[str], warn: Warn) -> Header:
    keys = set(map(_key, expected))
    headers = [header for sheet in sheets if (header := _best_row(sheet, keys))]
    if not headers:
        raise CohortError(f"{source} is empty.")
    # Prefer the fuller sheet, since a template or a data dictionary has the same column names.
    best = max(
        headers,
        key=lambda h: (h.has_rows and h.score[0] > 0, h.score[0], h.sheet.filled_cells, h.score),
    )
    names = set(map(_key, best.cells)) - {""}
    for other in headers:
        alike = 2 * len(names.intersection(map(_key, other.cells))) > len(names)
        if other.sheet.title != best.sheet.title and other.has_rows and alike:
            warn(
                f"Only the sheet '{best.sheet.title}' of {source} was read, though "
                f"'{other.sheet.title}' has such columns too. --sheet names another."
            )
            break
    return best


def _best_row(sheet: Sheet, keys: set[str]) -> Header | None:
    rows: list[Row] = []
    try:
        rows.extend(islice((row for row in sheet.rows() if not _blank(row[1])), _HEADER_WITHIN))
    except CohortError:
        # The wrong delimiter can unbalance quotes. A real error recurs with the right delimiter.
        if sheet.delimiter is None:
            raise
    headers = []
    for at, (number, cells) in enumerate(rows):
        below = rows[min(at + 1, len(rows) - 1)][1]
        if at and _continues(rows[at - 1][1], cells, keys):
            cells = [low or up for up, low in zip_longest(rows[at - 1][1], cells, fillvalue="")]
        names = [_key(cell) for cell in cells if cell.strip()]
        regular = len(names) > 1 and (sheet.delimiter is None or len(below) - len(cells) in (0, 1))
        # If the cells contain semicolons or tabs, the comma is the wrong delimiter.
        regular &= sheet.delimiter != "," or not re.search("[;\t]", "".join(cells))
        score = (len(keys.intersection(names)), regular, len(set(names)))
        headers.append(Header(sheet, number, cells, score, at + 1 < len(rows)))
    return max(headers, key=lambda header: header.score, default=None)


def _key(name: str) -> str:
    return without_accents(name_key(name))


def _continues(upper: list[str], lower: list[str], keys: set[str]) -> bool:
    """Whether these are one header of two rows: groups above, and their columns' names below."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    return (
        any(not low and _key(up) in keys for up, low in pairs)
        and any(low and not up for up, low in pairs[1:])
        and all(re.match(r"$|\W*[^\W\d]", low) for low in lower)
    )


def table_under(source: str, header: Header, warn: Warn) -> Table:
    empty: list[int] = []
    body = _body(source, header, empty, warn)
    first = list(islice(body, _HEADER_WITHIN))
    body = chain(first, body)
    if _has_row_names(source, header, [cells for _, cells in first], warn):
        warn(f"The header of {source} is one cell short, so R's row names were skipped.")
        body = ((number, cells[1:]) for number, cells in body)
    if merged := [cells for cells in header.sheet.merged if first and first[0][0] <= cells.min_row]:
        warn(
            f"{source} has merged cells under its header, such as {merged[0].coord}. The value "
            "counts for each of their rows, and only in the first of their columns."
        )
    names = [clean_name(cell) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    check_shape(source, 0, len(names))
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in names]
    values: list[list[float]] = [[] for _ in names]
    body = _fitted(source, header, len(names), body)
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


def _has_row_names(source: str, header: Header, rows: list[list[str]], warn: Warn) -> bool:
    """Whether the rows begin with R's row names.

    R's write.table puts a name or number before each row, and nothing for it in the header.
    """
    if not header.sheet.delimiter or {len(cells) for cells in rows} != {len(header.cells) + 1}:
        return False
    numbers = [int(cells[0]) if cells[0].isdecimal() else 0 for cells in rows]
    rising = all(a < b for a, b in pairwise([0, *numbers])) and (numbers[0] == 1 or len(rows) > 9)
    # If the first header names an identifier, these numbers may be its values and not row names.
    second_could_be = len({cells[1] for cells in rows if "." not in cells[1]}) == len(rows) > 1
    if named_like_identifier(header.cells[0]) and not second_could_be:
        return False
    if _blank([cells[-1] for cells in rows]):
        doubt = (
            f"The header of {source} is one cell short. Either each row starts with R's row names, "
            "or it ends in a spare delimiter. Add a delimiter at that end of the header."
        )
        if rising:
            raise CohortError(doubt)
        if len({cells[0] for cells in rows if "." not in cells[0]}) == len(rows) > 9:
            warn(f"{doubt} The second was assumed. If that is wrong, every column is shifted.")
    return rising


def _body(source: str, header: Header, empty: list[int], warn: Warn) -> Iterator[Row]:
    """The rows that hold patients. A footer-like row is dropped only if no patient follows it."""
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
    """Cut or pad rows to the header's width.

    In a text file, a row of another width is refused, since its cells have shifted.
    """
    usual = None
    for number, cells in rows:
        usual = usual or max(len(cells), width)
        ragged = header.sheet.delimiter and len(cells) not in (usual, len(header.cells))
        if ragged or (len(cells) > width and not _blank(cells[width:])):
            raise CohortError(
                f"{source}, row {number}: the header in row {header.number} names {width} columns, "
                f"and this row has {len(cells)}. Give each column a name, row names too, and one "
                "cell in every row." + (_NEEDS_QUOTES if header.sheet.delimiter else "")
            )
        yield number, cells if len(cells) == width else (cells + [""] * width)[:width]


def _blank(cells: list[str]) -> bool:
    return not any(cell.strip(PADDING) for cell in cells)


def _like_footer(cells: list[str]) -> bool:
    first = cells[0].strip()
    return bool(_SUMMARY.fullmatch(first) or (_NOTE.fullmatch(first) and _blank(cells[1:])))
