"""Puts the visits and the results into the scratch database, with their times read."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from workup.arrays import Floats
from workup.errors import CohortError
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import SCHEMA
from workup_training.extracts.times import TimeReader, Times, time_columns, time_texts
from workup_training.tables import Table, Warn, as_text, identifiers

_HOUR = 3600
# Each file's rows are numbered from a multiple of this, so that no two rows share a number.
_ROWS_IN_A_FILE = 10**12


def load_visits(
    database: DuckDBPyConnection,
    table: Table,
    options: ExtractOptions,
    times: TimeReader,
    warn: Warn,
) -> Any:
    """Makes the table `visits`. Returns each visit's minutes until --until, as Arrow text."""
    column = identifiers(table.column(options.id, "--id"))
    ids = pc.replace_substring_regex(column.texts, "^(Patient|Encounter)/", "").take(column.codes)
    if unnamed := pc.sum(pc.equal(ids, "")).as_py():
        warn(f"{unnamed} visits have an empty '{options.id}', and get no results.")
    opened = _visit_times(table, options.start, "--start", times, warn)
    closed = _visit_times(table, options.until, "--until", times, warn)
    start, decided = opened.seconds, closed.seconds
    if options.counts_from_admission and options.has_window:
        start, decided = _from_admission(opened, closed, options)
        if not opened.counted.any() and (column.counts()[column.matching(".")] > 1).any():
            raise CohortError(
                f"Some visits share their '{options.id}', so it is not known from which admission "
                "their results' times count. Give the visit's own id as --id."
            )
    visits = {
        "visit": np.arange(len(ids)),
        "id": ids,
        "start": _nullable(start),
        "opens": _nullable(start - options.hours_before * _HOUR),
        "stop": _nullable(start + (options.within_hours or 0) * _HOUR),
        "decided": _nullable(decided),
    }
    database.from_arrow(pa.table(visits)).filter("id <> ''").to_table("visits")
    return as_text(_nullable(((decided - start) / 60).round(2)))


def _visit_times(table: Table, name: str | None, flag: str, times: TimeReader, warn: Warn) -> Times:
    texts = time_texts(time_columns(table, name, flag)) if name else pa.repeat("", len(table.rows))
    found = times.read(table.source, flag, table.rows, texts)
    if name and (empty := np.isnan(found.seconds).sum()):
        effect = "get no results" if flag == "--start" else "are limited by the window alone"
        warn(f"{empty} visits have an empty '{name}', and {effect}.")
    clocks = found.clock[~np.isnan(found.clock)]
    if days := (clocks == 0).sum() if _midnight_is_too_common(clocks) else found.whole_day.sum():
        warn(
            f"{days} visits have a date and no time in '{name}', or midnight in place of one. It "
            "was taken as 00:00, at the start of that day."
        )
    return found


def _from_admission(start: Times, until: Times, options: ExtractOptions) -> tuple[Floats, Floats]:
    """Read times that count from admission.

    A --start that is a date, or is absent, stands for the admission itself.
    """
    admitted = np.where(start.counted, np.nan, start.seconds)
    decided = np.where(until.counted, until.seconds, until.seconds - admitted)
    if (np.isnan(decided) & ~np.isnan(until.seconds)).any():
        raise CohortError("--until has dates, so --start must have the date of admission.")
    if options.start is None:
        return np.zeros(len(decided)), decided
    return np.where(start.counted, start.seconds, 0 * admitted), decided


def load_results(
    database: DuckDBPyConnection,
    batches: Iterable[Any],
    times: TimeReader,
    options: ExtractOptions,
    *,
    source: str,
    number: int,
    midnight_is_no_time: bool,
) -> None:
    """Adds the file with this number, counted from 0, to the table `results`."""
    first_row = number * _ROWS_IN_A_FILE

    def timed(batch: Any) -> Any:
        texts = batch["time"].combine_chunks()
        found = times.read(source, "--time", batch["row"], texts, strict=False)
        if options.counts_from_admission and (~found.counted & ~np.isnan(found.seconds)).any():
            raise CohortError(
                f"{source} has dates in --time, and --time-format counts from admission."
            )
        batch = batch.append_column("seconds", _nullable(found.seconds))
        batch = batch.append_column("whole_day", pa.array(found.whole_day))
        batch = batch.append_column("clock", _nullable(found.clock))
        return database.from_arrow(batch).select(
            f'* EXCLUDE (time) REPLACE ("row" + {first_row} AS "row")'
        )

    if not number:
        timed(SCHEMA.empty_table()).to_table("results")
    for batch in batches:
        timed(batch).insert_into("results")
    # Collect the times of day, to see whether midnight stands for a missing time. Leave out
    # midnight results at which a visit also starts, since those are no sign of it.
    clocks = database.execute(
        """SELECT clock FROM results WHERE "row" >= ? AND clock IS NOT NULL AND NOT whole_day
        AND (clock > 0 OR seconds NOT IN (SELECT start FROM visits WHERE start IS NOT NULL))""",
        [first_row],
    ).fetchnumpy()["clock"]
    if midnight_is_no_time or _midnight_is_too_common(np.asarray(clocks)):
        database.execute(
            'UPDATE results SET whole_day = true WHERE "row" >= ? AND clock = 0', [first_row]
        )


def _midnight_is_too_common(clocks: Floats) -> bool:
    """Whether 00:00:00 is so much commoner than other whole hours that it must mean "no time"."""
    midnights = int((clocks == 0).sum())
    usual = max(int((clocks == hour * _HOUR).sum()) for hour in (1, 12, 23))
    # The margin was chosen by hand. A file whose times are all midnight also qualifies.
    return midnights >= 3 * usual + 3 or midnights == len(clocks) > 0


def _nullable(numbers: Floats) -> Any:
    return pa.array(numbers, from_pandas=True)
