"""Orders the versions of one result, whatever the order in which they arrive."""

import hashlib
from dataclasses import replace
from datetime import datetime

from workup.catalogue import ResultStatus, Unusable
from workup.messages import DETAILS_KEYS, compare, overlap
from workup.times import TimeDoubt, may_repeat
from workup_service.intake.copies import sampled
from workup_service.sessions import Ledger, ResultVersion

# A version with a less advanced status is the older one, whichever arrives first.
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
# The longest series kept, since each new version is compared with all of it. Chosen by hand.
_LONGEST_SERIES = 200
# How many versions are remembered, to recognise them if they are resent. Chosen by hand.
_VERSIONS_KNOWN = 50


def stamped(version: ResultVersion, message_id: str) -> ResultVersion:
    """The version, with the hashes that identify a duplicate of it.

    Stored ledgers hold these hashes, so the way they are computed must not change.
    """
    instant = version.observed_at and version.observed_at.timestamp()
    content = repr((version.status, version.value, version.unit, version.comparator, instant))
    delivery = repr((message_id, version.revised_at and version.revised_at.timestamp()))
    return replace(version, seen={fingerprint(content): fingerprint(delivery)})


class FindingHistory:
    """One finding's part of a ledger, to which versions are added."""

    def __init__(self, ledger: Ledger, finding: str) -> None:
        self._ledger = ledger
        self.series = ledger.results.setdefault(finding, {})
        self.unplaced: list[ResultVersion] = []
        self._forgotten = ledger.forgotten.get(finding)
        self._undated = sum(each.instant is None for each in ledger.versions(finding))
        # One order's results may come through two senders, so they are also matched by namespace.
        self._keys = {
            (namespace, _without_sender(key)): key
            for key, series in self.series.items()
            for version in series
            for namespace in version.namespaces
        }

    def with_known_time(self, key: str, new: ResultVersion) -> ResultVersion:
        """Keep a result's known time if it is resent with another offset after a clock change."""
        for old in self.series.get(key, ()):
            is_borrowed = TimeDoubt.OFFSET_OF_MESSAGE in (new.time_doubt, old.time_doubt)
            if is_borrowed and _same_on_the_clock(new.observed_at, old.observed_at):
                return replace(new, observed_at=old.observed_at, time_doubt=old.time_doubt)
        return new

    def add(
        self, key: str, new: ResultVersion, key_is_unique: bool, *, may_guess: bool
    ) -> ResultVersion:
        """Replace a result's previous version with `new`. Raises `Unusable` if `new` is older.

        If `new` could amend several results and `may_guess` is false, it replaces none of them and
        is listed in `unplaced`.
        """
        for namespace in new.namespaces:
            key = self._keys.get((namespace, _without_sender(key)), key)
        if not key_is_unique and (found := self._under_another_key(key, new)):
            key, new = found[0], replace(new, namespaces=found[1].namespaces)
        series = self.series.get(key, [])
        ours = [each for each in series if overlap(each.namespaces, new.namespaces)]
        old = _same_result(ours, new)
        is_unplaced = (
            not (old or may_guess)
            and new.status in ("corrected", "retracted")
            and sum(each.counts for each in ours) > 1
        )
        is_first = not ours or (not key_is_unique and _is_another_measurement(new, ours[-1]))
        if not (old or is_unplaced or is_first):
            old = ours[-1]
        if old is None:
            self._make_room(new, series)
        else:
            place = next(place for place, each in enumerate(series) if each is old)
            if key_is_unique and compare(new.revised_at, old.revised_at) >= 0:
                series[place] = _read_again(old, new)
            _refuse_if_older(new, old)
            del series[place]
            new = _succeed(new, old)
        self._ledger.arrivals += 1
        arrival = self._ledger.arrivals
        new = sampled(replace(new, arrival=arrival, first_arrival=new.first_arrival or arrival))
        self.series[key] = [*series, new]
        if is_unplaced:
            self.unplaced.append(new)
        return new

    def _under_another_key(self, key: str, new: ResultVersion) -> tuple[str, ResultVersion] | None:
        """Match an HL7 result and its amendment when one lacks the filler number or OBX-4.

        Returns the key and version of whichever came first, provided that only one fits.
        """
        own = self.series.get(key, ())
        if not (new.order or own):
            # With no order number, a result's key is its time.
            same = [
                (other, old)
                for other, series in self.series.items()
                for old in series
                if not old.order and other not in DETAILS_KEYS and _takes_back(new, old)
            ]
            return same[0] if len(same) == 1 else None
        if not new.order or any(map(_is_settled, own)):
            return None
        fitting = {
            other: old
            for other, series in self.series.items()
            for old in series
            if other != key and old.order == new.order and _same_order(old, new)
            if (_covers(key, other) and _amends(new) and (_is_settled(old) or not own))
            or (_covers(other, key) and _overtook(old, new))
        }
        return fitting.popitem() if len(fitting) == 1 else None

    def _make_room(self, new: ResultVersion, series: list[ResultVersion]) -> None:
        if len(series) == _LONGEST_SERIES:
            raise Unusable("too_many", f"One order may give a finding {_LONGEST_SERIES} times.")
        if self._forgotten is not None:
            # An undated correction may belong to a pruned result, so it cannot be the latest.
            old = new.instant <= self._forgotten if new.instant else new.status == "corrected"
            if old:
                raise Unusable("superseded", "The session has many later results for this finding.")
        if new.instant is None:
            if self._undated >= _LONGEST_SERIES:
                raise Unusable("too_many", f"A finding may have {_LONGEST_SERIES} undated results.")
            self._undated += 1


