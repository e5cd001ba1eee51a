"""A dry run of a site's own messages against a model. It stores nothing, and keeps no value."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from workup.catalogue import CodedValue, Quantity, Term
from workup.errors import SettingsError
from workup.messages import (
    Item,
    Message,
    MessageError,
    Patient,
    ReportedResult,
    Skipped,
    code_name,
    fhir,
    hl7,
)
from workup.model import Model
from workup.text import decode_text
from workup_service.intake import Intake, take_in
from workup_service.sessions import Change, Session, begin
from workup_service.settings import ServiceSettings

# Where a message or a batch's header or trailer begins, also after MLLP framing.
_HL7_START = re.compile(rb"(?<![^\r\n\x0b\xbf])(?=(?:MSH|[FB]HS|[FB]TS)[^\w\s])")
_JSON_SPACE = re.compile(r"\s*")
# So that a row fits a terminal. Chosen by hand.
_LONGEST_TITLE = 50
_DETAILS = "the patient's details"


@dataclass
class MappingCheck:
    """Counts for the printed tables. The comment on each counter lists the parts of its key."""

    files: int = 0
    messages: int = 0
    # Finding, code and unit.
    used: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # Test, and "ordered" or "cancelled".
    orders: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Code, the sender's name for it, and unit.
    unmapped_codes: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # The first name seen for each code, so that one code has one row.
    titles: dict[str, str] = field(default_factory=dict)
    # Finding and unit.
    unmapped_units: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Finding, reason and message.
    skipped: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # File and cause.
    unreadable: Counter[tuple[str, str]] = field(default_factory=Counter)


def check_mapping(model: Model, name: str, path: Path, settings: ServiceSettings) -> MappingCheck:
    """Dry-run each message against an empty session, once for each patient that it names."""
    listed = sorted(path.rglob("*")) if path.is_dir() else [path]
    hidden = (".", "__MACOSX")
    files = [
        file
        for file in listed
        if file.is_file()
        and not any(part.startswith(hidden) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise SettingsError(f"{path} holds no files. Give a folder of HL7 v2 or FHIR messages.")
    check, now = MappingCheck(len(files)), datetime.now(settings.time_zone or UTC)
    blank = begin(model, name, Change(), now=now, tenant="").session
    for file in files:
        for message in _messages(file.read_bytes(), settings):
            if isinstance(message, MessageError):
                check.unreadable[
                    str(file.relative_to(path if path.is_dir() else path.parent)), str(message)
                ] += 1
                continue
            check.messages += 1
            for intake, part in _dry_run(message, blank, model, now):
                _count(check, intake, part)
    return check


def _messages(raw: bytes, settings: ServiceSettings) -> Iterator[Message | MessageError]:
    zone = settings.time_zone
    for piece in _pieces(raw):
        try:
            if isinstance(piece, MessageError):
                raise piece
            if isinstance(piece, bytes):
                yield hl7.read_hl7(hl7.split_message(piece), zone, settings.hl7_default_authority)
            else:
                yield fhir.read_fhir(piece, zone)
        except MessageError as error:
            yield error


def _pieces(raw: bytes) -> Iterator[object]:
    """Split a file into JSON documents or HL7 messages. HL7 stays bytes: each has its encoding."""
    try:
        if b"MSH" not in raw[:1000] or raw.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
            text = decode_text(raw).text
            if text.lstrip().startswith(("{", "[")):
                yield from _documents(text)
                return
            raw = text.encode()
    except (ValueError, RecursionError):
        yield MessageError("It is neither HL7 v2 nor whole JSON.")
        return
    found = [piece for piece in _HL7_START.split(raw) if piece.startswith(b"MSH")]
    yield from found or [MessageError("It is neither HL7 v2 nor FHIR JSON.")]


def _documents(text: str) -> Iterator[object]:
    """One document, a list of them, or one after another as in NDJSON."""
    decoder, text, end = json.JSONDecoder(), text.strip(), 0
    while end < len(text):
        document, end = decoder.raw_decode(text, end)
        yield from document if isinstance(document, list) else [document]
        end += len(space[0]) if (space := _JSON_SPACE.match(text, end)) else 0


def _dry_run(
    message: Message, blank: Session, model: Model, now: datetime
) -> Iterator[tuple[Intake, Message]]:
    by_patient: dict[Patient, list[Item]] = defaultdict(list)
    for item in message.items:
        by_patient[Patient() if isinstance(item, Skipped) else item.subject].append(item)
    for patient, items in by_patient.items():
        part = replace(message, items=tuple(items))
        # A result's age is judged as on the day that its message was sent.
        yield take_in(part, patient, blank, model.catalogue, message.sent_at or now), part


def _count(check: MappingCheck, intake: Intake, message: Message) -> None:
    results = (item for item in message.items if isinstance(item, ReportedResult))
    parts = {part.source: part for result in results for part in result.parts}
    for used in intake.used:
        part = parts.get(used.source)
        code = code_name(part.codings) if part else _DETAILS
        check.used[used.finding, code or "", _unit(part)] += 1
    for order in intake.orders:
        check.orders[order.test, "ordered" if order.pending else "cancelled"] += 1
    for note in intake.skipped:
        part = parts.get(note.source)
        if note.reason == "unknown_code" and (note.code or part):
            code, title = note.code or "", part.title[:_LONGEST_TITLE] if part else ""
            title = check.titles.setdefault(code, title) if code else title
            check.unmapped_codes[code, title, _unit(part)] += 1
        elif note.reason in ("unknown_unit", "missing_unit") and note.finding:
            check.unmapped_units[note.finding, _unit(part)] += 1
        else:
            check.skipped[note.finding or "", note.reason, note.message] += 1


def _unit(part: CodedValue | None) -> str:
    return (part.value.unit or "") if part and isinstance(part.value, Quantity | Term) else ""
