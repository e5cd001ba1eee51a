"""Splits an HL7 v2 message into segments, as senders really write it."""

import json
import re
from dataclasses import dataclass

import hl7

from workup_service.intake import MessageError

_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{4,5})\1", re.ASCII)
# A byte order mark, the framing of the TCP protocol and the end-of-file mark of old editors.
_PADDING = "\ufeff\x0b\x1c\x1a\x00 \t"
_MOST_SEGMENTS = 5000


@dataclass(frozen=True)
class Segment:
    fields: list[str]
    # Field, component, repetition, escape and subcomponent marks.
    marks: str

    @property
    def name(self) -> str:
        return self.fields[0]

    def raw(self, field: int) -> str:
        return self.fields[field].strip() if field < len(self.fields) else ""

    def repetitions(self, field: int) -> list[list[str]]:
        """Each repetition as its components, which are not yet unescaped."""
        return [each.split(self.marks[1]) for each in self.raw(field).split(self.marks[2])]

    def components(self, field: int, count: int) -> list[str]:
        """Exactly `count` components of the first repetition, as text."""
        return [self.text(part) for part in (self.repetitions(field)[0] + [""] * count)[:count]]

    def first(self, field: int) -> str:
        return self.components(field, 1)[0]

    def text(self, raw: str) -> str:
        # The parser's own unescaping writes the field to the log when it meets a bad escape.
        known = dict(zip("FSRET", self.marks, strict=False)) | {".br": "\n", "H": "", "N": ""}

        def unescape(found: re.Match[str]) -> str:
            if re.fullmatch(r"X([0-9A-Fa-f]{2})+", found[1]):
                return _decode(bytes.fromhex(found[1][1:]))
            return known.get(found[1], found[0])

        mark = re.escape(self.marks[3])
        return re.sub(f"{mark}([^{mark}]*){mark}", unescape, raw).strip()


def split_message(body: bytes) -> list[Segment]:
    """Raises `MessageError` unless it starts with a message header."""
    lines = [line.strip(_PADDING) for line in re.split(r"[\r\n]+", _text(body))]
    text = "\r".join(line for line in lines if line)
    header = _HEADER.match(text)
    marks = header[1] + header[2] if header else ""
    if not marks or not marks.isascii() or not marks.isprintable() or len(set(marks)) < len(marks):
        raise MessageError("Send one HL7 v2 message, starting with its MSH segment: MSH|^~\\&|…")
    if text.count("\r") >= _MOST_SEGMENTS:
        raise MessageError(f"A message may have {_MOST_SEGMENTS} segments.")
    return [Segment([str(field) for field in each], marks) for each in hl7.parse(text)]


def _text(body: bytes) -> str:
    encoding = json.detect_encoding(body)
    return _decode(body) if encoding.startswith("utf-8") else body.decode(encoding, "replace")


def _decode(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
