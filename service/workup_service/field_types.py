"""The checks on names, notes and times that request bodies and filters share."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field


def _written_as_date(value: object) -> object:
    """Require an ISO date, since Pydantic would read "20240301" as seconds since 1970."""
    if isinstance(value, datetime) or (isinstance(value, str) and value[4:5] == "-"):
        return value
    raise ValueError("write a time with its zone, such as 2026-03-01T09:30:00Z")


def _in_range(value: datetime) -> datetime:
    if not 1800 <= value.year <= 9000:
        raise ValueError("the year is out of range")
    return value


def _printable(value: str) -> str:
    if not value.strip() or "\x00" in value:
        raise ValueError("it cannot be blank or hold a NUL character")
    return value


Time = Annotated[AwareDatetime, BeforeValidator(_written_as_date), AfterValidator(_in_range)]
Name = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_printable)]
Note = Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_printable)]
