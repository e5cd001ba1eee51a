"""Joins visits and results into one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from workup.catalogue import Catalogue, refuse_shared_codes, unit_key
from workup.errors import CohortError, SettingsError
from workup_training.extracts.account import Account, account_of
from workup_training.extracts.bulk_fhir import BulkFhir
from workup_training.extracts.checks import refuse_empty, warn_of_losses
from workup_training.extracts.loading import load_results, load_visits
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import ANY_FINDING, NOT_OBTAINED, ResultReader
from workup_training.extracts.result_tables import ResultTable
from workup_training.extracts.selection import scratch_database, select
from workup_training.extracts.specimens import keep_one_specimen
from workup_training.extracts.times import TimeReader
from workup_training.extracts.versions import fold_versions
from workup_training.extracts.visits import cells_of, columns_of_visits, one_row_each
from workup_training.tables import (
    MINUTES_COLUMN,
    TAKE_COLUMN,
    Warn,
    finding_columns,
    first_bytes,
    listed,
    means_no_result,
    name_key,
    read_table,
)

# Any JSON goes to the FHIR reader. The table reader's errors would quote line 1, which may hold
# patient data.
_JSON = re.compile(rb'\A(\xef\xbb\xbf)?[\s\[]*\{|"resourceType"')


@dataclass(frozen=True)
class BuiltCohort:
    columns: dict[str, Any]  # Arrow text, a cell for each visit
    account: Account


class Extract:
    """Builds a cohort from a table of visits and files of results.

    If `results` is empty, the results are read from the visits' table, which then has several rows
    per id.
    """

    def __init__(
        self,
        visits: Path,
        results: Sequence[Path],
        options: ExtractOptions,
        catalogue: Catalogue | None,
        warn: Warn,
    ) -> None:
        if results and not options.has_window:
            raise SettingsError(
                "Give --start and --within-hours, so that later results stay out of the cohort."
            )
        if catalogue is not None:
            refuse_shared_codes(catalogue)
            options.refuse_another_take(catalogue)
        self._options, self._catalogue, self._warn = options, catalogue, warn
        expected = [name for name in (options.id, options.start, options.until) if name]
        self._visits = read_table(
            visits, expected, warn, encoding=options.encoding, sheet=options.sheet
        )
        # The value is None for a FHIR file.
        self._files: dict[Path, ResultTable | None] = {}
        for path in results:
            if not (start := first_bytes(path, 4096)):
                warn(f"{path} is empty.")
            elif not _JSON.search(start):
                self._files[path] = ResultTable(path, options, catalogue, warn)
            elif options.counts_from_admission:
                raise SettingsError(f"{path} has dates, and --time-format counts from admission.")
            else:
                self._files[path] = None
        if results and not self._files:
            raise CohortError("Every file of results is empty. Export them again.")
        if not results:
            self._split_own_results(visits)

    def _split_own_results(self, path: Path) -> None:
        options, catalogue, own = self._options, self._catalogue, None
        if options.names_results:
            kept = columns_of_visits(self._visits, options, catalogue)
            own = ResultTable(path, options, catalogue, self._warn, of_visits=kept)
            self._files = {path: own}
            if not options.has_window:
                self._warn(
                    "There is no time window, so results from after the diagnosis may leak in."
                )
        self._visits = one_row_each(
            self._visits, options, catalogue, own.names if own else [], self._warn
        )

    def build(self, drafted: Catalogue | None = None) -> BuiltCohort:
        """Build the cohort.

        If no catalogue is given or `drafted`, the account only lists the codes.
        """
        catalogue, options = drafted or self._catalogue, self._options
        columns, count = cells_of(self._visits), len(self._visits.rows)
        if not self._files:
            return BuiltCohort(self._recorded_take() | columns, Account(count, {}, [], []))
        reader = ResultReader(catalogue or ANY_FINDING)
        bulk = [path for path, table in self._files.items() if table is None]
        fhir = BulkFhir(bulk, reader, options.zone, self._warn) if bulk else None
        with scratch_database() as database:
            minutes = self._load(database, reader, fhir)
            if catalogue is not None:
                keep_one_specimen(database, catalogue, options.keep_specimen, self._warn)
            fold_versions(database, self._warn)
            by_encounter = fhir is not None and self._visits_are_encounters(database)
            # Results from a table have no encounter id, so they fall back on their own id.
            id_column = "coalesce(encounter, r.id)" if by_encounter else "r.id"
            if ties := select(database, reader.catalogue, options, id_column):
                self._warn(
                    f"In {ties} cells, different results had the same time, or none. The order of "
                    "the file decided between them."
                )
            account = account_of(database, id_column, count)
            refuse_empty(database, account, options, id_column, drafting=catalogue is None)
            warn_of_losses(database, account, options, id_column, self._warn)
            if catalogue is None:
                return BuiltCohort(columns, account)
            if fhir and any(each.from_patient for each in catalogue.findings.values()):
                _add_patient_details(database, fhir, by_encounter=by_encounter)
            findings, filled = self._findings(database, catalogue)
        if options.until and (catalogue.repeats or catalogue.has_rounds):
            columns[MINUTES_COLUMN] = minutes
        columns |= self._recorded_take() | findings
        return BuiltCohort(columns, replace(account, filled=filled))

    def _load(
        self, database: DuckDBPyConnection, reader: ResultReader, fhir: BulkFhir | None
    ) -> Any:
        """Makes the tables `visits` and `results`. Returns each visit's minutes until --until."""
        times = TimeReader(self._options)
        minutes = load_visits(database, self._visits, self._options, times, self._warn)
        for number, (path, table) in enumerate(self._files.items()):
            load_results(
                database,
                table.batches(reader) if table else fhir.batches(path) if fhir else (),
                times,
                self._options,
                source=str(path),
                number=number,
                midnight_is_no_time=table is not None and table.midnight_is_no_time,
            )
        times.refuse_mixed_zones()
        return minutes

    def _recorded_take(self) -> dict[str, Any]:
        """The --take to record in the cohort if the catalogue does not state it.

        Without that record, the service would take a different result from training.
        """
        take, catalogue = self._options.take, self._catalogue
        if take is None or (
            catalogue and all(catalogue.finding(n).take for n in catalogue.columns)
        ):
            return {}
        return {TAKE_COLUMN: pa.repeat(take, len(self._visits.rows))}

    def _visits_are_encounters(self, database: DuckDBPyConnection) -> bool:
        """Whether the visits' ids are FHIR encounter ids, as opposed to patient ids."""
        [(patients, encounters)] = database.execute(
            """SELECT count_if(id IN (SELECT id FROM results WHERE encounter IS NOT NULL)),
            count_if(id IN (SELECT encounter FROM results)) FROM visits"""
        ).fetchall()
        column = self._visits.column(self._options.id, "--id")
        stated = "encounter" in name_key(column.name) or column.matching("^Encounter/").any()
        if encounters and patients and not stated and not column.matching("^Patient/").any():
            raise CohortError(
                f"The ids in '{column.name}' match both FHIR patients and encounters. Write them "
                "as Patient/123 or Encounter/123."
            )
        return bool(stated or (encounters and not patients))

    def _findings(
        self, database: DuckDBPyConnection, catalogue: Catalogue
    ) -> tuple[dict[str, Any], dict[str, int]]:
        """The column of each finding that the visits lack, and how many of its cells are filled."""
        kept = finding_columns(self._visits, catalogue)
        given = database.execute("SELECT DISTINCT finding FROM chosen WHERE result >= 0").fetchall()
        if twice := [name for name in kept if (name,) in given]:
            raise CohortError(
                f"{self._visits.source} has its own {listed(twice)}, and so do the results. "
                "Remove or rename that column of the visits."
            )
        columns, filled = {}, {}
        for name in (name for name in catalogue.columns if name not in kept):
            chosen = database.sql("FROM chosen WHERE finding = ?", params=[name]).to_arrow_table()
            usable = chosen.filter(pc.invert(chosen["failed"]))
            self._check_units(catalogue, name, usable["unit"].drop_null().unique().to_pylist())
            filled[name] = pc.sum(pc.not_equal(usable["cell"], "")).as_py() or 0
            cells = pc.if_else(chosen["failed"], NOT_OBTAINED, chosen["cell"])
            places = pc.index_in(
                np.arange(len(self._visits.rows)), chosen["visit"].combine_chunks()
            )
            columns[name] = pc.fill_null(cells.take(places), "")
        empty = [name for name in filled if not filled[name]]
        if firsts := [name for name in empty if name not in catalogue.repeats]:
            self._warn(f"No visit has a result for {listed(firsts)}. Check their 'codes'.")
        if repeats := [name for name in empty if name in catalogue.repeats]:
            self._warn(
                f"No visit has a result for {listed(repeats)}. A repeat needs --time with a clock, "
                "and a sample within its test's 'after'."
            )
        return columns, filled

    def _check_units(self, catalogue: Catalogue, name: str, sent: list[str]) -> None:
        finding = catalogue.finding(name)
        units = sorted(
            {unit_key(unit) for unit in sent if not means_no_result(unit.casefold())} - {"1"}
        )
        if finding.measured_unit or catalogue.is_category(name) or not units:
            return
        remedy = f"State 'findings.{name}.unit', and 'conversions' from any other."
        if len(units) > 1:
            raise CohortError(f"The results of '{name}' are in {listed(units)}. {remedy}")
        self._warn(f"The service will refuse '{name}' in {units[0]}, as it has no unit. {remedy}")


def _add_patient_details(
    database: DuckDBPyConnection, fhir: BulkFhir, *, by_encounter: bool
) -> None:
    """Findings that come from the Patient resource, where no result gave them."""
    rows = [
        {"visit": visit, "finding": name, "cell": cell.text, "failed": False}
        for visit, id, start in database.execute("SELECT visit, id, start FROM visits").fetchall()
        if (patient := fhir.patient_of(id) if by_encounter else id)
        for name, cell in fhir.details(patient, start).items()
        if cell.text
    ]
    if rows:
        database.register("details", pa.Table.from_pylist(rows))
        database.execute(
            "INSERT INTO chosen BY NAME FROM details ANTI JOIN chosen USING (visit, finding)"
        )
