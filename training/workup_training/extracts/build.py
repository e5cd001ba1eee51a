"""Joins visits and results into one table."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any, Protocol
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from workup.catalogue import Catalogue, parse_catalogue, unit_key
from workup.errors import CohortError, SettingsError
from workup_training.extracts.account import Account
from workup_training.extracts.long_tables import LongTable, without_decimals
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import NOT_OBTAINED, SCHEMA, Cell, ResultReader
from workup_training.extracts.selection import scratch_database, select
from workup_training.extracts.times import TimeReader
from workup_training.extracts.visits import cells_of, one_row_each
from workup_training.tables import (
    Warn,
    first_bytes,
    listed,
    means_no_result,
    name_key,
    read_table,
)

_HOUR = 3600
# All JSON goes to the FHIR reader, whose errors quote nothing. A table's would quote line 1.
_JSON = re.compile(rb'\A(\xef\xbb\xbf)?[\s\[]*\{|"resourceType"')
# Each file's rows are numbered from a multiple of this, so that no two rows share a number.
_ROWS_IN_A_FILE = 10**12
# Stands in while there is no catalogue. It must have a finding, which no code will match.
_NO_FINDINGS = parse_catalogue(
    {"label": "(label)", "tests": [{"name": "(none)", "columns": "(none)", "cost": 0}]}
)


class FhirFiles(Protocol):
    """Reads FHIR's NDJSON. The command line supplies it, since the FHIR reader is the service's."""

    def batches(self, path: Path) -> Iterator[Any]: ...

    def details(self, patient_id: str, start: float | None) -> dict[str, Cell]: ...


@dataclass(frozen=True)
class BuiltCohort:
    columns: dict[str, Any]  # Arrow text, a cell for each visit
    account: Account


class Extract:
    """With no `results`, the visits' own table holds them, in several rows for each id."""

    def __init__(
        self,
        visits: Path,
        results: Sequence[Path],
        options: ExtractOptions,
        fhir: Callable[[list[Path], ResultReader, tzinfo], FhirFiles],
        warn: Warn,
    ) -> None:
        if results and not options.start:
            raise SettingsError(
                "Give --start and --within-hours, so that later results stay out of the cohort."
            )
        self._options, self._warn = options, warn
        expected = [name for name in (options.id, options.start, options.until) if name]
        self._visits = read_table(
            visits, expected, warn, encoding=options.encoding, sheet=options.sheet
        )
        self._read_fhir = fhir
        # A FHIR file has no table.
        self._files: dict[Path, LongTable | None] = {}
        for path in results:
            if start := first_bytes(path, 4096):
                self._files[path] = None if _JSON.search(start) else LongTable(path, options, warn)
            else:
                warn(f"{path} is empty.")
        if results and not self._files:
            raise CohortError("Every file of results is empty. Export them again.")
        if not results:
            own = LongTable(visits, options, warn) if options.names_results else None
            self._files = {visits: own} if own else {}
            self._visits = one_row_each(self._visits, options, own.names if own else [], warn)
            if own and not options.start:
                warn("There is no time window, so results from after the diagnosis may leak in.")

    def build(self, catalogue: Catalogue | None) -> BuiltCohort:
        """With no catalogue no finding is filled, and the account lists the codes."""
        columns, count = cells_of(self._visits), len(self._visits.rows)
        if not self._files:
            if catalogue is not None:
                self._warn("--catalogue is not used when rows are only merged.")
            return BuiltCohort(columns, Account(count, {}, [], []))
        reader = ResultReader(catalogue or _NO_FINDINGS)
        zone = ZoneInfo(self._options.timezone or "UTC")
        bulk = [path for path, table in self._files.items() if table is None]
        fhir = self._read_fhir(bulk, reader, zone) if bulk else None
        with scratch_database() as database:
            times = TimeReader(database, self._options)
            self._load_visits(database, times)
            self._load_results(database, times, reader, fhir)
            times.check_zones(self._warn)
            self._load_ages(database, reader.catalogue)
            id_column = self._id_column(database) if fhir else "r.id"
            account = select(database, self._options, id_column, count)
            self._check(database, account, id_column)
            if catalogue is not None:
                if fhir and any(each.from_patient for each in catalogue.findings.values()):
                    self._add_details(database, fhir, id_column)
                findings = self._findings(database, catalogue)
                filled = {
                    name: pc.sum(pc.not_equal(cells, "")).as_py()
                    for name, cells in findings.items()
                }
                for name in findings:
                    if catalogue.finding(name).blank_is_result:
                        findings[name] = self._with_failures(database, name, findings[name])
                if empty := [name for name in filled if not filled[name]]:
                    self._warn(f"No visit has a result for {listed(empty)}. Check their 'codes'.")
                columns, account = columns | findings, replace(account, filled=filled)
        return BuiltCohort(columns, account)

    def _load_visits(self, database: DuckDBPyConnection, times: TimeReader) -> None:
        table, options = self._visits, self._options
        column = table.column(options.id, "--id")
        ids = without_decimals(column.texts).take(column.codes)
        ids = pc.replace_substring_regex(ids, "^(Patient|Encounter)/", "")
        start = self._times(times, options.start, "--start")
        decided = self._times(times, options.until, "--until")
        for name, cells, effect in (
            (options.id, pc.if_else(pc.equal(ids, ""), None, ids), "get no results"),
            (options.start, start, "get no results"),
            (options.until, decided, "are limited by the window alone"),
        ):
            if name and cells.null_count:
                self._warn(f"{cells.null_count} visits have an empty '{name}', and {effect}.")
        visits = pa.table(
            {"visit": np.arange(len(ids)), "id": ids, "start": start, "decided": decided}
        )
        database.from_arrow(visits).filter("id <> ''").select(
            f"*, start + {(options.within_hours or 0) * _HOUR} AS stop"
        ).to_table("visits")

    def _times(self, times: TimeReader, name: str | None, flag: str) -> Any:
        table = self._visits
        if name is None:
            return pa.nulls(len(table.rows), pa.float64())
        column = table.column(name, flag)
        moments = times.read(table.source, flag, table.rows, column.texts.take(column.codes))
        if days := pc.sum(moments["whole_day"]).as_py():
            self._warn(
                f"{days} visits have a date and no time in '{name}'. It was taken as 00:00, at the "
                "start of that day."
            )
        return moments["seconds"]

    def _load_results(
        self,
        database: DuckDBPyConnection,
        times: TimeReader,
        reader: ResultReader,
        fhir: FhirFiles | None,
    ) -> None:
        def stored(batch: Any, path: Path, number: int) -> Any:
            moments = times.read(
                str(path), "--time", batch["row"], batch["time"].combine_chunks(), strict=False
            )
            for name in moments.column_names:
                batch = batch.append_column(name, moments[name])
            return database.from_arrow(batch).select(
                f'* EXCLUDE (time) REPLACE ("row" + {number * _ROWS_IN_A_FILE} AS "row")'
            )

        stored(SCHEMA.empty_table(), Path(), 0).to_table("results")
        for number, (path, table) in enumerate(self._files.items()):
            for batch in table.batches(reader) if table else fhir.batches(path) if fhir else ():
                stored(batch, path, number).insert_into("results")

    def _load_ages(self, database: DuckDBPyConnection, catalogue: Catalogue) -> None:
        """How long before the start each finding's result may date from."""
        before = self._options.hours_before * _HOUR
        ages: dict[str | None, float] = {None: before}
        for name in catalogue.columns:
            days = catalogue.finding(name).max_age_days
            ages[name] = min(before, days * 24 * _HOUR) if days else before
        table = pa.table({"finding": pa.array(ages, pa.string()), "before": list(ages.values())})
        database.from_arrow(table).to_table("ages")

    def _id_column(self, database: DuckDBPyConnection) -> str:
        """A FHIR result names a patient and an encounter. The visits' ids may be either."""
        [(patients, encounters)] = database.execute(
            """SELECT count_if(id IN (SELECT id FROM results WHERE encounter IS NOT NULL)),
            count_if(id IN (SELECT encounter FROM results)) FROM visits"""
        ).fetchall()
        column = self._visits.column(self._options.id, "--id")
        stated = "encounter" in name_key(column.name) or column.matching("^Encounter/").any()
        if encounters and patients and not stated:
            self._warn(
                f"'{column.name}' was matched to FHIR patients, though it also matches encounters. "
                "To match those, write the ids as Encounter/123."
            )
        by_encounter = encounters and (stated or not patients)
        # A table's results, given beside the FHIR files, have only the one id.
        return "coalesce(encounter, r.id)" if by_encounter else "r.id"

    def _add_details(self, database: DuckDBPyConnection, fhir: FhirFiles, id_column: str) -> None:
        """Findings that come from the Patient resource, where no result gave them."""
        visits = database.execute(
            f"""SELECT visit, coalesce(min(r.id), v.id), start FROM visits v
            LEFT JOIN results r ON {id_column} = v.id GROUP BY visit, v.id, start"""
        ).fetchall()
        rows = [
            {"visit": visit, "finding": name, "cell": cell.text}
            for visit, patient, start in visits
            for name, cell in fhir.details(patient, start).items()
            if cell.text
        ]
        if rows:
            database.register("details", pa.Table.from_pylist(rows))
            database.execute(
                "INSERT INTO chosen BY NAME FROM details ANTI JOIN chosen USING (visit, finding)"
            )

    def _check(self, database: DuckDBPyConnection, account: Account, id_column: str) -> None:
        rows = account.rows
        if rows["unknown visit"] + rows["not a result"] == sum(rows.values()):
            raise CohortError(
                f"No result has the '{self._options.id}' of any visit. Check that both files "
                "spell it alike, leading zeros included, or give --result-id."
            )
        [(unmatched,)] = database.execute(
            f"SELECT count(*) FROM visits v ANTI JOIN results r ON {id_column} = v.id"
        ).fetchall()
        if unmatched and rows["unknown visit"]:
            self._warn(
                f"{unmatched} visits have no result at all, and {rows['unknown visit']} results "
                "have no visit. Check that both files spell the ids alike."
            )
        [(undated, days, tied)] = database.execute(
            """SELECT count_if(seconds IS NULL AND id IS NOT NULL), count_if(whole_day),
            (SELECT count_if(tied) FROM chosen) FROM results WHERE finding IS NOT NULL"""
        ).fetchall()
        if undated and self._options.start:
            self._warn(f"{undated} results have no time that can be read, and are unusable.")
        if days:
            self._warn(
                f"{days} results have a date and no time. Each counts only if the window outlasts "
                "that whole day."
            )
        [(late,)] = database.execute(
            """SELECT count(DISTINCT "row") FROM taken JOIN results r ON result = r.rowid
            WHERE issued_late AND finding IS NOT NULL AND problem IS NULL"""
        ).fetchall()
        if late:
            self._warn(
                f"{late} results were taken in a visit's window and issued after it, so they were "
                "left out. If they were known in time, lengthen the window."
            )
        if tied and self._options.take in ("first", "last"):
            self._warn(
                f"In {tied} cells, different results had the same time. The {self._options.take} "
                "in the file was taken."
            )

    def _findings(self, database: DuckDBPyConnection, catalogue: Catalogue) -> dict[str, Any]:
        kept = self._visits.find(catalogue.columns)
        given = database.execute("SELECT DISTINCT finding FROM chosen WHERE result >= 0").fetchall()
        if twice := [name for name in kept if (name,) in given]:
            raise CohortError(
                f"{self._visits.source} has its own {listed(twice)}, and so do the results. "
                "Remove or rename that column of the visits."
            )
        columns = {}
        for name in (name for name in catalogue.columns if name not in kept):
            chosen = database.sql("FROM chosen WHERE finding = ?", params=[name]).to_arrow_table()
            self._check_units(catalogue, name, chosen["unit"].drop_null().unique().to_pylist())
            places = pc.index_in(
                np.arange(len(self._visits.rows)), chosen["visit"].combine_chunks()
            )
            columns[name] = pc.fill_null(chosen["cell"].take(places), "")
        return columns

    def _with_failures(self, database: DuckDBPyConnection, name: str, cells: Any) -> Any:
        """A result that is unusable, or was still awaited, must not pass for a blank."""
        failed = database.execute(
            """SELECT DISTINCT visit FROM taken JOIN results r ON result = r.rowid
            ANTI JOIN chosen USING (visit, finding) WHERE finding = ?""",
            [name],
        ).fetchnumpy()["visit"]
        if len(failed):
            self._warn(
                f"{len(failed)} cells of '{name}' say '{NOT_OBTAINED}': the result is unusable or "
                "came too late, and an empty cell would be its blank. Settle them before training."
            )
        return pc.if_else(np.isin(np.arange(len(cells)), failed), NOT_OBTAINED, cells)

    def _check_units(self, catalogue: Catalogue, name: str, sent: list[str]) -> None:
        finding = catalogue.finding(name)
        units = sorted(
            {unit_key(unit) for unit in sent if not means_no_result(unit.casefold())} - {"1"}
        )
        if finding.measured_unit or finding.choices or name in catalogue.categorical or not units:
            return
        remedy = f"State 'findings.{name}.unit', and 'conversions' from any other."
        if len(units) > 1:
            raise CohortError(f"The results of '{name}' are in {listed(units)}. {remedy}")
        self._warn(f"The service will refuse '{name}' in {units[0]}, as it has no unit. {remedy}")
