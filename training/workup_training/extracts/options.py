"""The options of an extract: its columns, the time window, and which result counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from workup.catalogue import Catalogue, Take
from workup.errors import SettingsError
from workup_training.tables import listed

# For each --time-format that counts from admission, the seconds in its unit.
COUNTED_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}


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
    status_means: Sequence[str] = ()
    sample: str | None = None
    comparator: str | None = None
    specimen: str | None = None
    keep_specimen: Sequence[str] = ()
    within_hours: float | None = None
    hours_before: float = 0
    take: Take | None = None
    time_format: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def names_results(self) -> bool:
        """Whether any option presupposes a table of results, as opposed to rows to merge."""
        columns = (self.code, self.value, self.time, self.unit, self.status, self.comparator)
        return any((*columns, self.sample, self.specimen)) or self.has_window

    @property
    def has_window(self) -> bool:
        return self.within_hours is not None

    @property
    def counts_from_admission(self) -> bool:
        return self.time_format in COUNTED_IN

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    def __post_init__(self) -> None:
        has_start = self.start is not None or (self.counts_from_admission and self.has_window)
        if has_start != self.has_window:
            raise SettingsError("--start and --within-hours make the time window. Give both.")
        if not self.has_window and (self.until or self.hours_before):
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

    def refuse_another_take(self, catalogue: Catalogue) -> None:
        takes = {name: catalogue.finding(name).take for name in catalogue.columns}
        if self.take and (others := [n for n in takes if takes[n] not in (None, self.take)]):
            raise SettingsError(
                f"--take {self.take} contradicts the catalogue, which takes another result of "
                f"{listed(others)}. Leave --take out, and state 'findings.<name>.take'."
            )
