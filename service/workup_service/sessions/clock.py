"""What the passing of time does to a session: windows close, and results age out."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from workup.catalogue import Catalogue, Test
from workup.record import Row, Window, ages_out_at
from workup_service.sessions.session import Session


def window_of(row: Row, test: Test) -> Window | None:
    """When to take the sample for what a repeat still lacks. None if no clock is running."""
    windows = [row.windows[n] for n in test.columns if n in row.windows and n not in row.used]
    return max(windows, key=lambda window: window.not_after, default=None)


def lapsed_repeats(session: Session, catalogue: Catalogue, now: datetime) -> tuple[str, ...]:
    """The repeats that can no longer be had: their window has passed, or cannot be known."""
    return tuple(
        test.name for test, end in _last_chances(session, catalogue) if end is None or end < now
    )


def advice_until(session: Session, catalogue: Catalogue, now: datetime) -> datetime | None:
    """The last moment at which the session's advice is sure to hold with no further news."""
    results = (session.timeline[id] for id in (*session.row.used.values(), *session.row.unused))
    ends = [ages_out_at(each, catalogue.finding(each.finding)) for each in results]
    ends += (end for _, end in _last_chances(session, catalogue))
    return min((end for end in ends if end is not None and end >= now), default=None)


def _last_chances(session: Session, catalogue: Catalogue) -> Iterator[tuple[Test, datetime | None]]:
    """Each repeat that is still wanted and whose earlier results are in, with its last moment."""
    used = session.row.used
    for test in (test for test in catalogue.tests if test.repeats):
        earlier = [catalogue.repeats[name].of for name in test.columns if name not in used]
        if not all(name in used for name in earlier):
            continue
        # The rules already bar the repeat of a finding that gave nothing. Called lapsed, it would
        # seem to have been unavailable all along, and earlier rounds would be retraced wrongly.
        if not any(session.timeline[used[name]].reading for name in earlier):
            continue
        window = window_of(session.row, test)
        # The sample of a repeat that is ordered may have been taken at the window's very end.
        wait = timedelta(minutes=(test.turnaround or 0) * (test.name in session.pending))
        yield test, window.not_after + wait if window else None
