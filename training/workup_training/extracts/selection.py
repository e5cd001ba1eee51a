"""Finds the results in each visit's window, and chooses among them as a session would."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby
from operator import itemgetter
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from workup.catalogue import Catalogue
from workup.errors import CohortError
from workup.record import Observation, Row, Standing, Timeline, Unused, row_at
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.versions import REPLACED

# Beyond this, DuckDB spills to disk. It keeps the process under 2 GB for ten million results.
_MEMORY = "800MB"
_BATCH_ROWS = 100_000
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A result with a date and no time counts only if the window outlasts that whole day.
_END = f"r.seconds + CASE WHEN r.whole_day THEN {_DAY} ELSE 0 END"
_IN_WINDOW = f"""
    r.seconds >= v.opens - CASE WHEN r.whole_day THEN {_DAY} - 1 ELSE 0 END
    AND {_END} <= least(v.stop + f.reach, v.decided)"""
# `for_repeat` marks a result that came after the window, and may still be a repeat.
_TAKEN = f"""
CREATE TABLE taken AS SELECT r.rowid AS result, v.visit,
        coalesce(r.released_at > least(v.stop + f.reach, v.decided), false) AS issued_late,
        coalesce({_END} > v.stop OR (r.released_at > v.stop AND NOT issued_late), false)
            AS for_repeat
    FROM results r JOIN findings f ON r.finding IS NOT DISTINCT FROM f.finding
    JOIN visits v ON {{id}} = v.id WHERE {{in_window}}
"""
# A failed result is kept only where an empty cell would otherwise be read as a blank.
_OBSERVATIONS = f"""
SELECT visit, start, result, finding, seconds, whole_day,
    CASE WHEN cell <> '' THEN coalesce(number, 0) END AS number,
    CASE WHEN has_choices THEN nullif(cell, '') END AS choice,
    problem IS NOT NULL OR issued_late AS failed, for_repeat
FROM taken JOIN results r ON result = r.rowid
    JOIN findings USING (finding) JOIN visits USING (visit)
WHERE problem IS DISTINCT FROM '{REPLACED}' AND (has_blank OR NOT failed)
ORDER BY visit, "row"
"""


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    """A temporary database, in a private folder because it holds patient data."""
    with TemporaryDirectory(prefix="workup-cohort-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": _MEMORY,
            "threads": 2,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(f"{folder}/extract.duckdb", config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield database
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise CohortError(
                f"There is no room to work in {folder}. Set TMPDIR to a larger disk."
            ) from error


def select(
    database: duckdb.DuckDBPyConnection, catalogue: Catalogue, options: ExtractOptions, id: str
) -> int:
    """From `visits` and `results`, make the tables `taken`, `matches` and `chosen`.

    `id` is the results' id column. Returns the number of cells for which file order had to break a
    tie in time.
    """
    _store_findings(database, catalogue)
    without_window = "r.seconds IS NOT NULL" if options.time else "true"
    in_window = _IN_WINDOW if options.has_window else without_window
    database.execute(_TAKEN.format(id=id, in_window=in_window))
    choices = _Choices(catalogue, options)
    batches = database.sql(_OBSERVATIONS).to_arrow_reader(_BATCH_ROWS)
    rows = chain.from_iterable(
        zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches
    )
    for (visit, start), results in groupby(rows, key=itemgetter(0, 1)):
        choices.add(visit, start, results)
    choices.store(database)
    return choices.ties


def _store_findings(database: duckdb.DuckDBPyConnection, catalogue: Catalogue) -> None:
    """Store the findings. `reach` is the longest delay, in seconds, of a finding's last repeat."""
    latest: dict[str, float] = {}
    reach = dict.fromkeys(catalogue.columns, 0.0)
    for name, repeat in catalogue.repeats.items():
        latest[name] = latest.get(repeat.of, 0) + 60 * repeat.latest
        reach[repeat.original] = max(reach[repeat.original], latest[name])
    findings = {
        "finding": [*catalogue.columns, None],
        "reach": [*(reach[catalogue.original(name)] for name in catalogue.columns), 0.0],
        "has_choices": [*(bool(catalogue.finding(n).choices) for n in catalogue.columns), False],
        "has_blank": [*(catalogue.finding(n).blank_is_result for n in catalogue.columns), False],
    }
    database.from_arrow(pa.table(findings)).to_table("findings")


