"""The columns in which `workup cohort` records how it built a table."""

from collections.abc import Mapping
from typing import get_args

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Catalogue, Finding, Take, catalogue_data, parse_catalogue
from workup.errors import CohortError
from workup_training.tables.measurements import read_amounts
from workup_training.tables.numerals import NumberReader
from workup_training.tables.table import Column, Table, Warn, listed

# Which of several results was taken, for the findings in the columns after this one.
TAKE_COLUMN = "workup_take"
# From the start of the work-up until it was decided, or the patient left or died.
MINUTES_COLUMN = "workup_minutes_available"


def with_recorded_take(
    table: Table, catalogue: Catalogue, columns: Mapping[str, Column], *, trained: bool
) -> Catalogue:
    """Copy the table's recorded --take into the catalogue.

    A model that learns from each patient's highest result must be served the highest too.
    """
    marker = table.find([TAKE_COLUMN]).get(TAKE_COLUMN)
    takes = set(marker.distinct()) - {""} if marker else set()
    if marker is None or not takes:
        return catalogue
    if len(takes) > 1 or not takes <= set(get_args(Take)):
        raise CohortError(
            f"'{TAKE_COLUMN}' of {table.source} must hold one of {listed(get_args(Take))} in every "
            "row. Build all rows with the same --take."
        )
    [take], later = takes, table.columns[table.columns.index(marker) + 1 :]
    declared = {
        name: catalogue.finding(name).take
        for name in catalogue.columns
        if columns[name] in later and (take in ("first", "last") or _is_ordered(catalogue, name))
    }
    # A trained model with no `take` learnt from first results and is served last results, so a
    # table built with either agrees with it.
    agreeing = {take} if trained and take not in ("first", "last") else {take, None}
    if trained:
        # Skip categories with no `take`: training may have found their choices, which had no order
        # when the table was built.
        declared = {n: own for n, own in declared.items() if own or not catalogue.is_category(n)}
    if others := [name for name, own in declared.items() if own not in agreeing]:
        raise CohortError(
            f"{table.source} was built with --take {take}, and the catalogue takes another result "
            f"of {listed(others)}. Build it again without --take."
        )
    if trained:
        return catalogue
    data = catalogue_data(catalogue)
    for name in (name for name, own in declared.items() if own is None):
        data.setdefault("findings", {}).setdefault(name, {})["take"] = take
    return parse_catalogue(data)


def _is_ordered(catalogue: Catalogue, name: str) -> bool:
    return bool(catalogue.finding(name).choices) or not catalogue.is_category(name)


def minutes_available(table: Table, warn: Warn) -> Floats | None:
    column = table.find([MINUTES_COLUMN]).get(MINUTES_COLUMN)
    if column is None:
        return None
    numerals, gaps = read_amounts(Finding(), column, NumberReader(table), warn)
    if len(unread := (~gaps & np.isnan(numerals.values)).nonzero()[0]):
        raise column.error(unread, "it must be a number of minutes, or empty.")
    return numerals.values[column.codes]
