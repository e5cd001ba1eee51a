"""The rows of a text file or a workbook, before it is known which of them is the header."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from workup.errors import CohortError
from workup_training.tables.limits import check_bytes

# A row's number as a spreadsheet shows it, and its cells.
Row = tuple[int, list[str]]

UNCALCULATED = "#UNCALCULATED!"
THREE_DECIMALS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"

_DELIMITERS = ",;\t|"
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1257", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "cp950", "cp850", "mac_roman"),
)
_SNIFFED_BYTES = 1_000_000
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


def cell_text(value: object) -> str:
    """A typed cell as text that can be read in only one way."""
    if value is None:
        return ""
    text = str(value)
    # A fourth decimal keeps the number 1.234 from being taken for a thousand and more.
    return f"{text}0" if isinstance(value, float) and re.match(THREE_DECIMALS, text) else text


def text_sheets(
    source: str, raw: bytes, words: Collection[str], warn: Callable[[str], None]
) -> list[Sheet]:
    """`words` are expected in the file, and tell one Windows code page from another."""
    encoding: str = json.detect_encoding(raw)
    if not _decodes(raw, encoding):
        encoding = _code_page(raw, words)
        warn(f"{source} is not UTF-8, and was read as {encoding}. Check its accented letters.")
    if "\0" in raw[:_SNIFFED_BYTES].decode(encoding, "ignore"):
        raise CohortError(f"{source} is not a table. Save it as CSV, TSV, XLSX or Parquet.")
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


def _decodes(raw: bytes, encoding: str) -> bool:
    try:
        raw.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _code_page(raw: bytes, words: Collection[str]) -> str:
    telling = [word.casefold() for word in words if not word.isascii()]

    def found(encoding: str) -> int:
        text = raw[:_SNIFFED_BYTES].decode(encoding, "replace").casefold()
        return sum(word in text for word in telling)

    # cp850 gives every byte a letter, so one of these always decodes.
    ranked = sorted(_CODE_PAGES, key=found, reverse=True)
    return next(encoding for encoding in ranked if _decodes(raw, encoding))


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
    if type(result.value) in (int, float) and result.has_style and _is_percent(result):
        # The cell holds 0.45 and shows 45%, which is also what a CSV of this sheet would say.
        return f"{cell_text(round(result.value * 100, 10))}%"
    return cell_text(result.value)


def _is_percent(cell: Any) -> bool:
    """A quoted or escaped sign is only text after the number."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")


@contextmanager
def _workbook_errors(source: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise CohortError(
            f"{source} is damaged, or is not an XLSX workbook. Save it again as XLSX or CSV."
        ) from error
