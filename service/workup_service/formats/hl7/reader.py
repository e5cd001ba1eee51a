"""Reads an HL7 v2 ORU^R01."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo

from workup.catalogue import (
    HL7_STATUSES,
    LOINC,
    SNOMED,
    CodedValue,
    Coding,
    Quantity,
    ResultStatus,
    SentValue,
    Term,
    Unusable,
)
from workup_service.formats.hl7.segments import Segment
from workup_service.intake import (
    HL7_TIME,
    Demographics,
    Message,
    MessageError,
    ReportedResult,
    off_scale,
    read_birth_date,
    read_gender,
    read_time,
)
from workup_service.sessions import Identifier, Patient

# OBR-25 speaks for an order that has no OBX.
_ORDER_STATUSES: dict[str, ResultStatus] = {
    "O": "pending",
    "I": "pending",
    "S": "pending",
    "X": "cancelled",
}
_SYSTEMS = {
    "LN": LOINC,
    "LOINC": LOINC,
    "SCT": SNOMED,
    "HL70136": "http://terminology.hl7.org/CodeSystem/v2-0136",
}
_GENDERS = {"F": "female", "M": "male", "O": "other"}
_SEGMENT_NAME = re.compile(r"[A-Z][A-Z0-9]{2}")
_NULL = '""'


@dataclass(frozen=True)
class _Context:
    """What an OBX inherits from the segments above it."""

    sender: str
    zone: tzinfo
    subject: Patient
    order: Segment
    placer: str = ""
    filler: str = ""


def read_hl7(segments: list[Segment], zone: tzinfo) -> Message:
    """A time with no offset takes that of MSH-7 or, failing that, `zone`."""
    header = segments[0]
    _check_structure(segments)
    try:
        sent_at = read_time(header.first(7), HL7_TIME, zone)
    except Unusable:
        raise MessageError("MSH-7 is not a time of the form YYYYMMDDHHMMSS+ZZZZ.") from None
    if sent_at and sent_at.tzinfo and header.first(7)[-5:-4] in ("+", "-"):
        zone = sent_at.tzinfo
    sender = f"{header.raw(3)}|{header.raw(4)}"
    context = _Context(sender, zone, Patient(), Segment(["OBR"], header.marks))
    return Message(tuple(_items(segments, context)), f"{sender}|{header.raw(10)}", sent_at)


def _check_structure(segments: list[Segment]) -> None:
    if segments[0].components(9, 2) != ["ORU", "R01"]:
        raise MessageError("MSH-9 must be ORU^R01.", "unsupported_message")
    if not segments[0].raw(10):
        raise MessageError("MSH-10, the message's id, is empty.")
    for line, segment in enumerate(segments[1:], 2):
        if segment.name == "MSH":
            raise MessageError("This holds several messages. Send one in each request.")
        # A wrapped line would cut a value short, or hide the PID of another patient.
        if not _SEGMENT_NAME.fullmatch(segment.name):
            raise MessageError(f"Line {line} is not a segment. Write a line break as \\.br\\.")
    if all(segment.name != "PID" for segment in segments):
        raise MessageError("There is no PID segment, so the patient is unknown.", "no_subject")


def _items(segments: list[Segment], context: _Context) -> Iterator[ReportedResult | Demographics]:
    counts = {"PID": 0, "ORC": 0, "OBR": 0, "OBX": 0}
    read = [segment for segment in segments if segment.name in counts]
    blank = context
    for place, segment in enumerate(read):
        counts[segment.name] += 1
        source = f"{segment.name}[{counts[segment.name]}]"
        if segment.name == "PID":
            context = replace(blank, subject=_subject(segment))
            yield _person(segment, source, context.subject)
        elif segment.name == "OBX":
            yield _result(segment, source, context)
        elif segment.name == "OBR":
            common = read[place - 1] if place and read[place - 1].name == "ORC" else segment
            placer, filler = (segment.first(field) or common.first(field) for field in (2, 3))
            context = replace(context, order=segment, placer=placer, filler=filler)
            bare = place + 1 == len(read) or read[place + 1].name != "OBX"
            if bare and (status := _ORDER_STATUSES.get(segment.first(25))):
                yield _report(CodedValue(source, _codings(segment, 4)), status, context)


def _subject(pid: Segment) -> Patient:
    identifiers = set()
    listed = [(*each, "", "", "", "")[:5] for each in pid.repetitions(3)]
    with_record_number = {authority for *_, authority, use in listed if use == "MR"}
    for value, _, _, authority, use in listed:
        # One patient's account or visit number may equal another's record number.
        if use in ("AN", "VN") and authority in with_record_number:
            continue
        name, universal, kind, *_ = map(pid.text, [*authority.split(pid.marks[4]), "", ""])
        systems = {pid.text(authority), name, universal}
        if universal and kind == "ISO":
            systems.add(f"urn:oid:{universal}")
        if pid.text(value):
            identifiers |= {Identifier(system, pid.text(value)) for system in systems if system}
    return Patient(None, tuple(sorted(identifiers)))


def _person(pid: Segment, source: str, subject: Patient) -> Demographics:
    sex = read_gender(_GENDERS.get(pid.first(8).upper()))
    return Demographics(source, subject, read_birth_date(pid.first(7).strip('"'), HL7_TIME), sex)


def _result(obx: Segment, source: str, context: _Context) -> ReportedResult:
    status = HL7_STATUSES.get(obx.first(11).upper())
    if obx.raw(5) == _NULL and status in ("final", "corrected"):
        status = "retracted"
    elif context.order.first(25) == "X" and status not in ("retracted", "unobtainable"):
        status = "cancelled"
    flags = (obx.text(each[0]) for each in obx.repetitions(8))
    part = CodedValue(source, _codings(obx, 3), _value(obx), off_scale(flags))
    report = _report(part, status or "final", context, obx.first(4), obx.first(14).strip('"'))
    if status is None:
        why = Unusable("unknown_status", "OBX-11 does not say whether it can be relied on.")
        return replace(report, fault=why)
    return report


def _report(
    part: CodedValue, status: ResultStatus, context: _Context, sub_id: str = "", at: str = ""
) -> ReportedResult:
    order = context.order
    report = ReportedResult(
        part.source, context.subject, status, (part,), within=_codings(order, 4)
    )
    if number := context.filler or context.placer:
        # The placer's number is there from the start. Several tests may share it, and the filler's.
        placed = f"{context.sender}|{context.placer or number}|{order.first(4)}"
        report = replace(report, key=f"{context.sender}|{number}|{sub_id}", order=placed)
    try:
        observed_at, released_at = (
            read_time(text.strip('"'), HL7_TIME, context.zone)
            for text in (at or order.first(7), order.first(22))
        )
    except Unusable as why:
        return replace(report, fault=why)
    return replace(report, observed_at=observed_at, released_at=released_at, revised_at=released_at)


def _codings(segment: Segment, field: int) -> tuple[Coding, ...]:
    parts = segment.components(field, 12)
    triplets = ((parts[start], parts[start + 2]) for start in (0, 3, 9))
    return tuple(
        Coding(_SYSTEMS.get(system.upper(), system), code) for code, system in triplets if code
    )


def _unit(obx: Segment) -> str | None:
    code, text, system, other_code, _, other_system = obx.components(6, 6)
    if other_code and other_system.upper() == "UCUM" != system.upper():
        return other_code
    return code or text or None


def _value(obx: Segment) -> SentValue:
    kind, unit = obx.first(2).upper(), _unit(obx)
    given = [each for each in obx.repetitions(5) if any(each)]
    if not given or obx.raw(5) == _NULL:
        return None
    if len(given) > 1:
        return Unusable("unsupported_value", "OBX-5 holds more than one value.")
    parts = [obx.text(part) for part in given[0]] + [""] * 9
    if kind in ("CE", "CWE", "CNE", "ID", "IS"):
        texts = (parts[1], parts[4], parts[8], "" if parts[2] else parts[0])
        return Term(_codings(obx, 5), tuple(text for text in texts if text))
    if kind in ("NM", "ST", "TX", "FT") and not any(parts[1:]):
        return Term(texts=(parts[0],), unit=unit)
    if kind == "SN" and not any(parts[2:]):
        return Quantity(parts[1], unit, None if parts[0] in ("", "=") else parts[0])
    return Unusable("unsupported_value", "OBX-5 is not one number, code or text of OBX-2's type.")