class _Choices:
    """Which result fills each cell. It holds only numbers, since there may be millions."""

    def __init__(self, catalogue: Catalogue, options: ExtractOptions) -> None:
        self._catalogue, self._options = catalogue, options
        self._visits, self._findings, self._results = array("q"), array("q"), array("q")
        self._failed, self._outside = array("b"), (array("q"), array("q"))
        self.ties = 0

    def add(self, visit: int, start: float | None, results: Iterator[tuple[Any, ...]]) -> None:
        timeline, later = self._timeline(results)
        if start is None:
            # With no window every result is the work-up's own, and none is too old.
            now = since = min((each.time or _EPOCH for each in timeline.values()), default=_EPOCH)
        else:
            now = _EPOCH + timedelta(seconds=start)
            since = now - timedelta(hours=min(self._options.hours_before, 1e6))
        row = row_at(
            timeline, self._catalogue, now, since=since, take=self._options.take or "first"
        )
        for name, id in row.used.items():
            self._visits.append(visit)
            self._findings.append(self._catalogue.column_index[name])
            self._results.append(int(id))
            self._failed.append(timeline[id].not_measured)
        too_old = (id for id, why in row.unused.items() if why is Unused.TOO_OLD)
        for id in later.difference(row.used.values()).union(too_old):
            self._outside[0].append(visit)
            self._outside[1].append(int(id))
        self.ties += self._count_ties(row, timeline)

    def _timeline(self, results: Iterator[tuple[Any, ...]]) -> tuple[Timeline, set[str]]:
        """A visit's results in order, and the ids of late results that can only be repeats."""
        timeline, later = {}, set()
        for _, _, result, finding, seconds, whole_day, number, choice, failed, is_later in results:
            id = str(result)
            timeline[id] = Observation(
                finding=finding,
                value=None if failed else choice or number,
                observed_at=None if seconds is None else _EPOCH + timedelta(seconds=seconds),
                whole_day=whole_day,
                # Results with no time are taken in the order of the file.
                presumed_at=_EPOCH if seconds is None else None,
                status=Standing.NOT_OBTAINED if failed else Standing.STANDS,
            )
            if is_later:
                later.add(id)
        if later:
            begun = {
                each.finding
                for id, each in timeline.items()
                if each.value is not None and id not in later
            }
            for id in later:
                if self._catalogue.original(timeline[id].finding) not in begun:
                    del timeline[id]
        return timeline, later

    def _count_ties(self, row: Row, timeline: Timeline) -> int:
        ties = 0
        for name, others in row.others.items():
            take = self._catalogue.finding(name).take or self._options.take
            if name in row.used and take not in ("lowest", "highest"):
                used = timeline[row.used[name]]
                rivals = (timeline[id] for id in others)
                ties += any(r.time == used.time and r.value != used.value for r in rivals)
        return ties

    def store(self, database: duckdb.DuckDBPyConnection) -> None:
        used = {
            "visit": np.array(self._visits),
            "finding": pa.array(self._catalogue.columns).take(np.array(self._findings)),
            "result": np.array(self._results),
            "failed": np.array(self._failed, bool),
        }
        visits, results = map(np.array, self._outside)
        database.register("used", pa.table(used))
        database.register("outside", pa.table({"visit": visits, "result": results}))
        database.execute(
            """CREATE TABLE chosen AS SELECT result, visit, used.finding, cell, unit, failed
                FROM used JOIN results ON result = results.rowid;
            CREATE VIEW matches AS
                FROM taken ANTI JOIN outside USING (visit, result) WHERE NOT issued_late"""
        )
        database.unregister("used")
