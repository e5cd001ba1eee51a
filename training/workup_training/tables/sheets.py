"""The rows of a text file or a workbook, before it is known which of them is the header."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from workup.errors import CohortError, suggestion
from workup.text import decode_text
from workup_training.tables.limits import check_bytes, check_shape
from workup_training.tables.table import Warn, name_key

# A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]

UNCALCULATED = "#UNCALCULATED!"

_OTHER_LETTER = re.compile(r"[^\W\0-\xffŒœŠšŽžŸμ]")  # a letter that is not Western European
_ABSURD_WIDTH = 50_000  # three times the columns that a spreadsheet can hold
_LAST_ROW = 1_048_576  # of an XLSX sheet
_DELIMITERS = ",;\t|"
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# A function of a stretch of one column, such as =AVERAGE(B2:B99).
_OVER_A_COLUMN = re.compile(r"=[A-Z.(]+\((?:\d+,)?\$?([A-Z]+)\$?\d+:\$?\1\$?\d+")
# A number format that begins with a comparator, such as "<"0.0, shows 5 as <5.0.
_SHOWN_AS_BOUND = re.compile(r'["\\]?([<>≤≥])["\\]{0,2}(=?)')
# openpyxl has no error class of its own for a damaged file.
_DAMAGE = (
    *(ValueError, KeyError, TypeError, IndexError, AttributeError, SyntaxError),
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class Sheet:
    """One way to read a file as rows: a worksheet, or text split at one delimiter."""

    rows: Callable[[], Iterator[Row]]
    title: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    filled_cells: int = 0
    # Each range of merged cells, as openpyxl's CellRange.
    merged: Sequence[Any] = ()


class NumberCell(str):
    """A workbook's number: its text, together with the value that the file stores."""

    number: float


def text_sheets(
    source: str, raw: bytes, declared: str | None, words: str, warn: Warn
) -> list[Sheet]:
    """The ways to split a text file. `words`, from the catalogue, help to check its encoding."""
    try:
        text, encoding, guessed = decode_text(
            raw, declared, western=not _OTHER_LETTER.search(words)
        )
    except LookupError:
        raise CohortError(f"--encoding '{declared}' is unknown. One example is cp1250.") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise CohortError(
            f"{source} is not a table, or is in another encoding. Save it as CSV, TSV, XLSX or "
            "Parquet, or name its encoding with --encoding."
        )
    header = re.match(r"\s*(?:[^\r\n]*[\r\n]+){0,9}[^\r\n]*", text)
    for line in header[0].splitlines() if header else ():
        # Counted before parsing, which takes long. Quoted commas and empty columns count too.
        if (widest := max(map(line.count, _DELIMITERS))) > _ABSURD_WIDTH:
            check_shape(source, 0, widest)
    if guessed:
        warn(f"{source} is not UTF-8, and was read as {encoding}. If it is not, give --encoding.")
    return [
        Sheet(
            partial(_text_rows, source, raw, encoding, delimiter),
            delimiter=delimiter,
            encoding=encoding,
        )
        for delimiter in _DELIMITERS
    ]


def workbook_sheets(source: str, raw: bytes, title: str | None) -> list[Sheet]:
    """The sheet of that title, or else every visible one."""
    with _workbook_errors(source):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            check_bytes(f"{source}, unpacked,", sum(part.file_size for part in archive.infolist()))
        sheets = _open_workbook(raw, results=False).worksheets
    if title is None:
        return [_worksheet(source, raw, each) for each in sheets if each.sheet_state == "visible"]
    for sheet in sheets:
        if name_key(sheet.title) == name_key(title):
            return [_worksheet(source, raw, sheet)]
    hint = suggestion(title, [sheet.title for sheet in sheets])
    raise CohortError(f"{source} has no sheet '{title}', which --sheet names. {hint}")


def _worksheet(source: str, raw: bytes, sheet: Any) -> Sheet:
    from openpyxl.worksheet.cell_range import CellRange

    # openpyxl tells of merged cells only if it loads the whole sheet, at 50 times the file's size.
    with _workbook_errors(source), sheet._get_source() as part:
        xml = part.read()
        merged = [CellRange(cells.decode()) for cells in _MERGED.findall(xml)]
    rows = partial(_worksheet_rows, source, raw, sheet, merged)
    return Sheet(
        rows, sheet.title, filled_cells=xml.count(b"v>") + xml.count(b"is>"), merged=merged
    )


