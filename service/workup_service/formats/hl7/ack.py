"""The acknowledgement of an HL7 v2 message."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from workup_service.formats.hl7.segments import Segment
from workup_service.intake import Intake, MessageError, Skipped

Verdict = Literal["A", "E", "R"]  # accepted, error, rejected

# HL7 table 0357.
_CONDITIONS = {
    "invalid_message": ("100", "Segment sequence error"),
    "no_subject": ("101", "Required field missing"),
    "unsupported_message": ("200", "Unsupported message type"),
    "not_production": ("202", "Unsupported processing id"),
    "other_patient": ("204", "Unknown key identifier"),
    "no_patient": ("204", "Unknown key identifier"),
}
_OTHER_CONDITION = ("207", "Application internal error")
_ACCEPTED = ("0", "Message accepted")
# Reasons for skipping a result that are no fault of the message.
_ROUTINE = {"pending", "preliminary", "not_obtained", "cancelled", "retracted"}
_ROUTINE |= {"duplicate", "superseded", "too_old", "other_context"}
_MOST_NOTES = 200


def verdict_on(intakes: list[Intake]) -> tuple[Verdict, str, list[Skipped]]:
    """An error only if it held results for a model and none of them could be read."""
    if not intakes:
        return "A", "No unclosed session has this patient, so nothing was used.", []
    used = {each.source for intake in intakes for each in intake.used}
    notes = {
        (note.source, note.finding, note.reason): note
        for intake in intakes
        for note in intake.skipped
        # What one session's model has no use for, another's may have used.
        if note.finding or note.source not in used
    }.values()
    results = [note for note in notes if note.finding and note.source.startswith("OB")]
    count = sum(source.startswith("OB") for source in used)
    failed = results and not count and all(note.reason not in _ROUTINE for note in results)
    skipped = len({note.source for note in notes if note.source.startswith("OB")} - used)
    text = f"Results used: {count}. Skipped: {skipped}. Sessions: {len(intakes)}."
    news = (note for note in notes if note.source.startswith("OB") or note.reason not in _ROUTINE)
    ranked = sorted(news, key=lambda note: (note.finding is None, note.reason in _ROUTINE))
    return "E" if failed else "A", text, ranked[:_MOST_NOTES]


def refusal(header: Segment, error: MessageError, now: datetime) -> str:
    note = Skipped(source="", reason=error.code, message=str(error))
    return acknowledge(header, "R", str(error), [note], now)


def acknowledge(
    header: Segment, verdict: Verdict, text: str, notes: Iterable[Skipped], now: datetime
) -> str:
    """It uses the sender's own delimiters, so what it echoes needs no escaping."""
    field, component = header.marks[0], header.marks[1]
    mode = "C" if header.first(15) in ("AL", "ER", "SU") else "A"
    segments = [
        [
            *("MSH", header.marks[1:], header.raw(5), header.raw(6), header.raw(3), header.raw(4)),
            *(f"{now:%Y%m%d%H%M%S%z}", ""),
            component.join(("ACK", _escape(header.components(9, 2)[1], header), "ACK")),
            *(uuid.uuid4().hex[:20], header.raw(11) or "P", header.raw(12) or "2.5.1"),
        ],
        ["MSA", mode + verdict, header.raw(10), _escape(text, header)],
        *(_error(note, verdict, header) for note in notes),
    ]
    return "".join(field.join(segment) + "\r" for segment in segments)


def _error(note: Skipped, verdict: Verdict, header: Segment) -> list[str]:
    join = header.marks[1].join
    condition = _ACCEPTED if verdict == "A" else _CONDITIONS.get(note.reason, _OTHER_CONDITION)
    place = join(note.source.rstrip("]").split("["))
    text = f"{note.finding}: {note.message}" if note.finding else note.message
    return [
        *("ERR", "", place, join((*condition, "HL70357")), "W" if verdict == "A" else "E"),
        *(note.reason, "", "", _escape(text, header)),
    ]


def _escape(text: str, header: Segment) -> str:
    mark = header.marks[3]
    table = {
        ord(sign): f"{mark}{name}{mark}" for sign, name in zip(header.marks, "FSRET", strict=False)
    }
    return " ".join(text.split()).translate(table)
