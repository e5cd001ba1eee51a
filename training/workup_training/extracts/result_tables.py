"""Reads a table with a row for each result, or a row for each draw and a column per finding."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup.arrays import Bools, Ints
from workup.catalogue import Catalogue, Finding, Unusable
from workup.errors import SettingsError
from workup_training.extracts.omop import holds_concepts, stated_unit
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import SCHEMA, ResultReader
from workup_training.extracts.roles import comparator_of, find_roles, possible_units
from workup_training.extracts.statuses import status_key, status_words, unknown_statuses
from workup_training.extracts.table_cells import CONCEPT, SEPARATOR, CellReader, joined
from workup_training.extracts.times import time_columns, time_texts
from workup_training.extracts.versions import BY_SAMPLE, BY_TIME
from workup_training.tables import (
    Column,
    FilePath,
    TableStream,
    Warn,
    finding_columns,
    identifiers,
    listed,
    means_no_result,
    name_key,
    units_beside,
    without_decimals,
)

_AMOUNT = r"^[<>=≤≥ ]*[-+]?\d"

# For each column of the file that is read, its cells in one batch of rows.
Batch = Mapping[Column, Column]


class ResultTable:
    def __init__(
        self,
        path: FilePath,
        options: ExtractOptions,
        catalogue: Catalogue | None,
        warn: Warn,
        *,
        of_visits: Collection[str] = (),
    ) -> None:
        """Open the table. `of_visits` names visit-level columns, which are not read as results."""
        self._options, self._warn = options, warn
        per_draw = catalogue is not None and not (options.code or options.value)
        named = [options.result_id or options.id, options.code, *options.value, options.time]
        expected = [*filter(None, named), *(catalogue.columns if catalogue and per_draw else ())]
        self._stream = TableStream(path, expected, warn, options.encoding)
        table = self._table = self._stream.first_rows
        found = finding_columns(table, catalogue) if catalogue and per_draw else {}
        self._findings = {name: each for name, each in found.items() if each.name not in of_visits}
        has_values = self._findings or (options.code and options.value)
        if not has_values or (options.has_window and not options.time):
            raise SettingsError(
                f"{path} is a table of results: give its --code, --value and --time. If it has a "
                "column for each finding, give --catalogue and --time."
            )
        self._values = [table.column(name, "--value") for name in options.value]
        self._times = time_columns(table, options.time, "--time") if options.time else []
        self._units = units_beside(table, self._findings)
        given = {
            "id": options.result_id or options.id,
            "code": options.code,
            "sample": options.sample,
        }
        self._columns = {role: table.column(n, f"--{role}") for role, n in given.items() if n}
        self._columns |= self._omop_columns()
        known = [catalogue.label, *catalogue.columns] if catalogue else []
        self._of_visits = list(table.find([*of_visits, *known]).values())
        self._columns |= find_roles(
            table,
            [*self._used, *self._of_visits],
            options,
            warn,
            ids=self._columns["id"],
            code=self._columns.get("code"),
            times=self._times,
        )
        if (unit := self._columns.get("unit")) and holds_concepts(unit):
            self._columns["unit_concept"] = self._columns.pop("unit")
        self._statuses = status_words(options.status_means)
        self._unknown_statuses: set[str] = set()

    @property
    def names(self) -> list[str]:
        """The columns that describe a result, as opposed to its visit."""
        return [column.name for column in self._used if column is not self._columns["id"]]

    @property
    def midnight_is_no_time(self) -> bool:
        """True for OMOP, which writes 00:00:00 where its source had only a date."""
        names = {name_key(name) for name in self._table.names}
        return any(
            f"{table} {part}" in names
            for table in ("measurement", "observation")
            for part in ("datetime", "concept id")
        )

    @property
    def _used(self) -> list[Column]:
        groups = (self._columns.values(), self._findings.values(), self._units.values())
        return [column for group in (*groups, self._values, self._times) for column in group]

    def _omop_columns(self) -> dict[str, Column]:
        wanted = {"unit concept id": "unit_concept"} if self._options.unit != "" else {}
        if any(map(holds_concepts, self._values)):
            wanted["value source value"] = "source_value"
        return {wanted[name]: column for name, column in self._table.find(wanted).items()}

    def batches(self, reader: ResultReader) -> Iterator[Any]:
        cells = CellReader(reader, self._table)
        for batch in self._stream.batches(self._used):
            shared = self._shared(batch)
            read = self._per_draw if self._findings else self._per_result
            yield pa.concat_tables(list(read(batch, shared, cells)))
        if self._unknown_statuses:
            column = self._columns["status"]
            raise unknown_statuses(column.source, column.name, sorted(self._unknown_statuses))
        if cells.assumed and not self._findings and self._options.unit is None:
            explained = [*self._used, *self._of_visits]
            if names := possible_units(self._table, explained, self._columns["code"]):
                raise SettingsError(
                    f"{self._table.source} has no known column of units, but {listed(names)} may "
                    f"hold them. Name it, as in --unit '{names[0]}', or give --unit '' if amounts "
                    "are in the catalogue's units."
                )
            self._warn(
                f"{self._table.source} has no column of units, so the catalogue's was assumed for "
                f"{listed(sorted(cells.assumed))}. If it has one, name it with --unit."
            )

    def _shared(self, batch: Batch) -> Any:
        """The fields that all results in one row share, as an Arrow table."""
        own = {role: batch[column] for role, column in self._columns.items()}
        ids = identifiers(own["id"])
        if "sample" in own:
            own["sample"] = identifiers(own["sample"])
        empty = pa.repeat("", len(ids.rows))
        shared = {
            "row": pa.array(ids.rows, pa.int64()),
            "id": ids.texts.take(ids.codes),
            "time": time_texts([batch[each] for each in self._times]) if self._times else empty,
            "status": pa.repeat("final", len(empty)),
            **dict.fromkeys(("unit", "unit_concept", "comparator", "sample"), empty),
        }
        readers: dict[str, Callable[[str], str | None]] = {
            "unit": _filled,
            "unit_concept": lambda text: _filled(text).removesuffix(".0"),
            "comparator": comparator_of,
            "status": lambda text: self._statuses.get(status_key(text)),
            "sample": str,
            "specimen": str,
        }
        shared |= {role: _each(own[role], read) for role, read in readers.items() if role in own}
        if "status" in own:
            shared["status_word"] = own["status"].texts.take(own["status"].codes)
        if shared["comparator"].null_count:
            texts = own["comparator"].distinct()
            raise own["comparator"].error(
                [at for at, text in enumerate(texts) if comparator_of(text) is None],
                "it is no comparator, such as <, >= or LT. If the column holds something else, "
                "give --comparator ''.",
            )
        return pa.table(shared)

    def _per_result(self, batch: Batch, shared: Any, cells: CellReader) -> Iterator[Any]:
        column = batch[self._columns["code"]]
        codes = without_decimals(column.texts)
        if holds_concepts(column):
            # Concept 0 stands for every test that could not be mapped.
            codes = pc.if_else(pc.equal(codes, "0"), "", codes)
        shared = shared.append_column("code", codes.take(column.codes))
        values, places = self._value(batch), _places_by_finding(cells.reader, codes.to_pylist())
        unmapped = np.ones(len(shared), bool)
        has_units = "unit" in self._columns or "unit_concept" in self._columns
        for name, of_finding in places.items():
            rows = np.flatnonzero(np.isin(column.codes, of_finding))
            unmapped[rows] = False
            yield self._results(name, shared, values, rows, cells, has_units=has_units)
        yield _unmapped(shared, values, unmapped)

    def _per_draw(self, batch: Batch, shared: Any, cells: CellReader) -> Iterator[Any]:
        empty = np.ones(len(shared), bool)
        filled = {
            each: batch[each].matching(".")[batch[each].codes] for each in self._findings.values()
        }
        # A retraction with no values withdraws the whole draw.
        withdrawn = pc.fill_null(pc.equal(shared["status"], "retracted"), False).to_numpy()
        withdrawn = withdrawn & ~np.any(list(filled.values()), axis=0)
        for name, column in self._findings.items():
            values = batch[column]
            if len(rows := np.flatnonzero(filled[column] | withdrawn)):
                empty[rows] = False
                own = shared.append_column("code", pa.repeat(name, len(shared)))
                if name in self._units:
                    units = _each(batch[self._units[name]], _filled)
                    own = own.drop_columns("unit").append_column("unit", units)
                yield self._results(name, own, values, rows, cells, has_units=False)
        yield _as_results(
            {"row": shared["row"].filter(empty), "time": shared["time"].filter(empty)}
        )

    def _results(
        self,
        name: str,
        shared: Any,
        values: Column,
        rows: Ints,
        cells: CellReader,
        *,
        has_units: bool,
    ) -> Any:
        part = {role: shared[role].take(rows).combine_chunks() for role in shared.column_names}
        values = values.at(rows, values.rows[rows])
        if "status_word" in part:
            unknown = part["status_word"].filter(part["status"].is_null())
            self._unknown_statuses.update(unknown.unique().to_pylist())
            part["status"] = pc.fill_null(part["status"], "unknown")
        part |= cells.read(name, values, part, has_units=has_units)
        if "status_word" in part:
            part |= _versions(part)
        else:
            del part["sent"]
        return _as_results(part | {"finding": pa.repeat(name, len(rows))})

    def _value(self, batch: Batch) -> Column:
        """Each row's first filled value."""
        first, *others = (batch[column] for column in self._values)
        if not (others or holds_concepts(first)):
            return first
        texts = pa.repeat("", len(first.rows))
        numbers, unmapped = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
        for column in reversed((first, *others)):
            own, own_numbers = column.texts, column.numbers
            filled = np.array([bool(_filled(text)) for text in column.distinct()], bool)
            if holds_concepts(column):
                zero = column.matching(r"^0(\.0)?$")
                unmapped |= zero[column.codes]
                filled, own_numbers = filled & ~zero, np.full(len(own), np.nan)
                own = pc.replace_substring_regex(own, r"^(\d+)(\.0)?$", rf"{CONCEPT}\1")
                own = pc.if_else(zero, "", own)
            wins = filled[column.codes] | pc.equal(texts, "").to_numpy(zero_copy_only=False)
            texts = pc.if_else(wins, own.take(column.codes), texts)
            numbers = np.where(wins, own_numbers[column.codes], numbers)
        if source := self._columns.get("source_value"):
            # Some sites write concept 0 where there was no answer at all. Its source value shows
            # that.
            unmapped &= pc.not_equal(_each(batch[source], _filled), "").to_numpy(False)
        merged = Column.of(first.source, first.name, texts, first.rows, numbers)
        unmapped &= pc.equal(_each(merged, _filled), "").to_numpy(False)
        texts = pc.if_else(unmapped, f"{CONCEPT}0", texts)
        return Column.of(first.source, first.name, texts, first.rows, numbers)


