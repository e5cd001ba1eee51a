"""What the analyst says about an extract: its columns, the time window, and which result counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from workup.errors import SettingsError


@dataclass(frozen=True, kw_only=True)
class ExtractOptions:
    """Each field is the flag of `workup cohort` with that name."""

    id: str
    start: str | None = None
    until: str | None = None
    result_id: str | None = None
    code: str | None = None
    value: Sequence[str] = ()
    time: str | None = None
    unit: str | None = None
    status: str | None = None
    comparator: str | None = None
    within_hours: float | None = None
    hours_before: float = 0
    take: Literal["first", "last", "lowest", "highest"] = "first"
    time_format: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def names_results(self) -> bool:
        """Whether any option presupposes a table with a row per result."""
        return any((self.code, self.value, self.unit, self.status, self.comparator, self.start))

    def __post_init__(self) -> None:
        if (self.start is None) != (self.within_hours is None):
            raise SettingsError("--start and --within-hours make the time window. Give both.")
        if self.start is None and (self.time or self.until or self.hours_before):
            raise SettingsError("A time window needs --start and --within-hours.")
        for flag, hours in (
            ("--within-hours", self.within_hours),
            ("--hours-before", self.hours_before),
        ):
            if hours is not None and not 0 <= hours < math.inf:
                raise SettingsError(f"{flag} must be 0 or more, got {hours:g}.")
        try:
            ZoneInfo(self.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise SettingsError(
                f"--timezone must be a name such as Europe/Berlin, got '{self.timezone}'."
            ) from None
