"""Reported results, and which of two results for one finding stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import cast

from workup.advice import Caution
from workup.catalogue import Catalogue, Comparator, Reading, read_quantity
from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.ledger import Ledger

# A result dated further ahead than this is suspect: no clock or time zone is off by so much.
FAR_AHEAD = timedelta(days=1)
# The source of a result that was reported by its finding's name, and not in a hospital message.
DIRECT = 0
_NOTES = {
    "nothing_to_retract": "had no value to retract",
    "value_kept": "keeps its earlier value. Retract it to remove it",
    "older_result_ignored": "has a later result, which stands",
    "undated_result_replaced": "replaced a result that had no time",
    "future_result": "is dated in the future. Check its time",
}


@dataclass(frozen=True)
class Original:
    """A value as it was reported, where that differs from its reading."""

    value: bool | int | float | str | None
    unit: str | None = None
    comparator: Comparator | None = None


@dataclass(frozen=True)
class Result:
    """One checked finding, in the catalogue's unit. A value of None was not obtained."""

    value: int | float | str | None
    comparator: Comparator | None = None
    observed_at: datetime | None = None
    original: Original | None = None
    # An undated result inherits the time of the one that it replaced, so an older one cannot win.
    replaces: datetime | None = None
    # `DIRECT`, or the id of its entry in the ledger. Release 0.1.0 did not store it.
    source: int | None = None

    @property
    def reading(self) -> Reading | None:
        return None if self.value is None else Reading(self.value, self.comparator)


@dataclass(frozen=True)
class Change:
    """What one request reports, with every name checked. It is applied in this order."""

    retract: tuple[str, ...] = ()
    results: dict[str, Result] = field(default_factory=dict)
    available: tuple[str, ...] = ()
    not_pending: tuple[str, ...] = ()
    unavailable: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    # These two replace the session's.
    identity: PatientStatus | None = None
    sources: Ledger | None = None
    budget: float | None = None  # raises the session's

    @property
    def reports_nothing(self) -> bool:
        return replace(self, sources=None) == Change()


def read_result(
    catalogue: Catalogue,
    name: str,
    value: object,
    unit: str | None = None,
    comparator: Comparator | None = None,
    observed_at: datetime | None = None,
) -> Result:
    """Check and convert one reported value, keeping the original. Raises `FindingError`."""
    reading = read_quantity(catalogue, name, value, unit, comparator)
    original = None if value is None else Original(cast(float, value), unit, comparator)
    return as_result(reading, original, observed_at, DIRECT)


def as_result(
    reading: Reading | None, original: Original | None, observed_at: datetime | None, source: int
) -> Result:
    if reading is None:
        return Result(None, None, observed_at, original, source=source)
    if original and original.unit is None and original.value == reading.value:
        original = None
    return Result(reading.value, reading.comparator, observed_at, original, source=source)


def standing_result(old: Result | None, new: Result) -> Result:
    """The one rule for two results of a finding: the later observed, or else the later reported."""
    if old is None or old.value is None:
        return new
    instant = old.observed_at or old.replaces
    if new.value is None or (instant and new.observed_at and new.observed_at < instant):
        return old
    return new if new.observed_at else replace(new, replaces=instant)


def merge(
    standing: dict[str, Result], change: Change, now: datetime
) -> tuple[dict[str, Result], list[Caution]]:
    """The results that stand after a change, and what its sender should know about them."""
    results, notes = dict(standing), []
    for name in change.retract:
        if results.pop(name, None) is None and name not in change.results:
            notes.append(_note("nothing_to_retract", name))
    for name, new in change.results.items():
        old = results.get(name)
        undated = old.reading if old and not old.observed_at else None
        results[name] = standing_result(old, new)
        if results[name] is old and old is not new:
            notes.append(_note("value_kept" if new.value is None else "older_result_ignored", name))
        elif undated and new.observed_at and undated != new.reading:
            notes.append(_note("undated_result_replaced", name))
        if new.observed_at is not None and new.observed_at - now > FAR_AHEAD:
            notes.append(_note("future_result", name))
    return results, notes


def undated_results(catalogue: Catalogue, results: dict[str, Result]) -> Iterator[Caution]:
    """Results from messages that may be past their age limit. A typed value is taken as current."""
    for name, result in results.items():
        if result.source and result.observed_at is None:
            finding = catalogue.finding(name)
            if finding.max_age_days and not finding.from_patient:
                limit = f"{finding.max_age_days:g} days"
                why = f"'{name}' came with no date. Check that it is from the last {limit}."
                yield Caution(code="undated_result", finding=name, message=why)


def _note(code: str, name: str) -> Caution:
    return Caution(code=code, finding=name, message=f"'{name}' {_NOTES[code]}.")
