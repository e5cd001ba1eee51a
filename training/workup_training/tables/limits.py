"""The size limits of a table. They were chosen by hand, to keep a table in memory."""

from workup.errors import CohortError

MAX_BYTES = 500_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_DIAGNOSES = 200
MAX_CATEGORIES = 500


def check_bytes(source: str, size: int) -> None:
    _refuse_above(source, size // 1_000_000, MAX_BYTES // 1_000_000, "MB")


def check_shape(source: str, rows: int, columns: int) -> None:
    _refuse_above(source, rows, MAX_ROWS, "rows")
    _refuse_above(source, columns, MAX_COLUMNS, "columns")
    _refuse_above(source, rows * columns, MAX_CELLS, "cells")


def _refuse_above(source: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise CohortError(
            f"{source} is too large: the limit is {limit:,} {unit}. "
            "Take a random sample of the patients, or drop the columns that are not needed. "
            "`workup cohort` takes a list of results of any length, beside a table of visits."
        )
