"""A patient's results, each in its latest version, and how a new version enters."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from workup.record.observation import Observation, Source, Standing

# By id, in order of arrival. Every version of a result has the same id.
Timeline = dict[str, Observation]

# How many results of one finding are kept, so that a bedside monitor cannot slow a session. A long
# series also keeps its earliest and most extreme results. All chosen by hand.
_OLDER_KEPT, _OWN_KEPT, _EXTREMES_KEPT = 25, 100, 5
_NEVER = datetime.min.replace(tzinfo=UTC)


def fold(timeline: Timeline, versions: Mapping[str, Observation], since: datetime) -> Timeline:
    """The timeline with these new results, corrections and retractions applied.

    Results from `since` onwards belong to the work-up.
    """
    after = dict(timeline)
    for id, new in versions.items():
        old = after.get(id)
        if old is not None and old.rejects(new):
            continue
        if old is not None and old.status is Standing.OVERRULED:
            _replace(after, [other for other, each in after.items() if each.corrects == id])
        if new.stands and new.source is Source.MESSAGE and (old is None or not old.stands):
            _replace(after, _typed_copies(after, new, since))
        # Arrival order settles ambiguous times, so a correction must keep its result's position.
        keeps_place = old is not None and old.stands and new.time_doubt is not None
        if old and (old.reading, old.status) != (new.reading, new.status) and not keeps_place:
            del after[id]
        after[id] = new
    return after


def trimmed(timeline: Timeline, in_use: Container[str], since: datetime) -> Timeline:
    """The timeline without those results of a long series that are least likely to be read."""
    if len(timeline) <= _OLDER_KEPT:
        return timeline
    series: dict[tuple[str, bool, bool], list[str]] = defaultdict(list)
    for id, each in sorted(timeline.items(), key=lambda pair: pair[1].time or _NEVER):
        series[each.finding, each.time is None or each.time >= since, each.stands].append(id)
    # Rejected results are kept, or resending their message would bring them back.
    kept = {
        id
        for id, each in timeline.items()
        if each.status is Standing.OVERRULED and each.source is not Source.TYPED
    }
    for (_, own, stands), ids in series.items():
        kept.update(ids[-(_OWN_KEPT if own and stands else _OLDER_KEPT) :])
        if own and stands and len(ids) > _OWN_KEPT:
            kept.update(ids[:_EXTREMES_KEPT], _extremes({id: timeline[id].value for id in ids}))
    return {id: each for id, each in timeline.items() if id in kept or id in in_use}


def _extremes(values: dict[str, int | float | str | None]) -> list[str]:
    """The lowest and highest numbers, and the latest result of each category."""
    numbers = sorted((value, id) for id, value in values.items() if isinstance(value, int | float))
    categories = {value: id for id, value in values.items() if isinstance(value, str)}
    ends = numbers[:_EXTREMES_KEPT] + numbers[-_EXTREMES_KEPT:]
    return [*(id for _, id in ends), *categories.values()]


def _typed_copies(timeline: Timeline, sent: Observation, since: datetime) -> list[str]:
    """The ids of hand-entered copies of `sent`. Results are often telephoned ahead of a message."""

    def is_same_sample(typed: Observation) -> bool:
        if sent.observed_at is None:
            return sent.time is not None and typed.observed_at is None
        if typed.observed_at is not None:
            return abs(typed.observed_at - sent.observed_at) < timedelta(minutes=1)
        return typed.time is not None and since <= sent.observed_at <= typed.time

    return [
        id
        for id, each in timeline.items()
        if each.source is Source.TYPED
        and (each.finding, each.reading) == (sent.finding, sent.reading)
        and is_same_sample(each)
    ]


def _replace(timeline: Timeline, ids: list[str]) -> None:
    for id in ids:
        if timeline[id].stands:
            timeline[id] = replace(timeline[id], status=Standing.REPLACED)
