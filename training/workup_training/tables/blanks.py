"""Finds the cells that would be read as a finding's blank, yet say something else."""

from collections.abc import Iterator, Mapping

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Catalogue, match_key
from workup_training.tables.table import Column
from workup_training.tables.vocabulary import means_blank


def worded_gaps(column: Column, gaps: Bools) -> Bools:
    """Of the rows in `gaps`, which have no result, those with a word or a code that says why."""
    places = np.unique(column.codes[gaps])
    worded = [place for place in places if not means_blank(match_key(column.text(place)))]
    return gaps & np.isin(column.codes, worded)


def doubtful_blanks(
    catalogue: Catalogue, columns: Mapping[str, Column], values: Floats
) -> Iterator[str]:
    """A table's gap is always a blank. The service takes no evidence from a failed measurement."""
    for place, name in enumerate(catalogue.columns):
        if not catalogue.finding(name).blank_is_result:
            continue
        beside = [catalogue.column_index[each] for each in catalogue.test_of[name].columns]
        blank = np.isnan(values[:, place]) & ~np.isnan(values[:, beside]).all(axis=1)
        if len(rows := columns[name].rows[worded_gaps(columns[name], blank)]):
            yield (
                f"{len(rows)} cells of '{name}', first in row {rows[0]}, hold a word or code for "
                "no result, such as 'not done' or 'pending'. With 'blank_is_result' they are read "
                "as its blank, which is evidence. Empty the cells that are true blanks. For the "
                "others, fill in the result, remove the row, or drop 'blank_is_result'."
            )
