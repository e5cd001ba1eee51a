"""Updates a session's timeline of results, and the row of them that the model reads."""

from dataclasses import replace
from datetime import datetime

from workup.catalogue import Catalogue
from workup.record import (
    Observation,
    Row,
    Source,
    Standing,
    Timeline,
    Unused,
    fold,
    row_at,
    trimmed,
)
from workup_service.sessions.results import Change, Entry
from workup_service.sessions.session import Session


def with_results(session: Session, catalogue: Catalogue, change: Change, now: datetime) -> Session:
    """Add hand-entered values and messages' results to the timeline, and rebuild the row."""
    since = session.since
    kept = {id: each for id, each in session.timeline.items() if id not in change.reinstate}
    timeline, row = fold(kept, change.reported, since), session.row
    if change.results or change.retract or change.retract_results:
        if change.reported:
            row = row_at(timeline, catalogue, now, since=since)
        entry = Entry(timeline, row, catalogue, since, now, session.revision)
        timeline = fold(timeline, entry.versions(change), since)
    wanted_again = {
        name
        for test in (*change.available, *change.pending)
        for name in catalogue.tests[catalogue.test_index[test]].columns
    }
    timeline = {
        id: each
        for id, each in timeline.items()
        if not (each.finding in wanted_again and _is_null(each) and id in session.timeline)
    }
    row = row_at(timeline, catalogue, now, since=since)
    if copies := _typed_copies_of_repeats(timeline, row, catalogue, change.reported):
        timeline |= {id: replace(timeline[id], status=Standing.REPLACED) for id in copies}
        row = row_at(timeline, catalogue, now, since=since)
    in_use = set(row.used.values())
    # Drop unused nulls, or one would take the place of a value that is later retracted.
    timeline = {id: each for id, each in timeline.items() if id in in_use or not _is_null(each)}
    timeline = trimmed(timeline, in_use, since)
    if not timeline.keys() >= row.unused.keys():
        row = row_at(timeline, catalogue, now, since=since)
    return replace(session, timeline=timeline, row=row)


def as_worked_up(session: Session, catalogue: Catalogue) -> Session:
    """The session as if no result had aged out while it waited for its outcome.

    Monitoring and the export read this, or the patients who were sent home would drop out of both.
    """
    if Unused.TOO_OLD not in session.row.unused.values():
        return session
    return replace(
        session,
        row=row_at(session.timeline, catalogue, session.created_at, since=session.since),
        logged_answer=session.outdated_answer or session.logged_answer,
    )


def _typed_copies_of_repeats(
    timeline: Timeline, row: Row, catalogue: Catalogue, reported: Timeline
) -> list[str]:
    """The typed results of repeat tests that a message has now reported too.

    A typed repeat has the repeat's name and a message has the original finding's, so the two are
    matched by the repeat's time window and their value.
    """
    copies = []
    for name in catalogue.repeats.keys() & row.others.keys():
        fitting = {id: timeline[id] for id in (row.used[name], *row.others[name])}
        sent = {each.reading for id, each in fitting.items() if id in reported}
        copies += [
            id
            for id, each in fitting.items()
            if each.source is Source.TYPED and each.finding == name and each.reading in sent
            if id not in reported
        ]
    return copies


def _is_null(result: Observation) -> bool:
    """Whether this only records that there is no value. A blank in a message is a real result."""
    return result.not_measured or (result.value is None and result.source is Source.TYPED)
