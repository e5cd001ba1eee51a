"""Reads an HL7 v2 message of results, of orders, or of a merge of two patient records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from itertools import pairwise

from workup.catalogue import HL7_STATUSES, CodedValue, ResultStatus, Unusable
from workup.messages import (
    Demographics,
    Item,
    Merge,
    Message,
    MessageError,
    Patient,
    ReportedGroup,
    ReportedResult,
    Skipped,
    specimen_named,
)
from workup.messages.hl7.orders import OrderSegments
from workup.messages.hl7.patients import demographics, patient_in
from workup.messages.hl7.segments import LONGEST_NAME, Segment
from workup.messages.hl7.values import NULL, coded_value
from workup.times import Moment, read_time, read_time_in_message

VERSIONS = (
    *("2.1", "2.2", "2.3", "2.3.1", "2.4", "2.5", "2.5.1"),
    *("2.6", "2.7", "2.7.1", "2.8", "2.8.1", "2.8.2", "2.9"),
)
_EVENTS = {
    "ORU": ("R01",),
    "OUL": ("R21", "R22", "R23", "R24"),
    "ORM": ("O01",),
    "OML": ("O21", "O33", "O35"),
    "ADT": ("A40",),
}
# In these events an order's ORC follows its OBR. In all others it comes first.
_OBR_FIRST = ("R22", "R23", "R24")
# In these events the specimen precedes its orders, and its own OBX segments belong to no order.
_SPECIMEN_FIRST = ("R22", "R23", "O33", "O35")
# OBR-25 for an order with no results yet: received, in the laboratory, or scheduled.
_AWAITED = ("O", "I", "S")
_SEGMENT_NAME = re.compile(r"[A-Z][A-Z0-9]{2}")
# The limit on a patient's identifiers, since each is looked up in the database. Chosen by hand.
_MOST_PATIENT_NUMBERS = 100
_ORDER_DETAIL = Unusable("order_detail", "It describes an order, and is no result.")
# SPM-11 (table 0369) for calibrators, controls, proficiency tests and pooled specimens.
_NOT_A_PATIENTS = frozenset("BCEFGLOQV")
_CONTROL = Unusable("other_context", "SPM-11 says that the specimen is not this patient's own.")


@dataclass
class _Block:
    """An order's segments and its OBX segments, each paired with its position in the message."""

    patient: Patient
    heads: dict[str, tuple[str, Segment]] = field(default_factory=dict)
    results: list[tuple[str, Segment]] = field(default_factory=list)
    # From SPM-17, for results that have no time of their own.
    collected: str = ""
    is_control: bool = False
    # The specimen types, from each SPM-4.
    specimens: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Header:
    segment: Segment
    sender: str
    zone: tzinfo | None
    sent: Moment | None
    places_orders: bool


def read_hl7(
    segments: list[Segment], zone: tzinfo | None, default_authority: str | None = None
) -> Message:
    """Read an HL7 v2 message. Times with no offset are in `zone`. Raises `MessageError`."""
    msh = segments[0]
    kind, event = _type(msh)
    _check_structure(segments)
    try:
        sent = read_time(msh.first(7), zone) if msh.first(7) else None
    except Unusable:
        raise MessageError("MSH-7 is not a time of the form YYYYMMDDHHMMSS+ZZZZ.") from None
    sent_at = sent.stamp if sent else None
    application, facility, number = (msh.raw(place)[:LONGEST_NAME] for place in (3, 4, 10))
    header = _Header(msh, f"{application}|{facility}", zone, sent, kind in ("ORM", "OML"))
    message_id = f"{header.sender}|{number}"
    if kind == "ADT":
        return Message((), message_id, sent_at, tuple(_merges(segments, default_authority)))
    items: list[Item] = []
    blocks = _blocks(segments, event, default_authority)
    if header.places_orders:
        if not any(segment.name == "ORC" and segment.raw(1) for segment in segments):
            raise MessageError("An order needs ORC-1, which says what to do.", "missing_field")
        _share_orc(blocks, has_prior_results=kind == "OML")
    for each in blocks:
        items += [each] if isinstance(each, Demographics) else _items(each, header)
    return Message(tuple(items), message_id, sent_at)


