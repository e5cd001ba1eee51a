"""Reported results, and which of two results for one finding stands."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, cast

from workup.advice import Caution
from workup.catalogue import Catalogue, Comparator, Reading, read_quantity

# More than any clock drifts, or any time zone is off.
_FAR_AHEAD = timedelta(days=1)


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
    # Replaces the session's record of the hospital messages that it has seen.
    sources: dict[str, Any] | None = None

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
    if value is None:
        return Result(None, observed_at=observed_at)
    original = Original(cast(bool | float | str, value), unit, comparator)
    if reading is None:
        return Result(None, None, observed_at, original)
    as_reported = unit is None and reading.value == value
    return Result(reading.value, reading.comparator, observed_at, None if as_reported else original)


def merge(
    standing: dict[str, Result], change: Change, now: datetime
) -> tuple[dict[str, Result], list[Caution]]:
    """The results that stand after a change, and what its sender should know about them."""
    results, notes = dict(standing), []
    for name in change.retract:
        if results.pop(name, None) is None and name not in change.results:
            notes.append(_note("nothing_to_retract", name, "had no value to retract"))
    for name, new in change.results.items():
        results[name], note = _winner(name, results.get(name), new)
        if note is not None:
            notes.append(note)
        if new.observed_at is not None and new.observed_at - now > _FAR_AHEAD:
            notes.append(_note("future_result", name, "is dated in the future. Check its time"))
    return results, notes


def _winner(name: str, old: Result | None, new: Result) -> tuple[Result, Caution | None]:
    if old is None or old.value is None:
        return new, None
    if new.value is None:
        return old, _note("value_kept", name, "keeps its earlier value. Retract it to remove it")
    instant = old.observed_at or old.replaces
    if new.observed_at is None:
        return replace(new, replaces=instant), None
    if instant is not None and new.observed_at < instant:
        return old, _note("older_result_ignored", name, "has a later result, which stands")
    if old.observed_at is None and old.reading != new.reading:
        return new, _note("undated_result_replaced", name, "replaced a result that had no time")
    return new, None


def _note(code: str, name: str, what: str) -> Caution:
    return Caution(code=code, finding=name, message=f"'{name}' {what}.")
