"""Every result that messages have given a session, so that late and repeated ones do no harm.

A ledger is stored with its session, and must stay readable by later releases.
"""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from workup.catalogue import Comparator, ResultStatus, Unusable

# How far a result has come. A version that has come less far is older, whenever it arrives.
_PROGRESS: dict[ResultStatus, int] = {
    "pending": 0,
    "preliminary": 1,
    "verified": 2,
    "final": 2,
    "unobtainable": 2,
    "cancelled": 2,
    "corrected": 3,
    "retracted": 4,
}
_LONGEST_SERIES = 200


class Version(BaseModel):
    """One version of one result for one finding. The value is as it was sent."""

    status: ResultStatus
    value: int | float | str | bool | None = None
    unit: str | None = None
    comparator: Comparator | None = None
    observed_at: datetime | None = None
    released_at: datetime | None = None
    revised_at: datetime | None = None
    sent_at: datetime | None = None
    order: str | None = None
    # The fingerprints of this version and those before it, each with that of its delivery.
    seen: dict[str, str] = {}
    follows_final: bool = False
    arrival: int = 0

    @property
    def counts(self) -> bool:
        return self.status in ("final", "corrected") and self.value is not None

    @property
    def instant(self) -> datetime | None:
        """When it was observed or, failing that, released."""
        return self.observed_at or self.released_at

    def stamped(self, message_id: str) -> Self:
        instant = self.observed_at and self.observed_at.timestamp()
        content = repr((self.status, self.value, self.unit, self.comparator, instant))
        delivery = repr((message_id, self.revised_at and self.revised_at.timestamp()))
        return self.model_copy(update={"seen": {_fingerprint(content): _fingerprint(delivery)}})


class Ledger(BaseModel):
    # By finding, then by the key of the result. An order may hold a series of measurements.
    results: dict[str, dict[str, list[Version]]] = {}
    arrivals: int = 0

    def versions(self, finding: str) -> list[Version]:
        """The standing version of each result, in order of arrival."""
        series = self.results.get(finding, {}).values()
        return sorted((each for kept in series for each in kept), key=lambda each: each.arrival)

    def standing(self) -> Iterator[tuple[str, str, Version]]:
        """Every standing version, after its finding and its key."""
        for finding, by_key in self.results.items():
            for key, series in by_key.items():
                yield from ((finding, key, version) for version in series)

    def findings_with(self, key: str) -> list[str]:
        return [finding for finding, by_key in self.results.items() if key in by_key]

    def add(self, finding: str, key: str, new: Version, key_is_unique: bool) -> Version:
        """Put a stamped version in the place of the one before it. Raises `Unusable` if old."""
        series = self.results.setdefault(finding, {}).setdefault(key, [])
        old = _version_before(series, new, key_is_unique)
        if old is not None:
            _refuse_if_older(new, old)
            series[:] = [each for each in series if each is not old]
            new = _succeed(new, old)
        elif len(series) == _LONGEST_SERIES:
            raise Unusable("too_many", f"One order may give a finding {_LONGEST_SERIES} times.")
        self.arrivals += 1
        new.arrival = self.arrivals
        series.append(new)
        return new


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _version_before(series: list[Version], new: Version, key_is_unique: bool) -> Version | None:
    for old in series:
        if new.seen.keys() & old.seen.keys():
            return old
    for old in series:
        if old.observed_at == new.observed_at:
            return old
    if not series or (not key_is_unique and _is_another_measurement(new, series[-1])):
        return None
    return series[-1]


def _is_another_measurement(new: Version, last: Version) -> bool:
    """Under one order, but at another time."""
    if not (new.observed_at and last.observed_at and new.status in ("final", "unobtainable")):
        return False
    if last.status != "corrected":
        return last.status == "final"
    # One that was sent before the correction may be the original, whose time was wrong.
    same_message = not set(new.seen.values()).isdisjoint(last.seen.values())
    return same_message or _compare(new.sent_at, last.sent_at) > 0


def _refuse_if_older(new: Version, old: Version) -> None:
    revised = _compare(new.revised_at, old.revised_at)
    order = revised or _compare(new.sent_at, old.sent_at)
    [(content, delivery)] = new.seen.items()
    if content in old.seen:
        # A value may be corrected and then corrected back, or an error undone at its source.
        corrected_back = new.status == old.status and new.status in ("corrected", "preliminary")
        if old.seen[content] != delivery and (revised > 0 or (corrected_back and order > 0)):
            return
        raise Unusable("duplicate", "It was received before.")
    step = _PROGRESS[new.status] - _PROGRESS[old.status]
    if step == 0 and new.status == old.status == "final":
        order = revised or _compare(new.observed_at, old.observed_at) or order
    if not (step > 0 or (step == 0 and order >= 0) or revised > 0 or _reissues(new, old, order)):
        raise Unusable("superseded", "A later version of this result was received before it.")


def _reissues(new: Version, old: Version, order: int) -> bool:
    """A laboratory may delete a result and send another. The deleted one may also just be late."""
    if old.status != "retracted" or len(old.seen) == 1:
        return False
    return order > 0 or (order == 0 and old.follows_final and new.status == "final")


def _succeed(new: Version, old: Version) -> Version:
    inherited: dict[str, object] = {
        "seen": old.seen | new.seen,
        "follows_final": old.follows_final or old.status == "final",
        "observed_at": new.observed_at or old.observed_at,
    }
    if old.counts:
        # Correcting an old result does not make it the latest.
        inherited["released_at"] = old.released_at
    if new.status == "verified":
        kept = old.status in ("preliminary", "final")
        inherited |= old.model_dump(include={"value", "unit", "comparator"}) if kept else {}
        inherited["status"] = "final"
    return new.model_copy(update=inherited)


def _compare(one: datetime | None, other: datetime | None) -> int:
    return 0 if one is None or other is None else (one > other) - (one < other)
