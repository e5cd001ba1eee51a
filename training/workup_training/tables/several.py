"""Lines up several tables of patients, such as a first cohort and the service's exports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from workup.errors import CohortError
from workup_training.tables.table import Column, Table

_SESSION, _PATIENT = "session_id", "patient_ref"  # as `workup export` names them


def stacked(columns: Sequence[Column]) -> Column:
    """One column of several tables, end to end. Its rows keep their numbers in their own files."""
    if len(columns) == 1:
        return columns[0]
    cells = pa.concat_arrays([column.texts.take(column.codes) for column in columns])
    source = " or ".join(column.source for column in columns)
    return Column.of(source, columns[0].name, cells, np.concatenate([c.rows for c in columns]))


def joined(parts: Sequence[NDArray[Any] | None], sizes: Sequence[int], fill: Any) -> Any:
    """Concatenate the tables' arrays, using `fill` for a table with none. None if all lack one."""
    like = next((part for part in parts if part is not None), None)
    if like is None:
        return None
    return np.concatenate(
        [
            np.full((size, *like.shape[1:]), fill, like.dtype) if part is None else part
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def named_columns(tables: Sequence[Table], name: str, flag: str) -> list[Column]:
    """Each table's column of that name. It is empty in a table that lacks it, but one must have it.

    An export has its own name for the patient's identifier.
    """
    found = [table.find([name]).get(name) for table in tables]
    if not any(found):
        tables[0].column(name, flag)
    spare = [_PATIENT] * (flag == "--patient-column")
    return [
        column or table.find(spare).get(_PATIENT) or empty_column(table, name)
        for table, column in zip(tables, found, strict=True)
    ]


def empty_column(table: Table, name: str) -> Column:
    return Column.of(table.source, name, pa.array([""] * len(table.rows), pa.string()), table.rows)


def refuse_overlap(tables: Sequence[Table]) -> None:
    """Refuse overlapping tables, since a repeated patient would be both trained and tested on."""
    seen: dict[object, Table] = {}
    for table in tables if len(tables) > 1 else ():
        sessions = table.find([_SESSION]).get(_SESSION)
        content = hash(tuple(tuple(column.cells()) for column in table.columns))
        for key in (content, *filter(None, sessions.distinct() if sessions else ())):
            if (earlier := seen.setdefault(key, table)) is not table:
                raise CohortError(
                    f"{earlier.source} and {table.source} hold some of the same patients. Give "
                    "each once: export one long period, or periods that do not overlap."
                )
