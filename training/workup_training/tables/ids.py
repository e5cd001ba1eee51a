"""Reads the ids of patients and visits, which must match from one file to the next."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup_training.tables.table import Column
from workup_training.tables.vocabulary import means_no_result


def without_decimals(texts: Any) -> Any:
    """Strip the decimals that some programs add to whole-number ids, as in 12.0 or 12,00."""
    return pc.replace_substring_regex(texts, r"^(0|[1-9]\d*)[.,](?:00?|0{4,})$", r"\1")


def identifiers(column: Column) -> Column:
    """The column with one spelling for each id. A mark such as NA is no id, and is emptied."""
    if (rounded := column.matching(r"^\d[.,]\d+E\+\d+$")).any():
        raise column.error(
            np.flatnonzero(rounded),
            "a spreadsheet has rounded this id to the form 1.23E+11, so it could be anybody's. "
            "Export the table again, with this column as text.",
        )
    texts = without_decimals(column.texts).to_pylist()
    for place in np.flatnonzero(column.matching(r"^\D*$")).tolist():
        if means_no_result(texts[place].casefold(), among_numbers=True):
            texts[place] = ""
    # R writes the id 100000 as 1e+05, and loses no digit by it.
    for place in np.flatnonzero(column.matching(r"^\d(\.\d+)?e\+(0\d|1[0-4])$")).tolist():
        texts[place] = f"{Decimal(texts[place]):f}"
    merged = pa.array(texts, pa.string()).dictionary_encode()
    return replace(
        column,
        stored=merged.dictionary,
        numbers=np.full(len(merged.dictionary), np.nan),
        codes=merged.indices.to_numpy()[column.codes],
    )
