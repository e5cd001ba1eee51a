"""Marks tests as pending, or no longer pending, from a message's orders.

An order placed after a test's first sample is for its repeat. So is one placed ahead, if it
schedules its sample within the repeat's window.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from workup.catalogue import Codebook
from workup.messages import AWAITED, GroupIndex, ResultGroup, Skipped
from workup_service.intake.awaiting import wanted_finding
from workup_service.intake.outcome import Intake, OrderUsed
from workup_service.sessions import ResultVersion, Session

ENDED = ("discontinued", "withdrawn", "deleted")
# Charts hold orders that nobody ever closed. One this old is not awaited. Chosen by hand.
_ORDER_LAPSES = timedelta(days=90)


def apply_orders(intake: Intake, sources: dict[int, str], after: Session) -> None:
    """Update the pending tests in `intake` from the message's orders.

    `sources` maps each group's place in the index to its position in the message. `after` is the
    session with the message's results applied.
    """
    index, before = intake.groups, intake.session.sources.groups
    answered, expected = _under_each_order(intake, index)
    awaited: set[str] = set()
    for place, group in enumerate(index.groups):
        if not group.is_order:
            continue
        tests = set(index.codebook.tests(group.codings))
        was = before[place].status if place < len(before) else None
        is_news = place in sources and group.status != was
        waits = _is_awaited(group, intake, first_seen=was is None)
        if waits:
            tests -= answered.get(place, set())
        coded, tests = tests, {_test_meant(test, group, intake, after) for test in tests}
        if waits:
            awaited |= tests
        if waits and group.scheduled_at and not is_news:
            # An order scheduled in advance can be recognised as the repeat test's only once the
            # first result has arrived.
            earlier = {_test_meant(test, group, intake, intake.session) for test in coded}
            intake.pending |= tests - coded - earlier
        if not is_news:
            continue
        if waits and was != "ordered":
            intake.pending |= tests
        # An old cancellation in a chart must not cancel today's order.
        elif group.status in ENDED and (was or not intake.whole_chart or _is_own(group, after)):
            tests |= {_test_meant(t, group, intake, after) for t in expected.get(place, ())}
            intake.not_pending |= tests
        else:
            continue
        intake.orders += (
            OrderUsed(source=sources[place], test=t, pending=waits) for t in sorted(tests)
        )
        if waits and not index.codebook.tests(group.codings):
            intake.skipped.append(Skipped.unmapped(sources[place], group.codings, "test"))
    if any(not order.pending for order in intake.orders):
        awaited.update(_reported_as_pending(intake, index))
    intake.not_pending -= awaited


def unplaced_orders(session: Session, codebook: Codebook, now: datetime) -> list[str]:
    """The awaited tests for which no message or chart has shown an order."""
    catalogue, ledger = codebook.catalogue, session.sources
    # Each test that is on order, with when it was ordered. A repeat may have its first test's code.
    shown = [
        (test, _time_of(group, test, session, codebook, ledger.groups))
        for group in ledger.groups
        if group.is_order
        and (group.status == "ordered" or (group.status == "completed" and _is_own(group, session)))
        for test in codebook.tests(group.codings)
    ]
    shown += (
        (catalogue.test_of[finding].name, version.observed_at)
        for finding, _, version in ledger.entries()
        if version.status in AWAITED
    )

    def is_shown(name: str) -> bool:
        column = catalogue.tests[catalogue.test_index[name]].columns[0]
        recent = [(test, at) for test, at in shown if at is None or at > now - _ORDER_LAPSES]
        repeat = catalogue.repeats.get(column)
        earlier = session.results.get(repeat.of) if repeat else None
        first_test = catalogue.test_of[catalogue.original(column)].name

        def is_ordered_again(at: datetime | None) -> bool:
            if not (at and earlier and earlier.time and at > earlier.time):
                return False
            return not _may_be_first(first_test, at, session, codebook, ledger.groups)

        return any(
            test == name or (test == first_test and is_ordered_again(at)) for test, at in recent
        )

    return [test for test in session.pending if not is_shown(test)]


def _is_own(order: ResultGroup, session: Session) -> bool:
    return order.ordered_at is not None and order.ordered_at >= session.since


def _test_meant(name: str, order: ResultGroup, intake: Intake, after: Session) -> str:
    placed = _time_of(order, name, after, intake.groups.codebook, intake.groups.groups)
    return which_test(name, placed, intake, after)


def _time_of(
    order: ResultGroup,
    name: str,
    session: Session,
    codebook: Codebook,
    groups: Iterable[ResultGroup],
) -> datetime | None:
    """When the order was placed or, for a later order of a series, when its sample is due."""
    placed, scheduled = order.ordered_at or order.received_at, order.scheduled_at
    if placed is None or scheduled is None or scheduled <= placed:
        return placed
    follows_another = any(
        other.is_order
        and other.status not in ENDED
        and session.since <= (other.scheduled_at or other.ordered_at or scheduled) < scheduled
        and name in codebook.tests(other.codings)
        for other in groups
    )
    return scheduled if follows_another else placed


def _may_be_first(
    name: str,
    placed: datetime | None,
    session: Session,
    codebook: Codebook,
    groups: Iterable[ResultGroup],
) -> bool:
    """Whether an order may be for the first sample, and not for a repeat.

    Blood is often drawn before the order is entered.
    """
    test = codebook.catalogue.tests[codebook.catalogue.test_index[name]]
    first = session.results.get(test.columns[0])
    if placed is None or first is None or first.time is None:
        return False
    return placed <= first.time + timedelta(minutes=test.turnaround or 0) and not any(
        group.is_order
        and group.status not in ENDED
        and session.since <= (group.ordered_at or placed) < placed
        and name in codebook.tests(group.codings)
        for group in groups
    )


def which_test(name: str, placed: datetime | None, intake: Intake, after: Session) -> str:
    """The test that an order is for: `name`, or its repeat if `name` was already sampled."""
    catalogue, index = intake.catalogue, intake.groups
    # An order placed now follows the first result, but one in a chart may have preceded it.
    is_past = intake.whole_chart and placed != intake.now
    if is_past and _may_be_first(name, placed, after, index.codebook, index.groups):
        return name
    first = catalogue.tests[catalogue.test_index[name]].columns[0]
    wanted = wanted_finding(intake, first, after.timeline, after.row, placed)
    return catalogue.test_of[wanted].name if wanted else name


def _is_awaited(order: ResultGroup, intake: Intake, *, first_seen: bool) -> bool:
    placed = order.ordered_at
    if order.status == "completed":
        # A completed order is awaited only if it was placed during this work-up, since its result
        # is then still on the way.
        return first_seen and placed is not None and placed >= intake.session.created_at
    lapsed = intake.whole_chart and placed is not None and intake.now - placed > _ORDER_LAPSES
    return order.status == "ordered" and not lapsed


def _under_each_order(
    intake: Intake, index: GroupIndex
) -> tuple[dict[int, set[str]], dict[int, set[str]]]:
    """Two maps keyed by an order's index: its tests with results, and its pending tests."""
    answered: dict[int, set[str]] = {}
    expected: dict[int, set[str]] = {}
    for test, _, version in _by_test(intake):
        for place in (place for parent in version.parents for place in index.find(parent)):
            (expected if version.status in AWAITED else answered).setdefault(place, set()).add(test)
    return answered, expected


def _reported_as_pending(intake: Intake, index: GroupIndex) -> Iterator[str]:
    """Tests that a laboratory has called pending, under a numbered order that still stands."""
    for test, finding, version in _by_test(intake):
        if version.status in AWAITED and version.order and not index.exclusion(finding, version):
            above = (index.groups[place] for each in version.parents for place in index.find(each))
            if all(group.status not in ENDED for group in above):
                yield test


def _by_test(intake: Intake) -> Iterator[tuple[str, str, ResultVersion]]:
    for finding, _, version in intake.ledger.entries():
        yield intake.catalogue.test_of[finding].name, finding, version
