"""Turns bytes into text, for every file and message, and matches names without their accents."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

YES_WORDS, NO_WORDS = ("yes", "true", "y"), ("no", "false", "n")

# Tables and messages hold too few words to tell Windows code pages apart: of 1,100 small Western
# European tables, chardet misread up to a third when one more page, such as cp1250, was allowed.
_WESTERN = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be", "ascii", "cp1252"),
)
_WORLDWIDE = (
    *_WESTERN[:-1],
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)


class Decoded(NamedTuple):
    text: str
    encoding: str
    # Unicode can be recognised from the bytes. A code page that nobody declared is a guess.
    guessed: bool


def decode_text(
    raw: bytes, declared: str | None = None, errors: str = "strict", *, western: bool = True
) -> Decoded:
    """Decode as `declared`, or else as Unicode or a code page: cp1252 if the text is `western`.

    Raises `LookupError` for an unknown encoding, and `UnicodeError` for bytes that do not fit.
    """
    # Imported on first use, so that commands which read no text start quickly.
    import chardet

    encoding = declared or chardet.detect(
        # In capitals, a first column named BMI would be taken for the signature of a BMP image.
        raw.lower(),
        max_bytes=len(raw) + 1,
        include_encodings=_WESTERN if western else _WORLDWIDE,
        compat_names=False,
    ).get("encoding")
    if encoding is None:
        raise UnicodeError("it is not text")
    text = raw.decode(encoding, errors).removeprefix("\ufeff")
    return Decoded(text, encoding, not (declared or encoding.startswith("utf") or raw.isascii()))


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    # Only the accents of European alphabets: in other scripts a mark can make another letter.
    return re.sub("[\u0300-\u0331]", "", unicodedata.normalize("NFD", text))


def known_spelling(name: str, known: Collection[str]) -> str:
    """The one known name that differs from `name` only in accents. Failing that, `name`."""
    if name in known:
        return name
    plain = without_accents(name)
    alike = [other for other in known if without_accents(other) == plain]
    return alike[0] if len(alike) == 1 else name
