"""Accepts a table that lacks some tests' columns, unless that looks like a mistake."""

import difflib
from dataclasses import replace

from workup.catalogue import Catalogue
from workup_training.tables.several import empty_column
from workup_training.tables.table import Table, name_key

# An unused header this similar to an absent finding is probably a misspelling. Chosen by hand.
_ALIKE = 0.8


def with_absent_findings(table: Table, catalogue: Catalogue) -> Table:
    """Add an empty column for each absent finding, unless its absence looks like a mistake.

    In that case no column is added, so that the table is refused with the usual hint.
    """
    found = table.find([*catalogue.columns, catalogue.label, *catalogue.ignore])
    if not found.keys() & set(catalogue.columns):
        return table
    spare = [name_key(column.name) for column in table.columns if column not in found.values()]

    def can_be_empty(name: str) -> bool:
        # If the rest of its test has results, an added empty column would count as blanks, and so
        # as evidence.
        done = found.keys() & set(catalogue.test_of[name].columns)
        if done and catalogue.finding(name).blank_is_result:
            return False
        return not difflib.get_close_matches(name_key(name), spare, cutoff=_ALIKE)

    absent = (name for name in catalogue.columns if name not in found)
    empty = (empty_column(table, name) for name in absent if can_be_empty(name))
    return replace(table, columns=(*table.columns, *empty))
