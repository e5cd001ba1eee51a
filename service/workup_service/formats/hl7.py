"""The acknowledgement of an HL7 v2 message, in the sender's own version."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from workup.messages import MessageError, Skipped
from workup.messages.hl7 import VERSIONS, Segment, escaped
from workup_service.intake import Intake

# HL7 table 0357. These four reject a message (AR). The other conditions are content errors.
_REJECTIONS = {
    "unsupported_message": ("200", "Unsupported message type"),
    "unsupported_event": ("201", "Unsupported event code"),
    "not_production": ("202", "Unsupported processing id"),
    "unsupported_version": ("203", "Unsupported version id"),
}
_CONDITIONS = _REJECTIONS | {
    "invalid_message": ("100", "Segment sequence error"),
    **dict.fromkeys(
        ("no_subject", "missing_field", "missing_unit", "no_value", "undated"),
        ("101", "Required field missing"),
    ),
    **dict.fromkeys(
        ("wrong_type", "not_finite", "invalid_time", "unsupported_value"),
        ("102", "Data type error"),
    ),
    **dict.fromkeys(
        ("unknown_code", "unknown_unit", "unknown_category", "unknown_status"),
        ("103", "Table value not found"),
    ),
    **dict.fromkeys(
        ("other_patient", "no_patient", "identity_conflict"), ("204", "Unknown key identifier")
    ),
}
_OTHER_CONDITION = ("207", "Application internal error")
_ACCEPTED = ("0", "Message accepted")
# Reasons for skipping a result that are no fault of the message.
_ROUTINE = {"pending", "preliminary", "not_obtained", "cancelled", "retracted", "order_detail"}
_ROUTINE |= {"duplicate", "superseded", "overruled", "too_old", "other_context", "result_stands"}
_ROUTINE |= {"outside_window", "session_closed"}
# The number of notes was chosen by hand. The text's limit is the standard's length for MSA-3.
_MOST_NOTES, _LONGEST_TEXT = 200, 80


@dataclass(frozen=True)
class Verdict:
    # Accepted, error or rejected.
    code: Literal["A", "E", "R"]
    text: str
    notes: Sequence[Skipped] = ()
    # The reason, for the audit trail, if the whole message was refused.
    refusal: str | None = None


def verdict_on(intakes: list[Intake]) -> Verdict:
    """The ACK's verdict. It is an error only if all the results for a model were unreadable."""
    if not intakes:
        return Verdict("A", "No unclosed session has this patient, so nothing was used.")
    used = {each.source for intake in intakes for each in intake.used}
    orders = {each.source for intake in intakes for each in intake.orders}
    notes = {
        (note.source, note.finding, note.reason): note
        for intake in intakes
        for note in intake.skipped
        # An item that one session skipped is not reported if another session used it.
        if note.finding or not (note.source in used or note.source in orders)
    }.values()
    results = [note for note in notes if note.finding and note.source.startswith("O")]
    count = sum(source.startswith("O") for source in used)
    failed = results and not count and all(note.reason not in _ROUTINE for note in results)
    skipped = len({note.source for note in notes if note.source.startswith("O")} - used)
    text = f"Results used: {count}. Skipped: {skipped}. Sessions: {len(intakes)}."
    news = (note for note in notes if note.source.startswith("O") or note.reason not in _ROUTINE)
    ranked = sorted(news, key=lambda note: (note.finding is None, note.reason in _ROUTINE))
    text += f" Orders used: {len(orders)}." if orders else ""
    return Verdict("E" if failed else "A", text, ranked[:_MOST_NOTES])


def refusal(error: MessageError) -> Verdict:
    note = Skipped(source="", reason=error.code, message=str(error))
    return Verdict("R" if error.code in _REJECTIONS else "E", str(error), [note], error.code)


