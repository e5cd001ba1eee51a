"""Distinguishes a finding's blank, which is evidence, from a result that is not known."""

from collections.abc import Mapping

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Catalogue, match_key
from workup_training.tables.table import Column
from workup_training.tables.vocabulary import means_blank


def worded_gaps(column: Column, gaps: Bools) -> Bools:
    """Which rows of `gaps` hold a word or a code, such as 'pending', and not a plain blank."""
    places = np.unique(column.codes[gaps])
    worded = [place for place in places if not means_blank(match_key(column.text(place)))]
    return gaps & np.isin(column.codes, worded)


def unreported_cells(
    catalogue: Catalogue, columns: Mapping[str, Column], values: Floats
) -> Bools | None:
    """(n, F): the cells that say 'pending' or the like, and so must not count as blanks."""
    unreported = np.zeros(values.shape, bool)
    for place, name in enumerate(catalogue.columns):
        if catalogue.finding(name).blank_is_result:
            beside = [catalogue.column_index[each] for each in catalogue.test_of[name].columns]
            gaps = np.isnan(values[:, place]) & ~np.isnan(values[:, beside]).all(axis=1)
            unreported[:, place] = worded_gaps(columns[name], gaps)
    return unreported if unreported.any() else None
