"""The table of visits: a row per work-up, whose columns the cohort keeps."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from workup.arrays import Floats, Ints
from workup.catalogue import Catalogue, Finding, Take, match_key, spelling
from workup.errors import SettingsError
from workup.record import Observation, row_at
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import ANY_FINDING
from workup_training.tables import (
    Column,
    NumberReader,
    Table,
    Warn,
    category_keys,
    finding_columns,
    identifiers,
    listed,
    means_blank,
    means_no_result,
    name_key,
    read_amounts,
)

_REDCAP_COLUMNS = "(redcap )?(repeat inst|event name)"
_SOME_TIME = datetime(2000, 1, 1, tzinfo=UTC)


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


def columns_of_visits(
    table: Table, options: ExtractOptions, catalogue: Catalogue | None
) -> list[str]:
    """In a table of draws, the findings that every row of a patient repeats, such as the age."""
    ids = identifiers(table.column(options.id, "--id"))
    if catalogue is None or options.code or ids.counts().max() == 1:
        return []
    first = np.unique(ids.codes, return_index=True)[1][ids.codes]
    return [
        column.name
        for name, column in finding_columns(table, catalogue).items()
        if (column.codes == column.codes[first]).all() and not catalogue.repeats_of(name)
    ]


def one_row_each(
    table: Table,
    options: ExtractOptions,
    catalogue: Catalogue | None,
    of_results: Collection[str],
    warn: Warn,
) -> Table:
    """Merges the rows that share an id. `of_results` are the columns that describe one result."""
    ids = identifiers(table.column(options.id, "--id"))
    if (blank := ids.matching("^$")).any():
        # A row with no id belongs to no visit. Any result in it is counted under unknown visits.
        if not of_results or blank.all():
            raise ids.error(np.flatnonzero(blank), "it is empty, so the row belongs to no patient.")
        table = table.take(~blank[ids.codes])
        ids = identifiers(table.column(options.id, "--id"))
    findings = {} if of_results or catalogue is None else _findings_by_column(table, catalogue)
    first = np.unique(ids.codes, return_index=True)[1]
    columns, varying = [], []
    for column in (ids if each.name == ids.name else each for each in table.columns):
        if column.name in of_results or re.match(_REDCAP_COLUMNS, name_key(column.name)):
            continue
        finding = findings.get(column, Finding())
        rows, rivals = _filled_rows(column, ids, finding)
        if rivals:
            varying.append(column.name)
            if of_results:
                continue
            take = finding.take or options.take or "first"
            amounts = _amounts(table, column, finding, take)
            for place, own in rivals.items():
                rows[place] = _taken(own, amounts, take)
        columns.append(column.at(rows, table.rows[first]))
    if varying and of_results:
        warn(f"Left out, since they vary among the rows of one '{ids.name}': {listed(varying)}.")
    elif varying:
        warn(
            f"Some patients have several values of {listed(varying)}, and one was taken: see "
            "--take. Give --time and a window, or rows from after the diagnosis may leak in."
        )
    return Table(table.source, tuple(columns), table.rows[first], table.delimiter)


def _findings_by_column(table: Table, catalogue: Catalogue) -> dict[Column, Finding]:
    found = finding_columns(table, catalogue)
    if repeats := [name for name in catalogue.repeats if name not in found]:
        raise SettingsError(f"Give --time, since only a sample's time can fill {listed(repeats)}.")
    return {column: catalogue.finding(name) for name, column in found.items()}


def _filled_rows(
    column: Column, ids: Column, finding: Finding
) -> tuple[Ints, dict[int, list[int]]]:
    """Each id's first row with a result, and all such rows for the ids whose results differ."""
    keys = list(map(match_key, column.distinct()))
    missing = set(map(match_key, finding.missing))
    filled = np.array([not (means_no_result(k) or k in missing) for k in keys])[column.codes]
    # If no row has a result, prefer 'pending' to an empty cell, which could count as evidence.
    blank = np.array(list(map(means_blank, keys)))[column.codes]
    order = np.lexsort((blank, ~filled, ids.codes))
    rows = order[np.unique(ids.codes[order], return_index=True)[1]]
    differs = filled & (column.codes != column.codes[rows][ids.codes])
    rivals: dict[int, list[int]] = {}
    for row in np.flatnonzero(filled & np.isin(ids.codes, ids.codes[differs])).tolist():
        rivals.setdefault(int(ids.codes[row]), []).append(row)
    return rows, rivals


def _amounts(table: Table, column: Column, finding: Finding, take: Take) -> Floats:
    """Each row's number or choice, for `take` to rank. Any other text ranks last."""
    if take in ("first", "last"):
        return np.zeros(len(column.codes))
    amounts: Floats
    if finding.choices:
        keys = category_keys(column, finding.level_of, finding.missing)
        amounts = np.array([finding.level_of.get(key or "", np.nan) for key in keys], float)
    else:
        numerals, _ = read_amounts(finding, column, NumberReader(table), lambda _: None)
        amounts = np.nextafter(numerals.values, numerals.values + numerals.bounds)
    amounts[np.isnan(amounts)] = np.inf if take == "lowest" else -np.inf
    return amounts[column.codes]


def _taken(rows: list[int], amounts: Floats, take: Take) -> int:
    """Choose among an id's results. The rows have no times, so the order of the file is used."""
    [name] = ANY_FINDING.columns
    timeline = {
        str(row): Observation(name, float(amounts[row]), presumed_at=_SOME_TIME) for row in rows
    }
    return int(row_at(timeline, ANY_FINDING, _SOME_TIME, since=_SOME_TIME, take=take).used[name])
