"""Splits an HL7 v2 message into segments, tolerating common departures from the standard."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from workup.messages import MessageError
from workup.text import decode_text

_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{4,5})\1", re.ASCII)
# A byte order mark, MLLP framing bytes and the end-of-file mark of old editors.
_PADDING = "\ufeff\x0b\x1c\x1a\x00 \t"
# These limits keep parsing fast, and are far above what real messages need. Chosen by hand.
_MOST_SEGMENTS = 5000
_MOST_PARTS = _MOST_ESCAPES = 100
LONGEST_NAME = 300
_LINE_END = re.compile(f"[\r\n][\r\n{_PADDING}]*")
_NOT_HL7 = "Send one HL7 v2 message, starting with its MSH segment: MSH|^~\\&|…"
_MSH_18 = re.compile(rb"MSH(\W)(?:(?:(?!\1)[^\r\n])*+\1){16}([\w/ -]+)")
# HL7 table 0211. ASCII is left out, since senders that name it still write accented names.
_CHARSETS = {f"8859/{part}": f"iso8859-{part}" for part in (*range(1, 10), 15)}
_CHARSETS |= {"UNICODE UTF-8": "utf-8", "GB 18030-2000": "gb18030", "BIG-5": "big5"}


@dataclass(frozen=True)
class Segment:
    fields: list[str]
    # Field, component, repetition, escape and subcomponent marks.
    marks: str
    # The encoding of hexadecimal escapes.
    charset: str = "ascii"

    @property
    def name(self) -> str:
        return self.fields[0]

    def raw(self, field: int) -> str:
        return self.fields[field].strip() if field < len(self.fields) else ""

    def repetitions(self, field: int) -> list[list[str]]:
        """Each repetition as its components, which are not yet unescaped."""
        listed = self.raw(field).split(self.marks[2], _MOST_PARTS)
        return [each.split(self.marks[1], _MOST_PARTS) for each in listed]

    def components(self, field: int, count: int) -> list[str]:
        """Exactly `count` components of the first repetition, as text."""
        parts = self.raw(field).partition(self.marks[2])[0].split(self.marks[1], count)
        return [self.text(part[:LONGEST_NAME]) for part in parts[:count]] + [""] * (
            count - len(parts)
        )

    def subcomponents(self, raw: str, count: int) -> list[str]:
        parts = raw.split(self.marks[4], count)
        return [self.text(part[:LONGEST_NAME]) for part in parts[:count]] + [""] * (
            count - len(parts)
        )

    def first(self, field: int) -> str:
        return self.components(field, 1)[0]

    def text(self, raw: str) -> str:
        if self.marks[3] not in raw:
            return raw.strip()
        known = dict(zip("FSRET", self.marks, strict=False)) | {".br": "\n", "H": "", "N": ""}

        def unescape(found: re.Match[str]) -> str:
            if re.fullmatch(r"X([0-9A-Fa-f]{2})+", found[1]):
                return decode_text(bytes.fromhex(found[1][1:]), self.charset, "replace").text
            return known.get(found[1], found[0])

        mark = re.escape(self.marks[3])
        return re.sub(f"{mark}([^{mark}]*){mark}", unescape, raw, count=_MOST_ESCAPES).strip()


def split_message(body: bytes, charset: str | None = None) -> list[Segment]:
    """Split a message into segments. `charset` is the one in the HTTP Content-Type, if any.

    Raises `MessageError` unless the message starts with an MSH segment.
    """
    unframed = body.strip(b"\x0b\x1a\x1c\r\n\x00") if b"MSH" in body else body
    if not charset and (named := _MSH_18.match(unframed)):
        charset = _CHARSETS.get(named[2].decode().strip().upper())
    try:
        text = decode_text(unframed, charset, "replace").text
    except LookupError:
        raise MessageError("The charset in Content-Type is not a known encoding.") from None
    except UnicodeError:
        raise MessageError(_NOT_HL7) from None
    lines = [
        line for each in _LINE_END.split(text, _MOST_SEGMENTS + 2) if (line := each.strip(_PADDING))
    ]
    header = _HEADER.match(lines[0]) if lines else None
    marks = header[1] + header[2] if header else ""
    if not marks or not marks.isascii() or not marks.isprintable() or len(set(marks)) < len(marks):
        raise MessageError(_NOT_HL7)
    if len(lines) > _MOST_SEGMENTS:
        raise MessageError(f"A message may have {_MOST_SEGMENTS} segments.")
    charset = _escapes_charset(text, marks[3], charset)
    segments = [Segment(line.split(marks[0], _MOST_PARTS), marks, charset) for line in lines]
    # MSH-1 is the field separator itself.
    segments[0].fields.insert(1, marks[0])
    return segments


def _escapes_charset(text: str, mark: str, declared: str | None) -> str:
    """The encoding of hexadecimal escapes. Guessing is slow, so it is done once per message."""
    if declared and not declared.startswith(("utf-16", "utf-32")):
        return declared
    escapes = re.finditer(f"{re.escape(mark)}X((?:[0-9A-Fa-f]{{2}}){{1,100}})", text)
    written = (bytes.fromhex(found[1]) for found in islice(escapes, _MOST_SEGMENTS))
    with suppress(UnicodeError):
        if sample := b" ".join(each for each in written if not each.isascii()):
            return decode_text(sample, None, "replace").encoding
    return "utf-8"


def escaped(text: str, marks: str = "|^~\\&") -> str:
    """The text on one line, with its HL7 delimiters escaped."""
    names = zip(marks, "FSRET", strict=False)
    return " ".join(text.split()).translate({ord(s): f"{marks[3]}{n}{marks[3]}" for s, n in names})