def _filled(text: str) -> str:
    return "" if means_no_result(text.casefold()) else text


def _each(column: Column, read: Callable[[str], str | None]) -> Any:
    """Apply `read` to each distinct cell, and return an Arrow array with a value for each row."""
    return pa.array(map(read, column.distinct()), pa.string()).take(column.codes)


def _places_by_finding(reader: ResultReader, codes: list[str]) -> dict[str, list[int]]:
    """For each finding, the indices of its codes. One code may feed several findings."""
    places: dict[str, list[int]] = {}
    for place, code in enumerate(codes):
        try:
            names = reader.findings(reader.codings(code), code)
        except Unusable:
            raise SettingsError(
                "The catalogue gives one code to two findings, in different systems, and a table "
                "names no system. Remove one of the two for this extract."
            ) from None
        for name in names:
            places.setdefault(name, []).append(place)
    return places


def _versions(part: dict[str, Any]) -> dict[str, Any]:
    """The key shared by all versions of one result, and which rows replace an earlier version."""
    # A cancelled row with no value is an order that was not carried out, and withdraws nothing.
    withdrawn = pc.and_(pc.equal(part["status"], "cancelled"), pc.not_equal(part["sent"], ""))
    status = pc.if_else(withdrawn, "retracted", part["status"])
    has_sample = pc.not_equal(part["sample"], "")
    return {
        "key": joined(
            pc.if_else(has_sample, BY_SAMPLE, BY_TIME),
            part["id"],
            part["code"],
            part.get("specimen", ""),
            pc.if_else(has_sample, part["sample"], part["time"]),
        ),
        "status": status,
        "replaces": pc.is_in(status, pa.array(["corrected", "retracted"])),
    }


def _unmapped(shared: Any, values: Column, rows: Bools) -> Any:
    """For an unmapped code, read only its units and whether it is numeric, for the draft."""
    part = {name: shared[name].filter(rows) for name in ("row", "id", "time", "code")}
    pairs = joined(shared["unit_concept"], shared["unit"]).filter(rows).combine_chunks()
    pairs = pairs.dictionary_encode()
    units = [
        stated_unit(Finding(), *each.split(SEPARATOR, 1)) for each in pairs.dictionary.to_pylist()
    ]
    part["unit"] = pa.array(units, pa.string()).take(pairs.indices)
    part["numeric"] = pa.array(values.matching(_AMOUNT)[values.codes[rows]])
    return _as_results(part)


def _as_results(columns: Mapping[str, Any]) -> Any:
    count = len(columns["row"])
    return pa.table([columns.get(f.name, pa.nulls(count, f.type)) for f in SCHEMA], schema=SCHEMA)
