"""Sorts results by when they were taken, even if their times are ambiguous."""

from datetime import UTC, datetime, timedelta
from functools import cmp_to_key

from workup.record.observation import Observation
from workup.record.timeline import Timeline
from workup.times import WIDEST_OFFSET, TimeDoubt, may_repeat

_NEVER = datetime.min.replace(tzinfo=UTC)
_HOUR = timedelta(hours=1)
# Allows for a message's transit time and for clock skew. Chosen by hand.
_SLACK = timedelta(minutes=5)


def in_order_taken(results: Timeline) -> Timeline:
    """The results sorted by when they were taken. Arrival decides where times are ambiguous."""
    ids = sorted(results, key=lambda id: results[id].time or _NEVER)
    if any(each.time_doubt for each in results.values()):
        arrival = {id: place for place, id in enumerate(results)}

        def order(one: str, other: str) -> int:
            lead = _likely_lead(results[one], results[other])
            return (lead > timedelta()) - (lead < timedelta()) or arrival[one] - arrival[other]

        ids.sort(key=cmp_to_key(order))
    return {id: results[id] for id in ids}


def order_is_in_doubt(one: Observation, other: Observation) -> bool:
    """Whether a missing zone or a clock change leaves it open which result is the later."""
    if one.time is None or other.time is None or one.whole_day or other.whole_day:
        return False
    apart = abs(one.time - other.time)
    if pair := _without_and_with_zone(one, other):
        local, placed = pair
        is_after = local.taken_by is not None and (placed.time or _NEVER) > local.taken_by + _SLACK
        return apart <= WIDEST_OFFSET and not is_after
    if not timedelta() < apart < _HOUR:
        return False
    if TimeDoubt.OFFSET_OF_MESSAGE in (one.time_doubt, other.time_doubt):
        return True
    if one.has_no_zone:
        return one.time.hour == other.time.hour and may_repeat(one.time)
    # A time in autumn's repeated hour is stored as its first occurrence, so it may be later.
    return (one if one.time < other.time else other).time_doubt is TimeDoubt.REPEATED_HOUR


def _likely_lead(one: Observation, other: Observation) -> timedelta:
    """How long after `other` the result `one` was probably taken. Zero if that is unknown."""
    ours, theirs = one.time or _NEVER, other.time or _NEVER
    pair = _without_and_with_zone(one, other)
    if pair and abs(ours - theirs) <= WIDEST_OFFSET:
        return _lead_of_local(*pair) * (1 if pair[0] is one else -1)
    if not order_is_in_doubt(one, other):
        return ours - theirs
    if TimeDoubt.OFFSET_OF_MESSAGE not in (one.time_doubt, other.time_doubt):
        return timedelta()
    # Offsets an hour apart are taken to be one time zone, before and after a clock change.
    on_the_clock = ours.replace(tzinfo=None) - theirs.replace(tzinfo=None)
    return on_the_clock if abs(on_the_clock - (ours - theirs)) == _HOUR else ours - theirs


def _lead_of_local(local: Observation, placed: Observation) -> timedelta:
    clock, instant = local.time or _NEVER, placed.time or _NEVER
    if local.taken_by is None:
        return timedelta()
    if local.taken_by - clock > WIDEST_OFFSET:
        # The message was delayed, so the other result's offset is the only hint of the zone.
        return clock.replace(tzinfo=instant.tzinfo) - instant
    # Most messages arrive as soon as they are sent.
    lead = local.taken_by - instant
    return lead if abs(lead) > _SLACK else timedelta()


def _without_and_with_zone(
    one: Observation, other: Observation
) -> tuple[Observation, Observation] | None:
    """(The result with no zone, the result with one), or None unless exactly one has a zone."""
    if one.whole_day or other.whole_day or one.has_no_zone == other.has_no_zone:
        return None
    return (one, other) if one.has_no_zone else (other, one)
