"""The rows of a text file or a workbook, before it is known which of them is the header."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from workup.errors import CohortError
from workup.text import decode_text
from workup_training.tables.limits import check_bytes
from workup_training.tables.table import Warn

# A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]

UNCALCULATED = "#UNCALCULATED!"

_OTHER_LETTER = re.compile(r"[^\W\0-\xffŒœŠšŽžŸμ]")  # one that Western European text lacks
_DELIMITERS = ",;\t|"
# openpyxl has no error class of its own for a damaged file.
_DAMAGE = (
    *(ValueError, KeyError, TypeError, IndexError, AttributeError, SyntaxError),
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as rows: a worksheet, or text split at one delimiter."""

    rows: Callable[[], Iterator[Row]]
    title: str | None = None
    delimiter: str | None = None


class NumberCell(str):
    """A workbook's number: the text that names it, with the value that the file stores."""

    number: float


def text_sheets(
    source: str, raw: bytes, declared: str | None, words: str, warn: Warn
) -> list[Sheet]:
    """`words` are the catalogue's, whose alphabet the file should share."""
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
    if guessed:
        warn(f"{source} is not UTF-8, and was read as {encoding}. If it is not, give --encoding.")
    return [
        Sheet(partial(_text_rows, source, raw, encoding, delimiter), delimiter=delimiter)
        for delimiter in _DELIMITERS
    ]


def workbook_sheets(source: str, raw: bytes) -> list[Sheet]:
    with _workbook_errors(source):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            check_bytes(f"{source}, unpacked,", sum(part.file_size for part in archive.infolist()))
        sheets = _open_workbook(raw, results=False).worksheets
    return [
        Sheet(partial(_worksheet_rows, source, raw, sheet), title=sheet.title)
        for sheet in sheets
        if sheet.sheet_state == "visible"
    ]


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
        # It warns of styles and extensions that it would lose on saving.
        warnings.simplefilter("ignore")
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=results)
    for sheet in book.worksheets:
        # Some programs state a sheet's size wrongly, which would cut it short.
        sheet.reset_dimensions()
    return book


def _worksheet_rows(source: str, raw: bytes, sheet: Any) -> Iterator[Row]:
    """Formulas are read first, because one with no saved result looks like an empty cell."""
    results = None
    with _workbook_errors(source):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if results is None and any(cell.data_type == "f" for cell in cells):
                saved = _open_workbook(raw, results=True)[sheet.title]
                results = islice(saved.iter_rows(), number - 1, None)
            shown = cells if results is None else next(results)
            yield number, list(map(_shown_text, cells, shown))


def _shown_text(cell: Any, result: Any) -> str:
    if cell.data_type == "f" and result.value is None and result.data_type == "n":
        return UNCALCULATED
    if type(value := result.value) not in (int, float):
        return "" if value is None else str(value)
    # Such a cell holds 0.45 and shows 45%, which is also what a CSV of this sheet would say.
    percent = result.has_style and _is_percent(result)
    value = round(value * 100, 10) if percent else value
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