def _same_on_the_clock(one: datetime | None, other: datetime | None) -> bool:
    return one is not None and other is not None and one.replace(tzinfo=other.tzinfo) == other


def _is_settled(version: ResultVersion) -> bool:
    return _PROGRESS[version.status] >= _PROGRESS["final"]


def _amends(version: ResultVersion) -> bool:
    return version.status == "retracted" or (version.status == "corrected" and version.counts)


def _overtook(old: ResultVersion, new: ResultVersion) -> bool:
    """Whether `old` amended a result that had not yet arrived, and `new` may be that result."""
    unmatched = _amends(old) and not old.follows_final
    return unmatched and not _amends(new) and compare(new.sent_at, old.sent_at) <= 0


def _without_sender(key: str) -> str:
    return key.split("|", 2)[-1]


def _covers(key: str, other: str) -> bool:
    """Whether `key` has the same observation sub-id (OBX-4) as `other`, or has none."""
    return key.rpartition("|")[2] in ("", other.rpartition("|")[2])


def _same_order(one: ResultVersion, other: ResultVersion) -> bool:
    """Whether two HL7 results have the same order, which is always their first parent."""
    return bool(one.parents and other.parents) and one.parents[0].same_as(other.parents[0])


def _read_again(old: ResultVersion, new: ResultVersion) -> ResultVersion:
    """Refresh the links and timestamp of a result that is resent with unchanged content."""
    if _content(new) != _content(old):
        return old
    revised_at, parents = new.revised_at or old.revised_at, new.parents or old.parents
    return replace(old, revised_at=revised_at, names=new.names or old.names, parents=parents)


def _content(version: ResultVersion) -> str:
    return next(reversed(version.seen))


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _same_result(series: list[ResultVersion], new: ResultVersion) -> ResultVersion | None:
    for old in series:
        if new.seen.keys() & old.seen.keys():
            return old
    for old in series:
        if old.observed_at == new.observed_at:
            return old
    return next((old for old in reversed(series) if _takes_back(new, old)), None)


def _takes_back(new: ResultVersion, old: ResultVersion) -> bool:
    """Match a retraction to its result by value, since its time may be the time of retracting."""
    is_retraction = new.status == "retracted" and new.converted is not None
    return is_retraction and old.counts and old.converted == new.converted


def _is_another_measurement(new: ResultVersion, last: ResultVersion) -> bool:
    """Whether `new` is a further sample under the same order, and not a version of `last`."""
    if not (new.observed_at and last.observed_at and new.status in ("final", "unobtainable")):
        return False
    if last.status != "corrected":
        return last.status == "final"
    # `new` is another sample only if it was sent with or after the correction. One sent earlier may
    # be the original result, with the wrong time.
    same_message = not set(new.seen.values()).isdisjoint(last.seen.values())
    return same_message or compare(new.sent_at, last.sent_at) > 0


def _refuse_if_older(new: ResultVersion, old: ResultVersion) -> None:
    revised = compare(new.revised_at, old.revised_at)
    order = revised or compare(new.sent_at, old.sent_at)
    [(content, delivery)] = new.seen.items()
    if content in old.seen:
        # A value may be corrected and then corrected back, or an error undone at its source.
        corrected_back = new.status == old.status and new.status in ("corrected", "preliminary")
        is_news = content != _content(old) and old.seen[content] != delivery
        is_later = order > 0 or (order == 0 and _is_from_a_repeated_hour(new))
        if is_news and (revised > 0 or (corrected_back and is_later)):
            return
        raise Unusable("duplicate", "It was received before.")
    step = _PROGRESS[new.status] - _PROGRESS[old.status]
    if step == 0 and new.status == old.status == "final":
        order = revised or compare(new.observed_at, old.observed_at) or order
    if not (step > 0 or (step == 0 and order >= 0) or revised > 0 or _reissues(new, old, order)):
        raise Unusable("superseded", "A later version of this result was received before it.")


def _is_from_a_repeated_hour(version: ResultVersion) -> bool:
    """Whether it is stamped in autumn's repeated hour, in which only arrival orders versions."""
    stamp = version.revised_at or version.sent_at
    return stamp is not None and stamp.minute == stamp.second == 0 and may_repeat(stamp)


def _reissues(new: ResultVersion, old: ResultVersion, order: int) -> bool:
    """Whether `new` replaces a deleted result, and is not that result arriving late."""
    if old.status != "retracted" or len(old.seen) == 1:
        return False
    return order > 0 or (order == 0 and old.follows_final and new.status == "final")


def _succeed(new: ResultVersion, old: ResultVersion) -> ResultVersion:
    if new.status == "verified":
        kept = _VALUE if old.status in ("preliminary", "final") else ()
        new = replace(new, status="final", **{name: getattr(old, name) for name in kept})
    timed = new if new.observed_at or not (old.observed_at or old.counts) else old
    earlier = [pair for pair in old.seen.items() if pair[0] not in new.seen]
    return replace(
        new,
        seen=dict(earlier[-_VERSIONS_KNOWN:]) | new.seen,
        samples=old.samples[-_VERSIONS_KNOWN:],
        namespaces=new.namespaces or old.namespaces,
        parents=new.parents or old.parents,
        follows_final=old.follows_final or old.status == "final",
        observed_at=new.observed_at or old.observed_at,
        whole_day=timed.whole_day,
        time_doubt=timed.time_doubt,
        taken_by=old.taken_by if old.taken_by and old.instant == timed.instant else timed.taken_by,
        # Correcting an old result does not make it the latest.
        released_at=old.released_at if old.counts else new.released_at,
        first_arrival=old.first_arrival,
    )
