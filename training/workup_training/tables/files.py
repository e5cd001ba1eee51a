"""Opens a table, whatever its format. The content decides, since extensions are often wrong."""

import io
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workup.arrays import Ints
from workup.errors import CohortError
from workup_training.tables.headers import Header, find_header, table_under
from workup_training.tables.limits import check_bytes, check_shape
from workup_training.tables.patient_rows import patients_only
from workup_training.tables.sheets import text_sheets, workbook_sheets
from workup_training.tables.statistics_files import statistics_columns, statistics_reader
from workup_training.tables.table import Column, Table, Warn, clean_name

FilePath = str | os.PathLike[str]

_CHUNK_BYTES = 1_000_000
_ZIP = b"PK\x03\x04"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook. Save it as XLSX or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
}


def read_table(
    path: FilePath,
    expected: Collection[str],
    warn: Warn,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    words: Iterable[str] = (),
    read_rows: Callable[[str, Header, Warn], Table] | None = None,
) -> Table:
    """The header is the row with the most `expected` names. `words` may occur in the cells.

    `read_rows` reads what is under the header, if the rows are not patients.
    """
    source, raw = str(path), _read_bytes(path)
    for signature, problem in _UNREADABLE.items():
        if raw.startswith(signature):
            raise CohortError(f"{source} is {problem}.")
    is_workbook = raw.startswith(_ZIP)
    if sheet is not None and not is_workbook:
        raise CohortError(f"--sheet is for workbooks, and {source} is not one.")
    if is_parquet(raw):
        table = _parquet_table(source, raw)
    elif reader := statistics_reader(raw):
        columns = statistics_columns(source, raw, reader, encoding)
        table = typed_table(source, list(columns), list(columns.values()))
    else:
        if is_workbook:
            sheets = workbook_sheets(source, raw, sheet)
        else:
            sheets = text_sheets(source, raw, encoding, "".join((*expected, *words)), warn)
        table = (read_rows or _patient_rows)(
            source, find_header(source, sheets, expected, warn), warn
        )
    if not len(table.rows):
        raise CohortError(f"{source} has no rows under its header.")
    return table


def is_parquet(raw: bytes) -> bool:
    # PAR1 is also a gene, which may head the first column of a text file.
    return raw.startswith(b"PAR1") and b"\0" in raw


def _patient_rows(source: str, header: Header, warn: Warn) -> Table:
    return patients_only(table_under(source, header, warn), warn)


def typed_table(source: str, names: list[str], arrays: list[Any], first_row: int = 1) -> Table:
    """Build a table from Arrow arrays of any type, or from lists that mix numbers with text."""
    rows = np.arange(len(arrays[0]) if arrays else 0) + first_row
    check_shape(source, len(rows), len(names))
    columns = (
        typed_column(source, clean_name(name), array, rows)
        for name, array in zip(names, arrays, strict=True)
    )
    return Table(source, tuple(columns), rows)


def _read_bytes(path: FilePath) -> bytes:
    try:
        check_bytes(str(path), Path(path).stat().st_size)
        raw = io.BytesIO()
        with Path(path).open("rb") as file:
            # A pipe has no size to ask for, so its bytes are counted as they come.
            while raw.write(file.read(_CHUNK_BYTES)):
                check_bytes(str(path), raw.tell())
    except OSError as error:
        raise CohortError(f"Cannot read {path}: {error.strerror}.") from error
    return raw.getvalue()


def _parquet_table(source: str, raw: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        data = file.read(names, use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CohortError(f"{source} is a damaged Parquet file. Export it again.") from error
    return typed_table(source, data.column_names, data.columns)


def typed_column(source: str, name: str, cells: Any, rows: Ints) -> Column:
    if not isinstance(cells, list):
        return Column.of(source, name, _numbers_or_text(cells), rows)
    numbers = [cell if isinstance(cell, float) or type(cell) is int else np.nan for cell in cells]
    return Column.of(source, name, pa.array(map(str, cells), pa.string()), rows, numbers)


def _numbers_or_text(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        array = pc.cast(array, array.type.value_type)
    if pa.types.is_integer(array.type) or pa.types.is_float64(array.type):
        return array
    try:
        texts = pc.cast(array, pa.string())
    except pa.ArrowException:
        return pa.array([None if c is None else str(c) for c in array.to_pylist()], pa.string())
    if pa.types.is_floating(array.type) or (pa.types.is_decimal(array.type) and array.type.scale):
        # Widened directly, a float32 of 6.1 would be 6.0999999, and fall below a cut-off of 6.1.
        return pc.cast(texts, pa.float64())
    return texts
