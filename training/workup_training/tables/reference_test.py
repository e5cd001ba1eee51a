"""Reads who had the test that `refer_to` names. Its results themselves are never used."""

import numpy as np

from workup.arrays import Bools
from workup.catalogue import Catalogue
from workup_training.tables.categories import category_keys
from workup_training.tables.table import Column, Table, Warn, listed


def reference_columns(table: Table, catalogue: Catalogue) -> dict[Column, str]:
    """The reference test's columns that the table has, each with its finding."""
    findings = catalogue.reference_test.columns if catalogue.reference_test else ()
    names = {
        header: name for name in findings for header in (name, *catalogue.finding(name).aliases)
    }
    return {column: names[header] for header, column in table.find(names).items()}


def had_reference_test(table: Table, catalogue: Catalogue, warn: Warn) -> Bools | None:
    """Which patients had the reference test.

    None without `refer_to`, or if the table does not say.
    """
    if (test := catalogue.reference_test) is None:
        return None
    if not (columns := reference_columns(table, catalogue)):
        warn(
            f"{table.source} lacks {listed(list(test.columns))}, so it is not known who had "
            f"'{test.name}'. The classifier stands in for usual care."
        )
        return None
    had = np.zeros(len(table.rows), bool)
    for column, name in columns.items():
        finding = catalogue.finding(name)
        keys = category_keys(column, finding.level_of, (*finding.missing, *catalogue.missing))
        had |= np.array([key is not None for key in keys])[column.codes]
    if had.all():
        warn(
            f"Every patient has a result of '{test.name}', so usual care counts as referring them "
            "all. If a word such as 'no' means that it was not done, list it under 'missing'."
        )
    return had
