"""Time limits in a session: the windows of repeat tests close, and results age out."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from workup.catalogue import Catalogue, Test
from workup.record import Row, Window, ages_out_at
from workup_service.sessions.session import Session


def window_of(row: Row, test: Test) -> Window | None:
    """When to take the sample for a repeat test's missing findings. None if no window is set."""
    windows = [row.windows[n] for n in test.columns if n in row.windows and n not in row.used]
    return max(windows, key=lambda window: window.not_after, default=None)


def lapsed_repeats(session: Session, catalogue: Catalogue, now: datetime) -> tuple[str, ...]:
    """The repeat tests that can no longer be done, because their window is past or unknown."""
    return tuple(
        test.name for test, end in _last_chances(session, catalogue) if end is None or end < now
    )


def advice_until(session: Session, catalogue: Catalogue, now: datetime) -> datetime | None:
    """The last moment at which the advice is sure to hold, if nothing new is reported."""
    results = (session.timeline[id] for id in (*session.row.used.values(), *session.row.unused))
    ends = [ages_out_at(each, catalogue.finding(each.finding)) for each in results]
    ends += (end for _, end in _last_chances(session, catalogue))
    return min((end for end in ends if end is not None and end >= now), default=None)


def _last_chances(session: Session, catalogue: Catalogue) -> Iterator[tuple[Test, datetime | None]]:
    """Each unfinished repeat test whose earlier results are in, with its deadline."""
    used = session.row.used
    for test in (test for test in catalogue.tests if test.repeats):
        earlier = [catalogue.repeats[name].of for name in test.columns if name not in used]
        if not all(name in used for name in earlier):
            continue
        # If the earlier test gave no value, the rules already bar its repeat. Marking the repeat as
        # lapsed would make it seem unavailable from the start, so earlier rounds would be
        # reconstructed wrongly.
        if not any(session.timeline[used[name]].reading for name in earlier):
            continue
        window = window_of(session.row, test)
        # An ordered repeat may be sampled at the very end of its window, so allow its turnaround.
        wait = timedelta(minutes=(test.turnaround or 0) * (test.name in session.pending))
        yield test, window.not_after + wait if window else None
