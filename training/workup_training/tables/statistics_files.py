"""Reads SPSS, Stata and SAS files, with their value labels and missing-value codes."""

import io
import re
from typing import Any

import pyarrow as pa

from workup.errors import CohortError
from workup_training.tables.limits import check_shape
from workup_training.tables.vocabulary import cell_key, means_no_result

# pyreadstat's function for each signature. Stata before version 13 begins with its format number.
_READERS = {
    "read_sav": rb"\$FL[23]",
    "read_dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "read_sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "read_xport": rb"HEADER RECORD\*{7}LIB",
}


def statistics_reader(raw: bytes) -> str | None:
    return next((name for name, signature in _READERS.items() if re.match(signature, raw)), None)


def statistics_columns(
    source: str, raw: bytes, reader: str, encoding: str | None
) -> dict[str, Any]:
    """Arrow arrays by name. Codes that the file declares to be missing are empty."""
    import pyreadstat

    try:
        # A SAS transport file states no number of rows, but is made of records of 80 bytes.
        if reader == "read_xport" and len(raw) % 80:
            raise ValueError
        columns, about = getattr(pyreadstat, reader)(
            io.BytesIO(raw), output_format="dict", encoding=encoding
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise CohortError(
            f"{source} is a damaged SPSS, Stata or SAS file, or needs --encoding. Export it as CSV."
        ) from None
    check_shape(source, about.number_rows or 0, len(columns))
    labels, types = about.variable_value_labels, about.readstat_variable_types
    return {
        name: _labelled(list(cells), labels.get(name, {}), single=types[name] == "float")
        for name, cells in columns.items()
    }


def _labelled(cells: list[Any], labels: dict[Any, str], *, single: bool) -> Any:
    """A category gets its labels. A scale with labels at its ends only keeps its numbers."""
    absent = {code for code, label in labels.items() if means_no_result(cell_key(label))}
    cells = [None if cell in absent or cell != cell or cell == "" else cell for cell in cells]
    if labels and set(cells) <= {None, *labels}:
        cells = [labels.get(cell) for cell in cells]
    array = pa.array(cells)
    # Stata stores numbers in single precision by default, and the library widens 5.1 to 5.0999999.
    return array.cast(pa.float32()) if single and pa.types.is_floating(array.type) else array
