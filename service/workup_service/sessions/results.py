"""Reported results, and which of two results for one finding stands."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import cast

from workup.advice import Caution
from workup.catalogue import Catalogue, Comparator, Finding, Reading, read_quantity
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
    "not_obtained": "was not obtained, so it counts as unknown and not as blank",
    "order_cancelled": "came after its order was cancelled. Retract it, or confirm it by entering "
    "it again",
}


@dataclass(frozen=True)
class Original:
    """A value as it was reported, where that differs from its reading."""

    value: bool | int | float | str | None
    unit: str | None = None
    comparator: Comparator | None = None


@dataclass(frozen=True)
class Result:
    """One checked finding, in the catalogue's unit. With no value, it is blank or not obtained."""

    value: int | float | str | None
    comparator: Comparator | None = None
    observed_at: datetime | None = None
    original: Original | None = None
    # An undated result inherits the time of the one that it replaced, so an older one cannot win.
    replaces: datetime | None = None
    # `DIRECT`, or the id of its entry in the ledger. Release 0.1.0 did not store it.
    source: int | None = None
    # A message said that it failed or was not done, so that it is never a blank.
    not_measured: bool = False
    # It was sent after its order was cancelled.
    order_cancelled: bool = False

    @property
    def reading(self) -> Reading | None:
        return None if self.value is None else Reading(self.value, self.comparator)

    def is_evidence(self, finding: Finding) -> bool:
        """It has a value, or is a blank that the catalogue declares to be a result."""
        return self.value is not None or (finding.blank_is_result and not self.not_measured)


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


def unknown_not_blank(catalogue: Catalogue, results: dict[str, Result]) -> list[str]:
    """The findings of tests that were done which have no result, and in a table would be blanks."""
    done = {catalogue.test_of[name].name for name, each in results.items() if each.reading}
    return [
        name
        for name, finding in catalogue.findings.items()
        if finding.blank_is_result
        and catalogue.test_of[name].name in done
        and not (name in results and results[name].is_evidence(finding))
    ]


def doubtful_results(catalogue: Catalogue, results: dict[str, Result]) -> Iterator[Caution]:
    """What a clinician should know about the results from messages, for as long as they stand."""
    for name, result in results.items():
        if result.order_cancelled:
            yield _note("order_cancelled", name)
        if result.not_measured and name in unknown_not_blank(catalogue, results):
            yield _note("not_obtained", name)
        # A typed value is taken as current.
        if result.source and result.observed_at is None:
            finding = catalogue.finding(name)
            if finding.max_age_days and not finding.from_patient:
                limit = f"{finding.max_age_days:g} days"
                why = f"'{name}' came with no date. Check that it is from the last {limit}."
                yield Caution(code="undated_result", finding=name, message=why)


def _note(code: str, name: str) -> Caution:
    return Caution(code=code, finding=name, message=f"'{name}' {_NOTES[code]}.")
