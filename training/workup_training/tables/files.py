"""Opens a table, whatever its format. The content decides, since extensions are often wrong."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workup.errors import CohortError
from workup_training.tables.headers import find_header, table_under
from workup_training.tables.limits import MAX_BYTES, check_bytes, check_shape
from workup_training.tables.sheets import (
    THREE_DECIMALS,
    Sheet,
    cell_text,
    text_sheets,
    workbook_sheets,
)
from workup_training.tables.table import Column, Table, clean_name

Warn = Callable[[str], None]

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected workbook. Save it as XLSX or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
}


def read_table(
    path: str | os.PathLike[str], expected: Collection[str], warn: Warn, words: Collection[str] = ()
) -> Table:
    """The header is the row with the most `expected` names. `words` may occur in the cells."""
    source, raw = str(path), read_bytes(path)
    if is_parquet(raw):
        table = _parquet_table(source, raw)
    else:
        sheets = sheets_of(source, raw, [*expected, *words], warn)
        table = table_under(source, find_header(source, sheets, expected, warn), warn)
    return with_rows(table)


def with_rows(table: Table) -> Table:
    if not len(table.rows):
        raise CohortError(f"{table.source} has no rows under its header.")
    return table


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        check_bytes(str(path), Path(path).stat().st_size)
        with Path(path).open("rb") as file:
            # A pipe has no size to ask for.
            raw = file.read(2 * MAX_BYTES)
    except OSError as error:
        raise CohortError(f"Cannot read {path}: {error.strerror}.") from error
    check_bytes(str(path), len(raw))
    return raw


def is_parquet(raw: bytes) -> bool:
    # PAR1 is also a gene, which may head the first column of a text file.
    return raw.startswith(b"PAR1") and b"\0" in raw


def sheets_of(source: str, raw: bytes, words: Collection[str], warn: Warn) -> list[Sheet]:
    for signature, problem in _UNREADABLE.items():
        if raw.startswith(signature):
            raise CohortError(f"{source} is {problem}.")
    if raw.startswith(b"PK\x03\x04"):
        return workbook_sheets(source, raw)
    return text_sheets(source, raw, words, warn)


def typed_table(source: str, names: list[str], arrays: list[Any], first_row: int = 1) -> Table:
    """From Arrow arrays of any type."""
    rows = np.arange(len(arrays[0]) if arrays else 0) + first_row
    check_shape(source, len(rows), len(names))
    columns = (
        Column.of(source, clean_name(name), _as_text(array), rows)
        for name, array in zip(names, arrays, strict=True)
    )
    return Table(source, tuple(columns), rows)


def _parquet_table(source: str, raw: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        data = file.read(names, use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise CohortError(f"{source} is a damaged Parquet file. Export it again.") from error
    return typed_table(source, data.column_names, data.columns)


def _as_text(array: Any) -> Any:
    try:
        texts = pc.cast(array, pa.string())
    except pa.ArrowException:
        return pa.array(map(cell_text, array.to_pylist()), pa.string())
    if pa.types.is_floating(array.type) or pa.types.is_decimal(array.type):
        return pc.replace_substring_regex(texts, f"({THREE_DECIMALS})", r"\10")
    return texts
