"""Reads some columns of a table that may be too large for memory, a batch of rows at a time."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from workup.errors import CohortError
from workup_training.tables.files import FilePath, is_parquet, read_table, typed_column
from workup_training.tables.headers import find_header, table_under
from workup_training.tables.sheets import text_sheets
from workup_training.tables.statistics_files import statistics_reader
from workup_training.tables.table import Column, Table, Warn, clean_name

# Chosen by hand. A file up to this size is read whole, by the slower reader that forgives more.
_SMALL_BYTES = 1_000_000
_BATCH_BYTES, _BATCH_ROWS = 8_000_000, 200_000


def open_unpacked(path: FilePath) -> Any:
    """The file's bytes as a stream, unpacked if it is gzipped."""
    try:
        with Path(path).open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        return pa.input_stream(str(path), compression="gzip" if packed else None)
    except OSError as error:
        raise CohortError(f"Cannot read {path}: {error.strerror}.") from error


def first_bytes(path: FilePath, count: int) -> bytes:
    with open_unpacked(path) as file:
        try:
            return bytes(file.read(count))
        except OSError as error:
            raise CohortError(f"{path} is damaged. Pack or export it again.") from error


class TableStream:
    """A table read in batches. `first_rows` holds a small file whole, or a large one's start."""

    def __init__(
        self, path: FilePath, expected: Collection[str], warn: Warn, encoding: str | None
    ) -> None:
        self._source, self._warn = str(path), warn
        start = first_bytes(path, _SMALL_BYTES)
        plain_and_small = len(start) == Path(path).stat().st_size < _SMALL_BYTES
        self._text = self._parquet = None
        if is_parquet(start):
            self._parquet = self._guarded(pq.ParquetFile, path)
            names = self._parquet.schema_arrow.names
        elif plain_and_small or start.startswith(b"PK\x03\x04") or statistics_reader(start):
            self.first_rows = read_table(
                path, expected, warn, encoding=encoding, read_rows=table_under
            )
            return
        else:
            # Cut at the end of a line, so that no character is split. In UTF-16 that is two bytes.
            end = start.rfind(b"\n") + 1 or len(start)
            start = (
                start[: end + start[end : end + 1].count(0)]
                if len(start) == _SMALL_BYTES
                else start
            )
            sheets = text_sheets(self._source, start, encoding, "", warn)
            self._text = find_header(self._source, sheets, expected, warn)
            names = self._text.cells
        self._names = list(map(clean_name, names))
        if (columns := next(self._read(list(range(len(names)))), None)) is None:
            raise CohortError(f"{path} has no rows under its header.")
        delimiter = self._text.sheet.delimiter if self._text else None
        self.first_rows = Table(self._source, tuple(columns.values()), columns[0].rows, delimiter)

    def batches(self, columns: Collection[Column]) -> Iterator[dict[Column, Column]]:
        """For each batch of rows, its part of each of these columns of `first_rows`."""
        if self._parquet is None and self._text is None:
            yield {each: each for each in columns}
            return
        places = {each: self.first_rows.columns.index(each) for each in columns}
        for batch in self._read(sorted(set(places.values()))):
            yield {each: batch[place] for each, place in places.items()}

    def _read(self, places: list[int]) -> Iterator[dict[int, Column]]:
        first = 1 if self._text is None else self._text.number + 1
        batches = self._arrow_batches(places)
        while (batch := self._guarded(next, batches, None)) is not None:
            rows = np.arange(first, first := first + len(batch))
            if len(rows):
                yield {
                    place: typed_column(self._source, self._names[place], batch[str(place)], rows)
                    for place in places
                }

    def _arrow_batches(self, places: list[int]) -> Iterator[Any]:
        wanted = list(map(str, places))
        if self._parquet is not None:
            names = [self._parquet.schema_arrow.names[place] for place in places]
            for batch in self._parquet.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                yield batch.select(names).rename_columns(wanted)
        elif self._text is not None:
            sheet, ragged = self._text.sheet, []

            def note(row: Any) -> str:
                ragged.append((row.number, row.actual_columns))
                return "skip" if row.actual_columns == 1 else "error"

            try:
                yield from csv.open_csv(
                    open_unpacked(self._source),
                    csv.ReadOptions(
                        use_threads=False,
                        block_size=_BATCH_BYTES,
                        skip_rows=self._text.number,
                        column_names=list(map(str, range(len(self._text.cells)))),
                        encoding="utf8"
                        if sheet.encoding in ("ascii", "utf-8-sig")
                        else sheet.encoding,
                    ),
                    csv.ParseOptions(
                        delimiter=sheet.delimiter, newlines_in_values=True, invalid_row_handler=note
                    ),
                    csv.ConvertOptions(
                        include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
                    ),
                )
            except pa.ArrowInvalid:
                if not ragged or ragged[-1][1] == 1:
                    raise
                raise CohortError(
                    f"{self._source}, row {ragged[-1][0]}: the header names "
                    f"{len(self._text.cells)} columns, and this row has {ragged[-1][1]}. "
                    "A cell that holds the delimiter needs quotation marks."
                ) from None
            if ragged:
                self._warn(f"{len(ragged)} rows of {self._source} were skipped as one-cell notes.")

    def _guarded(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (pa.ArrowException, OSError, ValueError):
            # Arrow's own message quotes the row, which is patient data.
            raise CohortError(
                f"{self._source} is damaged, or is in an encoding that --encoding must name."
            ) from None
