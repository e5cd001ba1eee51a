"""Orders the versions of one result, whatever the order in which they arrive."""

import hashlib
from dataclasses import replace
from datetime import datetime

from workup.catalogue import ResultStatus, Unusable
from workup_service.sessions import Ledger, ResultVersion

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
_VALUE = ("value", "unit", "comparator", "converted", "bound")
# Each new version is compared with its whole series. The limit was chosen by hand.
_LONGEST_SERIES = 200


def stamped(version: ResultVersion, message_id: str) -> ResultVersion:
    """With the hashes by which a repeat is known. Stored ledgers fix how they are made."""
    instant = version.observed_at and version.observed_at.timestamp()
    content = repr((version.status, version.value, version.unit, version.comparator, instant))
    delivery = repr((message_id, version.revised_at and version.revised_at.timestamp()))
    return replace(version, seen={_fingerprint(content): _fingerprint(delivery)})


def add_version(
    ledger: Ledger, finding: str, key: str, new: ResultVersion, key_is_unique: bool
) -> ResultVersion:
    """Put a stamped version in the place of the one before it. Raises `Unusable` if it is old."""
    series = ledger.results.setdefault(finding, {}).setdefault(key, [])
    old = _version_before(series, new, key_is_unique)
    if old is not None:
        _refuse_if_older(new, old)
        series[:] = [each for each in series if each is not old]
        new = _succeed(new, old)
    elif len(series) == _LONGEST_SERIES:
        raise Unusable("too_many", f"One order may give a finding {_LONGEST_SERIES} times.")
    ledger.arrivals += 1
    series.append(replace(new, arrival=ledger.arrivals))
    return series[-1]


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _version_before(
    series: list[ResultVersion], new: ResultVersion, key_is_unique: bool
) -> ResultVersion | None:
    for old in series:
        if new.seen.keys() & old.seen.keys():
            return old
    for old in series:
        if old.observed_at == new.observed_at:
            return old
    if not series or (not key_is_unique and _is_another_measurement(new, series[-1])):
        return None
    return series[-1]


def _is_another_measurement(new: ResultVersion, last: ResultVersion) -> bool:
    """Under one order, but at another time."""
    if not (new.observed_at and last.observed_at and new.status in ("final", "unobtainable")):
        return False
    if last.status != "corrected":
        return last.status == "final"
    # One that was sent before the correction may be the original, whose time was wrong.
    same_message = not set(new.seen.values()).isdisjoint(last.seen.values())
    return same_message or _compare(new.sent_at, last.sent_at) > 0


def _refuse_if_older(new: ResultVersion, old: ResultVersion) -> None:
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


def _reissues(new: ResultVersion, old: ResultVersion, order: int) -> bool:
    """A laboratory may delete a result and send another. The deleted one may also just be late."""
    if old.status != "retracted" or len(old.seen) == 1:
        return False
    return order > 0 or (order == 0 and old.follows_final and new.status == "final")


def _succeed(new: ResultVersion, old: ResultVersion) -> ResultVersion:
    if new.status == "verified":
        kept = _VALUE if old.status in ("preliminary", "final") else ()
        new = replace(new, status="final", **{name: getattr(old, name) for name in kept})
    return replace(
        new,
        seen=old.seen | new.seen,
        follows_final=old.follows_final or old.status == "final",
        observed_at=new.observed_at or old.observed_at,
        # Correcting an old result does not make it the latest.
        released_at=old.released_at if old.counts else new.released_at,
        first_arrival=old.id,
    )


def _compare(one: datetime | None, other: datetime | None) -> int:
    """1 if `one` is later, -1 if it is earlier, and 0 if they are equal or either is unknown."""
    return 0 if one is None or other is None else (one > other) - (one < other)
