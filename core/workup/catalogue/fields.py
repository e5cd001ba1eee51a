"""The field types and checks that every entry of a catalogue shares."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from workup.errors import suggestion

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def spelling(value: object) -> str:
    """A code or label as text, in which 4, 4.0 and "4" are equal."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def match_key(value: object) -> str:
    """A key for comparing categories that ignores letter case and spacing."""
    text = " ".join(spelling(value).casefold().split())
    # Leading zeros stay, since "007" and "7" can be different codes.
    if NUMBER.fullmatch(text) and not text.isdigit():
        return spelling(float(text))
    return text


def _as_text(value: object) -> object:
    return spelling(value) if isinstance(value, str | int | float) else value


def as_list(value: object) -> object:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Amount = Annotated[Number, Field(ge=0, le=1e12)]


Place = tuple[str | int, ...]  # the keys and positions that lead to an entry of a file


class EntryError(ValueError):
    """A fault in one entry, found by a check that compares several entries."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class CatalogueEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Code(CatalogueEntry):
    system: Text
    code: Text
    display: str | None = None


def refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {what} '{name}' appears {count} times")


def require_known(where: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise ValueError(f"{where} names '{name}', which is unknown. {suggestion(name, known)}")