def _type(msh: Segment) -> tuple[str, str]:
    kind, event = msh.components(9, 2)
    # Before version 2.3, a type with one event was often sent alone.
    event = event or {"ORU": "R01", "ORM": "O01"}.get(kind, "")
    if event not in _EVENTS.get(kind, ()):
        known = ", ".join(f"{name}^{'/'.join(events)}" for name, events in _EVENTS.items())
        code = "unsupported_event" if kind in _EVENTS else "unsupported_message"
        raise MessageError(f"MSH-9 must be one of {known}.", code)
    if msh.first(12) not in (*VERSIONS, ""):
        raise MessageError("MSH-12 must be a version from 2.1 to 2.9.", "unsupported_version")
    return kind, event


def _check_structure(segments: list[Segment]) -> None:
    if not segments[0].raw(10):
        raise MessageError("MSH-10, the message's id, is empty.", "missing_field")
    numbers = 0
    for line, segment in enumerate(segments[1:], 2):
        if segment.name == "MSH":
            raise MessageError("This holds several messages. Send one in each request.")
        # A wrapped line would cut a value short, or hide the PID of another patient.
        if not _SEGMENT_NAME.fullmatch(segment.name):
            raise MessageError(f"Line {line} is not a segment. Write a line break as \\.br\\.")
        if field := {"PID": 3, "MRG": 1}.get(segment.name):
            numbers += 1 + segment.raw(field).count(segment.marks[2])
    if numbers > _MOST_PATIENT_NUMBERS:
        raise MessageError(f"A message may have {_MOST_PATIENT_NUMBERS} patient identifiers.")
    if all(segment.name != "PID" for segment in segments):
        raise MessageError("There is no PID segment, so the patient is unknown.", "no_subject")


def _placed(segments: list[Segment]) -> Iterator[tuple[str, Segment]]:
    counts: dict[str, int] = {}
    for segment in segments:
        counts[segment.name] = counts.get(segment.name, 0) + 1
        yield f"{segment.name}[{counts[segment.name]}]", segment


