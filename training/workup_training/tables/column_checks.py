"""Checks that a table has the catalogue's columns, one row per work-up."""

from collections.abc import Collection, Mapping

import numpy as np

from workup.catalogue import unit_key
from workup.errors import CohortError
from workup.text import known_spelling
from workup_training.tables.table import Column, Table, listed, name_key

_RESULT_NAMES = {
    *("test", "test name", "test code", "analyte", "parameter", "measurement", "variable"),
    *("finding", "item", "component", "observation", "loinc", "lab", "lab test", "code"),
}
_RESULT_VALUES = {"value", "result", "result value", "test result", "test value"}


def is_bookkeeping(name: str) -> bool:
    """Whether this is a column that `workup export` adds beside the findings."""
    return name in ("session_id", "patient_ref", "model_version") or name.startswith("workup_")


def require_columns(table: Table, names: Collection[str]) -> dict[str, Column]:
    found = table.find(names)
    if absent := [name for name in names if name not in found]:
        spare = [column for column in table.columns if column not in found.values()]
        _refuse_results_as_rows(spare, absent)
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
    """Judged by the headers alone, for when there is no catalogue to go by."""
    if any(name_key(name) in _RESULT_VALUES for name in table.names):
        for column in table.columns:
            named = name_key(column.name) in _RESULT_NAMES
            if named and len(column.texts) > 1 and column.matching(r"[\pL-]").all():
                raise _long_format(column, [int(column.codes[0])])


def _refuse_results_as_rows(spare: list[Column], absent: list[str]) -> None:
    keys = {name_key(name) for name in absent}
    for column in spare:
        worded = np.flatnonzero(column.matching(r"\pL"))[:10_000].tolist()
        places = [place for place in worded if name_key(column.text(place)) in keys]
        if len(places) > 1:
            raise _long_format(column, places)


def _long_format(column: Column, places: list[int]) -> CohortError:
    return column.error(
        places,
        "it names a finding, so the table has one row per result. Pivot it to one row per "
        "patient, with a column for each finding.",
    )


def units_beside(table: Table, found: Mapping[str, Column]) -> dict[str, str]:
    """The unit of each finding that has a column such as 'crp unit'. Mixed ones are refused."""
    by_key = {name_key(column.name): column for column in table.columns}
    units = {}
    for name, values in found.items():
        column = by_key.get(f"{name_key(name)} unit") or by_key.get(f"{name_key(name)} units")
        if column is None or column in found.values():
            continue
        texts = column.distinct()
        stated = column.codes[values.matching(r"\d")[values.codes]]
        places = [place for place in dict.fromkeys(stated.tolist()) if texts[place]]
        if other := [at for at in places if unit_key(texts[at]) != unit_key(texts[places[0]])]:
            raise column.error(
                other, f"'{name}' has mixed units. Convert it to one, and remove this column."
            )
        if places:
            units[name] = texts[places[0]]
    return units


def _columns(names: list[str]) -> str:
    return f"the column{'s' if len(names) > 1 else ''} {listed(names)}"
