"""Reads SPSS, Stata and SAS files, with their value labels and missing-value codes."""

import io
import re
from typing import Any

import numpy as np
import pyarrow as pa

from workup.errors import CohortError
from workup_training.tables.limits import check_shape
from workup_training.tables.vocabulary import (
    MISSING_CODE,
    cell_key,
    may_mean_no_result,
    means_blank,
    means_no_result,
)

# pyreadstat's function for each signature. Stata before version 13 begins with its format number.
_READERS = {
    "read_sav": rb"\$FL[23]",
    "read_dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "read_sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "read_xport": rb"HEADER RECORD\*{7}LIB",
}
# Where a rating scale ends, such as pain from 0 ("none") to 10 ("worst").
# Surveys use 8 and 9 for "refused" and "don't know".
_SCALE_TOPS = (2, 3, 4, 5, 6, 7, 10, 100)


def statistics_reader(raw: bytes) -> str | None:
    return next((name for name, signature in _READERS.items() if re.match(signature, raw)), None)


def statistics_columns(
    source: str, raw: bytes, reader: str, encoding: str | None
) -> dict[str, Any]:
    """Each column by name: an Arrow array, or a list of numbers and words for special codes."""
    import pyreadstat

    try:
        # A SAS transport file states no number of rows, but is made of records of 80 bytes.
        if reader == "read_xport" and len(raw) % 80:
            raise ValueError
        options = {} if reader == "read_xport" else {"user_missing": True}
        columns, about = getattr(pyreadstat, reader)(
            io.BytesIO(raw), output_format="dict", encoding=encoding, **options
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise CohortError(
            f"{source} is a damaged SPSS, Stata or SAS file, or needs --encoding. Export it as CSV."
        ) from None
    check_shape(source, about.number_rows or 0, len(columns))
    return {name: _cells(list(cells), name, about) for name, cells in columns.items()}


def _cells(cells: list[Any], name: str, about: Any) -> Any:
    cells = [None if cell != cell or cell == "" else cell for cell in cells]
    codes = set(cells) - {None}
    labels = about.variable_value_labels.get(name, {})
    words = _missing_codes(codes, labels, name, about)
    words |= _labels_to_read(codes - words.keys(), labels)
    if about.readstat_variable_types[name] == "float":
        # Stata's default is single precision, and the library widens 5.1 to 5.0999999.
        words = {c: float(str(np.float32(c))) for c in codes if isinstance(c, float)} | words
    cells = [words.get(cell, cell) for cell in cells]
    if len({isinstance(cell, str) for cell in cells if cell is not None}) < 2:
        return pa.array(cells)
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in cells)
    return ["" if cell is None else cell for cell in whole]


def _missing_codes(
    codes: set[Any], labels: dict[Any, str], name: str, about: Any
) -> dict[Any, Any]:
    """Missing codes mean that the value is unknown. Only 'not applicable' is read as a blank."""
    missing = {
        code
        for code in codes
        for each in about.missing_ranges.get(name, ())
        if isinstance(code, str) == isinstance(each["lo"], str)
        and isinstance(code, str | int | float)
        and each["lo"] <= code <= each["hi"]
    }
    missing.update(about.missing_user_values.get(name, ()))
    keys = {code: cell_key(label) for code, label in labels.items() if label.strip()}
    missing.update(code for code, key in keys.items() if means_no_result(key))
    blank = {code for code, key in keys.items() if means_blank(key)}
    return {code: None if code in blank else MISSING_CODE for code in missing}


def _labels_to_read(codes: set[Any], labels: dict[Any, str]) -> dict[Any, str]:
    """The value labels to read in place of codes. A rating scale keeps its numbers."""
    labelled = {code: labels[code] for code in codes if labels.get(code, "").strip()}
    plain = codes - labelled.keys()
    if not plain or not labelled:
        return labelled
    if not all(isinstance(code, int | float) for code in codes):
        return labelled
    points = [
        c
        for c in labels
        if isinstance(c, int | float) and (c == 0 or not may_mean_no_result(labels[c]))
    ]
    low = max((code for code in points if code < min(plain)), default=None)
    high = min((code for code in points if code > max(plain)), default=None)
    if low is not None and high is not None and high in _SCALE_TOPS and low in (0, 1, -high):
        return {code: label for code, label in labelled.items() if not low <= code <= high}
    return {code: label for code, label in labelled.items() if not _is_amount(code, label)}


def _is_amount(code: float, label: str) -> bool:
    """Whether a labelled code is still an amount, as with "none" for 0 or "90 or older" for 90."""
    open_ended = re.fullmatch(rf"{code:g}(\+|( \w+)? (or|and) \w+)", label.strip())
    return bool(open_ended) or (code, cell_key(label)) == (0, "none")
