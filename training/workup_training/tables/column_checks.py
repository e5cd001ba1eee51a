"""Checks that a table has the catalogue's columns, one row per work-up."""

import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from workup.errors import CohortError
from workup.text import known_spelling
from workup_training.tables.study_warnings import named_like_identifier
from workup_training.tables.table import Column, Table, listed, name_key

_RESULT_NAMES = {
    *("test", "test name", "test code", "analyte", "parameter", "measurement", "variable"),
    *("finding", "item", "component", "observation", "loinc", "lab", "lab test", "code"),
    *("itemid", "item id", "loinc code", "lab name", "labname", "component name", "field name"),
    *("measurement concept id", "measurement source value", "observation concept id"),
}
_RESULT_VALUES = {
    *("value", "result", "result value", "test result", "test value", "valuenum", "labresult"),
    "value as number",
}
_RESULT_UNITS = {"unit", "units", "valueuom", "unit source value"}
_REPEATS = ("redcap repeat instrument", "repeat instrument", "redcap event name", "event name")


def is_bookkeeping(name: str) -> bool:
    """Whether this is a column that `workup export` adds beside the findings."""
    return name in ("session_id", "patient_ref", "model_version") or name.startswith("workup_")


def require_columns(table: Table, names: Collection[str]) -> dict[str, Column]:
    found = table.find(names)
    if absent := [name for name in names if name not in found]:
        spare = [column for column in table.columns if column not in found.values()]
        _refuse_results_as_rows(table, spare, absent)
        refuse_long_format(table)
        raise CohortError(
            f"{table.source} lacks {_columns(absent)}, which the catalogue names. "
            f"{table.nearest(absent[0], [column.name for column in spare])}"
        )
    return found


def refuse_unknown_columns(table: Table, used: Collection[Column], ignore: Collection[str]) -> None:
    ignored = {name_key(name) for name in ignore}
    if unknown := [
        column.name
        for column in table.columns
        if not (column in used or is_bookkeeping(column.name))
        and known_spelling(name_key(column.name), ignored) not in ignored
    ]:
        raise CohortError(
            f"{table.source} has {_columns(unknown)}, which the catalogue does not mention. "
            "Add each to a test's 'columns', or list it under 'ignore'."
        )


def refuse_long_format(table: Table) -> None:
    """Refuse a table with a row per result, judging by its headers since there is no catalogue."""
    if any(name_key(name) in _RESULT_VALUES for name in table.names):
        for column in table.columns:
            named = name_key(column.name) in _RESULT_NAMES
            # Numeric codes suggest one row per result only if the same codes recur.
            listing = column.matching(r"[\pL-]").all() or 2 * len(column.stored) <= len(table.rows)
            if named and len(column.stored) > 1 and listing:
                raise _long_format(table, column, [int(column.codes[0])])


def refuse_repeating_rows(table: Table) -> None:
    """Refuse a REDCap export with several rows for a record.

    REDCap gives each repeating form, and each event, a row of its own.
    """
    for column in table.columns:
        record = table.columns[0]
        if (
            name_key(column.name) in _REPEATS
            and len(column.stored) > 1
            and record.counts().max() > 1
        ):
            raise record.error(
                np.flatnonzero(record.counts() > 1),
                f"each patient is spread over several rows, by REDCap's '{column.name}'. "
                f"Merge them with: {cohort_command(table.source, id=record.name)}",
            )


def cohort_command(source: str, **columns: str) -> str:
    flags = (part for flag, name in columns.items() for part in (f"--{flag}", name))
    return shlex.join(
        ["workup", "cohort", source, *flags, "--out", f"{Path(source).stem}-wide.csv"]
    )


def _refuse_results_as_rows(table: Table, spare: list[Column], absent: list[str]) -> None:
    keys = {name_key(name) for name in absent}
    for column in spare:
        worded = np.flatnonzero(column.matching(r"\pL"))[:10_000].tolist()
        places = [place for place in worded if name_key(column.text(place)) in keys]
        if len(places) > 1:
            raise _long_format(table, column, places)


def _long_format(table: Table, column: Column, places: list[int]) -> CohortError:
    keys = {name: name_key(name) for name in table.names if name != column.name}
    guessed = {
        "id": next(filter(named_like_identifier, keys), "ID_COLUMN"),
        "code": column.name,
        "value": next((name for name in keys if keys[name] in _RESULT_VALUES), "VALUE_COLUMN"),
    }
    if units := [name for name in keys if keys[name] in _RESULT_UNITS]:
        guessed["unit"] = units[0]
    return column.error(
        places,
        "it names a finding, so the table has one row per result. Pivot it to one row per "
        f"patient with: {cohort_command(table.source, **guessed)}\n"
        "`workup cohort --help` shows how to add a table of visits and a time window.",
    )


def units_beside(table: Table, found: Mapping[str, Column]) -> dict[str, Column]:
    """For each finding that has one, a column such as 'crp unit'."""
    spare = {name_key(each.name): each for each in table.columns if each not in found.values()}
    keys = {f"{name_key(name)} {unit}": name for name in found for unit in ("uom", "units", "unit")}
    return {name: spare[key] for key, name in keys.items() if key in spare}


def _columns(names: list[str]) -> str:
    return f"the column{'s' if len(names) > 1 else ''} {listed(names)}"
