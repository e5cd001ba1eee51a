"""Reads a FHIR bulk export for `workup cohort`, with the service's own FHIR reader.

It lives here because only the command line may import both the service and the trainer.
"""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, tzinfo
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
from workup.errors import CohortError
from workup.messages import Demographics, MessageError, ReportedResult, completed_age, results_in
from workup.messages.fhir import read_fhir, resource_type
from workup_training.extracts import Cell, ResultReader, ResultRow, as_batch
from workup_training.tables import open_unpacked

_BATCH_LINES = 20_000  # chosen by hand: some tens of MB


class BulkFhir:
    """NDJSON files of Observations, with their Patients and DiagnosticReports if there are any."""

    def __init__(self, paths: list[Path], reader: ResultReader, zone: tzinfo) -> None:
        self._reader, self._zone = reader, zone
        self._codebook = Codebook("", reader.catalogue)
        findings = reader.catalogue.findings
        self._wanted = {name: each for name, each in findings.items() if each.from_patient}
        self._patients: dict[str | None, Demographics] = {}
        # A report or panel can change what its members mean, and is on another line or file.
        contexts = {code.code for each in findings.values() for code in each.not_within}
        self._parents: dict[str, list[Any]] = defaultdict(list)
        for path in paths:
            for _, parent in _resources(path, (b'"hasMember"', b'"DiagnosticReport"')):
                withdrawn = parent.get("status") in ("entered-in-error", "cancelled")
                if withdrawn or any(code in str(parent.get("code")) for code in contexts):
                    for member in (*_list(parent, "hasMember"), *_list(parent, "result")):
                        self._parents[_reference(member)].append(parent)

    def batches(self, path: Path) -> Iterator[Any]:
        resources = _resources(path)
        while lines := list(islice(resources, _BATCH_LINES)):
            yield as_batch([row for line, resource in lines for row in self._rows(line, resource)])

    def details(self, patient_id: str, start: float | None) -> dict[str, Cell]:
        """Age at the visit's start, and sex, where the catalogue takes them from the Patient."""
        patient = self._patients.get(patient_id)
        if patient is None or start is None:
            return {}
        cells, today = {}, datetime.fromtimestamp(start, self._zone).date()
        sex = patient.birth_sex or patient.sex
        for name, finding in self._wanted.items():
            value: SentValue = sex if finding.from_patient == "sex" else None
            unit = finding.measured_unit
            if value is None and isinstance(born := patient.birth_date, date) and born <= today:
                value = Quantity(completed_age(born, today, unit_key(unit or "")), unit)
            cells[name] = self._reader.cell(name, CodedValue("", (), value), "final")
        return cells

    def _rows(self, line: int, resource: dict[str, Any]) -> Iterator[ResultRow]:
        kind = resource_type(resource)
        if kind == "Bundle":
            raise CohortError(
                f"Line {line} is a Bundle. Give NDJSON, with one resource on each line."
            )
        row = ResultRow(line, None, "", "", "", False, None, None, None, None)
        if (
            kind == "Patient"
            and self._wanted
            and isinstance(found := self._read(resource), Demographics)
        ):
            self._patients[found.subject.ref] = found
        if kind != "Observation":
            yield row
            return
        row = row._replace(
            id=_reference(resource.get("subject")), encounter=_reference(resource.get("encounter"))
        )
        result = self._read(resource)
        if not isinstance(result, ReportedResult):
            yield row._replace(problem="It is malformed.")
            return
        row = row._replace(
            id=result.subject.ref or "",
            time=_time(resource, result),
            key=result.key,
            replaces=result.status in ("corrected", "retracted"),
            revised_at=result.revised_at.timestamp() if result.revised_at else None,
            released_at=result.released_at.timestamp() if result.released_at else None,
        )
        # A panel's own code has no value: its components do.
        own, *components = result.parts
        parts = components if components and isinstance(own.value, Absent | None) else result.parts
        for part in parts:
            yield from self._part_rows(row, result, part)

    def _part_rows(
        self, row: ResultRow, result: ReportedResult, part: CodedValue
    ) -> Iterator[ResultRow]:
        first, value = next(iter(part.codings), None), part.value
        row = row._replace(
            code=f"{first.system}|{first.code}" if first else "",
            unit=(value.unit if isinstance(value, Quantity | Term) else None) or "",
            numeric=isinstance(value, Quantity),
        )
        try:
            names = self._reader.findings(part.codings, first.code if first else "", result.within)
        except Unusable as why:
            yield row._replace(problem=str(why))
            return
        for name in names:
            cell = (
                Cell(problem=str(result.fault))
                if result.fault
                else self._reader.cell(name, part, result.status)
            )
            yield row._replace(
                finding=name, cell=cell.text, number=cell.number, problem=cell.problem
            )
        if not names:
            yield row

    def _read(self, resource: dict[str, Any]) -> object:
        parents = self._parents.get(str(resource.get("id")), [])
        entries = [{"resource": each} for each in (resource, *parents)]
        try:
            bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
            message = read_fhir(bundle if parents else resource, self._zone)
        except MessageError:
            return None
        first = message.items[0]
        has_parents = isinstance(first, ReportedResult) and len(message.items) > 1
        return next(results_in(message, self._codebook)) if has_parents else first


def _resources(
    path: Path, marks: tuple[bytes, ...] = (b"",)
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The lines that hold one of the marks, with their numbers."""
    number = 0
    try:
        with io.BufferedReader(open_unpacked(path)) as file:
            for number, line in enumerate(file, 1):
                if line.strip() and any(mark in line for mark in marks):
                    if resource_type(resource := json.loads(line)) is None:
                        raise ValueError
                    yield number, resource
    except (ValueError, RecursionError, OSError):
        raise CohortError(
            f"{path}, line {number or 1}: it is no FHIR resource. NDJSON has a whole one on each "
            "line, in UTF-8. If the file was cut short, export it again."
        ) from None


def _time(resource: dict[str, Any], result: ReportedResult) -> str:
    """A date with no time stays one, since it could be any moment of that day."""
    period = resource.get("effectivePeriod") or {}
    sent = resource.get("effectiveDateTime") or period.get("end") or period.get("start")
    if isinstance(sent, str):
        return sent if len(sent) >= len("2026-12-31") else ""
    moment = result.observed_at or result.released_at
    return moment.isoformat() if moment else ""


def _list(resource: dict[str, Any], name: str) -> list[Any]:
    return found if isinstance(found := resource.get(name), list) else []


def _reference(element: object) -> str:
    """The id at the end of a reference."""
    target = element.get("reference", "") if isinstance(element, dict) else ""
    return str(target).partition("/_history/")[0].rpartition("/")[2]