def acknowledge(header: Segment, verdict: Verdict, now: datetime) -> str:
    """The ACK. It uses the sender's delimiters, so echoed fields need no escaping."""
    field, join = header.marks[0], header.marks[1].join
    version = header.first(12) if header.first(12) in VERSIONS else "2.5.1"
    mode = "C" if header.first(15) in ("AL", "ER", "SU") else "A"
    kind = ["ACK", _escape(header.components(9, 2)[1][:3], header), "ACK"]
    # Before 2.7 there are four encoding characters.
    marks = header.marks[1:] if version >= "2.7" else header.marks[1:5]
    # In 2.1, hl7apy requires a time's precision: S is seconds.
    sent_at = f"{now:%Y%m%d%H%M%S%z}" + (join(("", "S")) if version == "2.1" else "")
    msh = ["MSH", marks, *(_address(header, place, version) for place in (5, 6, 3, 4))]
    msh += (
        sent_at,
        "",
        join(kind[: 3 if version > "2.3" else 2]).rstrip(header.marks[1]),
    )
    msh += (uuid.uuid4().hex[:20], _escape(header.first(11)[:1], header) or "P", version)
    # MSA-2 is required, even for a message that had no id.
    msa = ["MSA", mode + verdict.code, header.raw(10)[:199] or '""']
    notes = verdict.notes
    if version < "2.7":
        msa.append(_escape(verdict.text, header, _LONGEST_TEXT))
    elif not notes and verdict.code == "A":
        # MSA-3 was withdrawn in 2.7, so the text goes in an informational ERR.
        notes = [Skipped(source="", reason="", message=verdict.text)]
    if version >= "2.5":
        errors = [_error(note, verdict, header) for note in notes]
    else:
        errors = [_early_errors(notes, verdict, header, version)] if notes else []
    segments = [msh, msa, *errors]
    if not all(part.isascii() for segment in segments for part in segment) and version >= "2.5":
        msh += ("", "", "", "", "", "UNICODE UTF-8")
    return "".join(field.join(segment) + "\r" for segment in segments)


def _address(header: Segment, field: int, version: str) -> str:
    """An application or facility field, which has components only from version 2.3."""
    parts = header.components(field, 3 if version >= "2.3" else 1)
    return header.marks[1].join(_escape(part, header) for part in parts).rstrip(header.marks[1])


def _error(note: Skipped, verdict: Verdict, header: Segment) -> list[str]:
    join = header.marks[1].join
    severity = "E" if verdict.code != "A" else "W" if note.reason else "I"
    condition = join((*_condition(note, verdict), "HL70357"))
    place = join(_place(note)) if note.source else ""
    return ["ERR", "", place, condition, severity, note.reason, "", "", _text(note, header)]


def _early_errors(
    notes: Iterable[Skipped], verdict: Verdict, header: Segment, version: str
) -> list[str]:
    """Before 2.5 there is one ERR, whose one field repeats. In 2.1 that field is only a code."""
    listed = []
    for note in notes:
        code, _ = _condition(note, verdict)
        parts = (code, _text(note, header), "HL70357", note.reason, "", "L")
        located = (*_place(note), "", header.marks[4].join(parts))
        listed.append(code if version == "2.1" else header.marks[1].join(located))
    return ["ERR", header.marks[2].join(listed)]


def _condition(note: Skipped, verdict: Verdict) -> tuple[str, str]:
    return _ACCEPTED if verdict.code == "A" else _CONDITIONS.get(note.reason, _OTHER_CONDITION)


def _place(note: Skipped) -> tuple[str, str]:
    name, _, number = note.source.rstrip("]").partition("[")
    return name, number


def _text(note: Skipped, header: Segment) -> str:
    return _escape(f"{note.finding}: {note.message}" if note.finding else note.message, header)


def _escape(text: str, header: Segment, longest: int = 199) -> str:
    """Escape and truncate text without splitting an escape. Before 2.6, the limit is 199."""
    mark = header.marks[3]
    cut = escaped(text[: 2 * longest], header.marks)[:longest]
    return cut if cut.count(mark) % 2 == 0 else cut[: cut.rindex(mark)]