def _merges(segments: list[Segment], authority: str | None) -> Iterator[Merge]:
    pairs = [pair for pair in _placed(segments) if pair[1].name in ("PID", "MRG")]
    if [segment.name for _, segment in pairs] != ["PID", "MRG"] * (len(pairs) // 2):
        raise MessageError("In a merge, each PID must be followed by one MRG.")
    for (source, pid), (_, mrg) in zip(pairs[::2], pairs[1::2], strict=True):
        merge = Merge(patient_in(mrg, 1, authority), demographics(pid, source, authority))
        if not (merge.prior.named and merge.survivor.subject.named):
            why = "PID-3 and MRG-1 each need an identifier with an assigning authority."
            raise MessageError(why, "no_subject")
        yield merge


def _blocks(
    segments: list[Segment], event: str, authority: str | None
) -> list[Demographics | _Block]:
    block = _Block(Patient())
    found: list[Demographics | _Block] = [block]
    leading = "OBR" if event in _OBR_FIRST else "ORC"
    for source, segment in _placed(segments):
        name = segment.name
        if name == "PID":
            person = demographics(segment, source, authority)
            found += (person, block := _Block(person.subject))
        elif name == "SPM":
            if event in _SPECIMEN_FIRST:
                found.append(block := _Block(block.patient))
            block.collected = segment.subcomponents(segment.repetitions(17)[0][0], 1)[0]
            block.specimens += (specimen_named(segment.components(4, 5)),)
            roles = (each[0].upper() for each in segment.repetitions(11))
            block.is_control |= not _NOT_A_PATIENTS.isdisjoint(roles)
        elif name in ("ORC", "OBR"):
            if name == leading or name in block.heads or block.results:
                specimen = block if event in _SPECIMEN_FIRST else _Block(block.patient)
                found.append(block := replace(specimen, heads={}, results=[]))
            block.heads[name] = source, segment
        elif name == "OBX":
            block.results.append((source, segment))
    return found


def _share_orc(blocks: list[Demographics | _Block], *, has_prior_results: bool) -> None:
    """Give an OBR with no ORC the preceding one, since some senders write one ORC for several.

    In an OML message, an OBR with OBX segments is a prior result, and gets no ORC.
    """
    for before, block in pairwise(blocks):
        if isinstance(before, _Block) and isinstance(block, _Block):
            is_order = "OBR" in block.heads and not (has_prior_results and block.results)
            if is_order and "ORC" in before.heads:
                block.heads.setdefault("ORC", before.heads["ORC"])


def _items(block: _Block, header: _Header) -> Iterator[Item]:
    blank = ("", Segment([""], header.segment.marks))
    (orc_place, orc), (obr_place, obr) = (block.heads.get(name, blank) for name in ("ORC", "OBR"))
    order = OrderSegments(obr_place or orc_place, orc, obr, header.sender, header.places_orders)
    group = order.as_group(header.sent.stamp if header.sent else None)
    if group.locator.keys:
        yield ReportedGroup(order.source, block.patient, group)
    if not (block.results or group.status) and order.result_status in _AWAITED:
        yield _result(CodedValue(order.source, order.codings), "pending", block, order, header)
    for source, obx in block.results:
        letter = obx.first(11).upper()
        if header.places_orders or letter == "O":
            yield Skipped.because(source, _ORDER_DETAIL)
            continue
        if block.is_control:
            yield Skipped.because(source, _CONTROL)
            continue
        status = HL7_STATUSES.get(letter)
        if obx.raw(5) == NULL and status in ("final", "corrected"):
            status = "retracted"
        elif order.result_status == "X" and status not in ("retracted", "unobtainable"):
            status = "cancelled"
        yield _result(
            coded_value(obx, source), status, block, order, header, obx.first(4), obx.first(14)
        )


def _specimen(block: _Block) -> str:
    """The specimen type, from SPM-4 or else OBR-15. Empty if the order has several types."""
    if kinds := set(filter(None, block.specimens)):
        return kinds.pop() if len(kinds) == 1 else ""
    if "OBR" not in block.heads:
        return ""
    obr = block.heads["OBR"][1]
    return specimen_named(obr.subcomponents(obr.repetitions(15)[0][0], 2))


def _result(
    part: CodedValue,
    status: ResultStatus | None,
    block: _Block,
    order: OrderSegments,
    header: _Header,
    sub_id: str = "",
    at: str = "",
) -> ReportedResult:
    observed = released = fault = key = placed = None
    try:
        if status is None:
            raise Unusable("unknown_status", "OBX-11 does not say whether it can be relied on.")
        of_order, reported = (text.strip('"') for text in order.times)
        observed, released = (
            read_time_in_message(text, header.zone, header.sent) if text else None
            for text in (at.strip('"') or of_order or block.collected, reported)
        )
    except Unusable as why:
        fault = why
    locator = order.locator
    if number := locator.filler or locator.placer:
        # Orders are told apart by the placer number, which exists before the filler's, and by their
        # code, since several tests may share both numbers.
        key = f"{header.sender}|{number.value}|{sub_id}"
        placed = f"{header.sender}|{(locator.placer or number).value}|{order.code}"
    return ReportedResult(
        part.source,
        block.patient,
        status or "final",
        (part,),
        key=key,
        order=placed,
        namespaces=number.namespaces if number else (),
        parents=(locator, *order.parents) if number else order.parents,
        within=order.within,
        specimen=_specimen(block),
        fault=fault,
    ).timed(observed=observed, released=released, revised=released)
