"""The table of visits: a row per work-up, whose columns the cohort keeps."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from workup.arrays import Floats
from workup.catalogue import match_key, spelling
from workup_training.extracts.options import ExtractOptions
from workup_training.tables import (
    Column,
    NumberReader,
    Table,
    Warn,
    listed,
    means_no_result,
    name_key,
)


def cells_of(table: Table) -> dict[str, Any]:
    """Each column as Arrow text that means the same in a file with commas and decimal points."""
    reader, cells = NumberReader(table), {}
    for column in table.columns:
        texts = column.texts
        if column.has_text and column.matching(r"^[-\d.,]*\d[.,]\d+$").any():
            texts = _with_decimal_points(column, reader)
        # REDCap's labelled export repeats a name, and a cohort cannot.
        name = column.name
        while name in cells:
            name += "_"
        cells[name] = texts.take(column.codes)
    return cells


def _with_decimal_points(column: Column, reader: NumberReader) -> Any:
    numerals, texts = reader.read(column), column.distinct()
    for place, text in enumerate(texts):
        found, value = (
            re.fullmatch(r"([<>=≤≥ ]*)(-?[\d.,]+)(\D*)", text),
            float(numerals.values[place]),
        )
        # A code such as 038.9 is left as it is spelt.
        if (
            found
            and not np.isnan(value)
            and ("," in text or found[2].count(".") > 1 or float(found[2]) != value)
        ):
            texts[place] = f"{found[1]}{spelling(value)}{found[3]}"
    return pa.array(texts, pa.string())


def one_row_each(
    table: Table, options: ExtractOptions, of_results: Collection[str], warn: Warn
) -> Table:
    """Merges the rows that share an id. `of_results` are the columns that describe one result."""
    ids = table.column(options.id, "--id")
    if (blank := ids.matching("^$")).any():
        # Such a row belongs to nobody. A result among them is counted under unknown visits.
        if not of_results or blank.all():
            raise ids.error(np.flatnonzero(blank), "it is empty, so the row belongs to no patient.")
        table = table.take(~blank[ids.codes])
        ids = table.column(options.id, "--id")
    first = np.unique(ids.codes, return_index=True)[1]
    columns, varying, reader = [], [], NumberReader(table)
    for column in table.columns:
        if column.name in of_results or re.match(
            "(redcap )?(repeat inst|event name)", name_key(column.name)
        ):
            continue
        filled = np.array([not means_no_result(match_key(t)) for t in column.distinct()])[
            column.codes
        ]
        pairs = np.unique(
            ids.codes[filled].astype(np.int64) * len(column.stored) + column.codes[filled]
        )
        if len(pairs) > len(np.unique(ids.codes[filled])):
            varying.append(column.name)
            if of_results:
                continue
        order = np.lexsort((_preference(column, options.take, reader), ~filled, ids.codes))
        rows = order[np.unique(ids.codes[order], return_index=True)[1]]
        columns.append(column.at(rows, table.rows[first]))
    if varying and of_results:
        warn(f"Left out, since they vary among the rows of one '{ids.name}': {listed(varying)}.")
    elif varying:
        warn(
            f"Some patients have several values of {listed(varying)}. The {options.take} was "
            "taken; see --take. Remove rows from after the diagnosis, or they may leak in."
        )
    return Table(table.source, tuple(columns), table.rows[first], table.delimiter)


def _preference(column: Column, take: str, reader: NumberReader) -> Floats:
    """Sorts the wanted row first. Where there are no amounts to compare, that is the earliest."""
    if take in ("lowest", "highest"):
        keys = reader.read(column).values[column.codes]
    else:
        keys = np.arange(len(column.codes), dtype=float)
    return -keys if take in ("last", "highest") else keys