def _text_rows(source: str, raw: bytes, encoding: str, delimiter: str) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(raw), encoding, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = line = width = 0
    try:
        for number, cells in enumerate(reader, 1):
            if reader.line_num > line + 1 and _swallows_rows(cells, delimiter, width):
                raise _open_quote(source, number)
            line, width = reader.line_num, max(width, len(cells))
            yield number, cells
    except csv.Error:
        raise _open_quote(source, number + 1) from None


def _swallows_rows(cells: list[str], delimiter: str, width: int) -> bool:
    """Whether a cell of several lines holds what looks like a whole row."""
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return width > 2 and any(line.count(delimiter) >= width - 1 for line in later_lines)


def _open_quote(source: str, number: int) -> CohortError:
    return CohortError(
        f"{source}, row {number}: a quotation mark opens a cell that runs on over the next rows. "
        "Close it or remove it."
    )


def _open_workbook(raw: bytes, *, results: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose on saving, which is irrelevant
        # here.
        warnings.simplefilter("ignore")
        return openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=results)


def _worksheet_rows(source: str, raw: bytes, sheet: Any, merged: list[Any]) -> Iterator[Row]:
    """A worksheet's rows.

    Formulas are read first, because one with no saved result looks like an empty cell.
    """
    results = None
    waiting = sorted(
        (each for each in merged if each.max_row > each.min_row), key=lambda each: -each.min_row
    )
    # For a column: the last row of the merged cell that it is in, and that cell's text.
    carried: dict[int, tuple[int, str]] = {}
    with _workbook_errors(source):
        for place, (number, cells) in enumerate(_stored_rows(sheet)):
            if results is None and any(cell.data_type == "f" for cell in cells):
                saved = _open_workbook(raw, results=True)[sheet.title]
                results = islice(_stored_rows(saved), place, None)
            shown = cells if results is None else next(results)[1]
            texts = {
                cell.column: _shown_text(cell, result)
                for cell, result in zip(cells, shown, strict=True)
            }
            while waiting and waiting[-1].min_row <= number:
                merge = waiting.pop()
                top = texts.get(merge.min_col, "") if merge.min_row == number else ""
                carried[merge.min_col] = merge.max_row, top
            texts |= {column: text for column, (last, text) in carried.items() if number <= last}
            filled = {column: text for column, text in texts.items() if text.strip()}
            if results is not None and any(map(_sums_up_its_column, cells)):
                filled = dict.fromkeys(filled, "Total")
            row = [""] * max(filled, default=0)
            for column, text in filled.items():
                row[column - 1] = text
            yield number, row


def _stored_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Yield only the cells that the file stores.

    `iter_rows` would generate every empty cell up to a stray distant one.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    with sheet._get_source() as xml:
        parser = WorkSheetParser(
            xml,
            sheet._shared_strings,
            data_only=book.data_only,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in parser.parse():
            if number > _LAST_ROW:
                raise ValueError("No spreadsheet has such a row.")
            yield number, [ReadOnlyCell(sheet, **cell) for cell in cells]


def _sums_up_its_column(cell: Any) -> bool:
    found = cell.data_type == "f" and _OVER_A_COLUMN.match(str(cell.value))
    return bool(found and found[1] == cell.column_letter)


def _shown_text(cell: Any, result: Any) -> str:
    if cell.data_type == "f" and result.value is None and result.data_type == "n":
        return UNCALCULATED
    if type(value := result.value) not in (int, float):
        return "" if value is None else str(value)
    # Such a cell holds 0.45 and shows 45%, which is also what a CSV of this sheet would say.
    percent = result.has_style and _is_percent(result)
    value = round(value * 100, 10) if percent else value
    if result.has_style and (bound := _SHOWN_AS_BOUND.match(result.number_format or "")):
        return f"{bound[1]}{bound[2]}{value}{'%' if percent else ''}"
    shown = NumberCell(f"{value}%" if percent else value)
    shown.number = value
    return shown


def _is_percent(cell: Any) -> bool:
    """Whether its format scales by 100. A quoted or escaped % does not."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")


@contextmanager
def _workbook_errors(source: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise CohortError(
            f"{source} is damaged, or is not an XLSX workbook. Save it again as XLSX or CSV."
        ) from error
