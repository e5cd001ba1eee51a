"""One result for one finding, in the catalogue's terms."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from workup.catalogue import Comparator, Finding, Reading
from workup.times import TimeDoubt


class Standing(StrEnum):
    """Whether a result can be used. A standing result with no value is a blank, or is unknown."""

    STANDS = "stands"
    NOT_OBTAINED = "not_obtained"  # its measurement failed or was not made, so it is never a blank
    UNREADABLE = "unreadable"
    RETRACTED = "retracted"  # by its sender
    OVERRULED = "overruled"  # a clinician corrected or retracted it
    REPLACED = "replaced"  # by another copy or version of the same result


class Source(StrEnum):
    TYPED = "typed"
    MESSAGE = "message"  # a hospital message, or a row of an extract
    # The patient's registration: the birth date and administrative sex, and the sex at birth.
    PATIENT_DETAILS = "patient_details"
    BIRTH_SEX = "birth_sex"


@dataclass(frozen=True)
class Original:
    """A value as it was reported, kept if conversion or rounding changed it."""

    value: bool | int | float | str | None
    unit: str | None = None
    comparator: Comparator | None = None


@dataclass(frozen=True, slots=True)
class Observation:
    """One version of one result. Sessions store it, so a new field needs a default."""

    # A repeat sample is filed under the repeated finding, unless reported by the repeat's name.
    finding: str
    value: int | float | str | None = None
    comparator: Comparator | None = None
    observed_at: datetime | None = None
    # Only the day is known, and `observed_at` is its start.
    whole_day: bool = False
    time_doubt: TimeDoubt | None = None
    # For a time with no zone, the latest instant it can mean: the message's arrival, less the
    # result's age by the sender's clock.
    taken_by: datetime | None = None
    # When a result with no stated time counts as taken. With neither time, it ranks as the oldest.
    presumed_at: datetime | None = None
    status: Standing = Standing.STANDS
    source: Source = Source.MESSAGE
    original: Original | None = None
    # The id of the result that a clinician corrected to this one.
    corrects: str | None = None
    # It was sent after its order was cancelled.
    order_cancelled: bool = False

    @property
    def reading(self) -> Reading | None:
        return None if self.value is None else Reading(self.value, self.comparator)

    @property
    def time(self) -> datetime | None:
        return self.observed_at or self.presumed_at

    @property
    def has_no_zone(self) -> bool:
        return self.time_doubt is TimeDoubt.NO_ZONE and not self.whole_day

    @property
    def stands(self) -> bool:
        return self.status is Standing.STANDS

    @property
    def is_withdrawn(self) -> bool:
        return self.status in (Standing.RETRACTED, Standing.OVERRULED, Standing.REPLACED)

    @property
    def not_measured(self) -> bool:
        return self.status is Standing.NOT_OBTAINED

    def rejects(self, version: "Observation") -> bool:
        """Whether `version` only resends a value that a clinician has corrected or retracted."""
        is_new_value = version.stands and version.reading != self.reading
        return self.status is Standing.OVERRULED and not is_new_value

    def is_evidence(self, finding: Finding) -> bool:
        """It has a value, or is a blank that the catalogue declares to be a result."""
        return self.stands and (self.value is not None or finding.blank_is_result)
