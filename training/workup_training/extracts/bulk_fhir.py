"""Reads a FHIR bulk export, with the reader that the service uses for messages."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import Any

from workup.catalogue import (
    Absent,
    Codebook,
    CodedValue,
    Quantity,
    SentValue,
    Term,
    Unusable,
    unit_key,
)
from workup.messages import (
    Demographics,
    MessageError,
    ReportedResult,
    compare,
    completed_age,
    results_in,
)
from workup.messages.fhir import (
    OperationOutcome,
    id_in,
    kind_of_specimen,
    parse,
    read_fhir,
    resource_type,
)
from workup.times import Precision
from workup_training.extracts.bulk_groups import ExportedVersion, groups_that_matter
from workup_training.extracts.bulk_merges import merged_ids
from workup_training.extracts.ndjson import Resource, resources_in
from workup_training.extracts.readings import Cell, ResultReader, ResultRow, as_batch
from workup_training.tables import Warn, listed

_BATCH_ROWS = 20_000  # rows per batch, chosen by hand to take some tens of MB
_SPECIMEN = re.compile(rb'"resourceType"\s*:\s*"Specimen"')
_ISSUE_CODE = re.compile(r"[a-z-]{1,30}")


class BulkFhir:
    """NDJSON files of Observations, with whatever else was exported beside them."""

    def __init__(
        self, paths: list[Path], reader: ResultReader, zone: tzinfo | None, warn: Warn
    ) -> None:
        self._reader, self._zone, self._warn = reader, zone, warn
        findings = reader.catalogue.findings
        self._wanted = {name: each for name, each in findings.items() if each.from_patient}
        self._patients: dict[str, Demographics] = {}
        self._patient_of: dict[str, str] = {}
        self._merged_ids = merged_ids(paths, zone)
        self._specimens = {
            str(each.get("id")): sys.intern(kind)
            for path in paths
            for _, each in resources_in(path, _SPECIMEN)
            if (kind := kind_of_specimen(each))
        }
        self._of_unknown_specimen: set[str] = set()
        self._groups = groups_that_matter(paths, Codebook("", reader.catalogue), zone)

    def batches(self, path: Path) -> Iterator[Any]:
        errors: Counter[str] = Counter()
        rows = (row for line, each in resources_in(path) for row in self._rows(line, each, errors))
        while batch := list(islice(rows, _BATCH_ROWS)):
            yield as_batch(batch)
        if self._of_unknown_specimen:
            self._warn(
                f"Results of {listed(sorted(self._of_unknown_specimen))} in {path} refer to a "
                "Specimen whose type is in none of the files. Give the export's Specimen file too."
            )
            self._of_unknown_specimen.clear()
        if errors:
            self._warn(
                f"{path} reports {errors.total()} errors in the export ({listed(list(errors))}), "
                "so results may be missing from the cohort. Read it, and export again."
            )

    def patient_of(self, encounter_id: str) -> str | None:
        """The patient of a visit.

        Known only after every file is read, and only if some finding has `from_patient`.
        """
        return self._patient_of.get(encounter_id)

    def details(self, patient_id: str, start: float | None) -> dict[str, Cell]:
        """Age at the visit's start, and sex, where the catalogue takes them from the Patient."""
        patient = self._patients.get(patient_id)
        if patient is None or start is None:
            return {}
        cells, today = {}, datetime.fromtimestamp(start, self._zone or UTC).date()
        sex = patient.birth_sex or patient.sex
        version = ExportedVersion((f"Patient/{patient_id}",), revised_at=patient.revised_at)
        for name, finding in self._wanted.items():
            if self._groups.exclusion(name, version):
                continue
            value: SentValue = sex if finding.from_patient == "sex" else None
            unit = finding.measured_unit
            if value is None and isinstance(born := patient.birth_date, date) and born <= today:
                value = Quantity(completed_age(born, today, unit_key(unit or "")), unit)
            cells[name] = self._reader.cell(name, CodedValue("", (), value), "final")
        return cells

    def _rows(self, line: int, resource: Resource, errors: Counter[str]) -> Iterator[ResultRow]:
        kind = resource_type(resource)
        row = ResultRow(
            row=line,
            id=None,
            time="",
            code="",
            unit="",
            numeric=False,
            finding=None,
            cell=None,
            number=None,
            problem=None,
        )
        if kind == "Observation":
            for each in self._result_rows(row, resource):
                yield each
                # The visit may be listed under another of the patient's records.
                others = self._merged_ids.get(each.id or "", set()) - {each.id}
                yield from (each._replace(id=id, encounter="") for id in sorted(others))
            return
        if kind == "OperationOutcome":
            errors.update(_error_codes(resource))
        elif kind == "Patient" and self._wanted:
            self._note_patient(resource)
        elif kind == "Encounter" and self._wanted:
            patient = id_in(resource.get("subject"), "Patient")
            if patient and resource.get("status") != "entered-in-error":
                self._patient_of[str(resource.get("id"))] = patient
        yield row

    def _note_patient(self, resource: Resource) -> None:
        person = self._read(resource)
        if isinstance(person, Demographics) and (id := person.subject.ref):
            known = self._patients.get(id)
            if known is None or compare(person.revised_at, known.revised_at) >= 0:
                self._patients[id] = person

    def _result_rows(self, row: ResultRow, resource: Resource) -> Iterator[ResultRow]:
        patient = id_in(resource.get("subject"), "Patient")
        row = row._replace(id=patient, encounter=id_in(resource.get("encounter"), "Encounter"))
        result = self._read(resource)
        if not isinstance(result, ReportedResult):
            yield row._replace(problem="It is malformed.")
            return
        if self._wanted and patient and row.encounter and result.status != "retracted":
            self._patient_of.setdefault(row.encounter, patient)
        specimen_id = id_in(resource.get("specimen"), "Specimen")
        row = row._replace(
            time=_time(result),
            specimen=result.specimen or self._specimens.get(specimen_id),
            key=result.key,
            replaces=result.status in ("corrected", "retracted"),
            revised_at=_revised_at(result),
            released_at=result.released_at.timestamp() if result.released_at else None,
        )
        # A panel has no value of its own, so only its components are read.
        own, *components = result.parts
        parts = components if components and isinstance(own.value, Absent | None) else result.parts
        for part in parts:
            for each in self._part_rows(row, result, part):
                if each.finding and specimen_id and not each.specimen:
                    self._of_unknown_specimen.add(each.finding)
                yield each

    def _part_rows(
        self, row: ResultRow, result: ReportedResult, part: CodedValue
    ) -> Iterator[ResultRow]:
        first, value = next(iter(part.codings), None), part.value
        row = row._replace(
            code=f"{first.system}|{first.code}" if first else "",
            unit=(value.unit if isinstance(value, Quantity | Term) else None) or "",
            numeric=isinstance(value, Quantity),
        )
        within = self._groups.contexts_of(result)
        try:
            names = self._reader.findings(part.codings, first.code if first else "", within)
        except Unusable as why:
            yield row._replace(problem=str(why))
            return
        version = ExportedVersion(result.names, result.parents, result.revised_at)
        for name in names:
            if result.status == "retracted" or self._groups.exclusion(name, version):
                cell = self._reader.cell(name, part, "retracted")
            elif result.fault:
                cell = Cell(problem=str(result.fault))
            else:
                cell = self._reader.cell(name, part, result.status)
            yield row._replace(
                finding=name, cell=cell.text, number=cell.number, problem=cell.problem
            )
        if not names:
            yield row

    def _read(self, resource: Resource) -> object:
        try:
            message = read_fhir(resource, self._zone)
        except MessageError:
            return None
        first = message.items[0]
        # The other items are resources contained in the result, such as its report.
        if isinstance(first, ReportedResult) and len(message.items) > 1:
            return next(results_in(message, self._groups.codebook))
        return first


def _time(result: ReportedResult) -> str:
    """The time as it was written: a date stays a date, and no missing offset is guessed."""
    moment = result.observed_at or result.released_at
    if moment is None or result.time_precision < Precision.DAY:
        return ""
    if result.time_precision is Precision.DAY:
        return moment.date().isoformat()
    return (moment.replace(tzinfo=None) if result.time_doubt else moment).isoformat()


def _revised_at(result: ReportedResult) -> float | None:
    """When this version was made.

    A correction with no timestamp counts as later than the original.
    """
    if result.revised_at is None:
        return math.inf if result.status == "corrected" else None
    return result.revised_at.timestamp()


def _error_codes(outcome: Resource) -> list[str]:
    """The codes of an export's errors. Their text is left out, since it may name patients."""
    with suppress(Unusable):
        issues = parse(OperationOutcome, outcome).issue
        codes = (each.code or "" for each in issues if each.severity != "information")
        return [code if _ISSUE_CODE.fullmatch(code) else "unknown" for code in codes]
    return ["unknown"]
