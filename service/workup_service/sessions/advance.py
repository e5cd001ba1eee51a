"""Applies one change to a session: its results, then its charges and orders, then its advice."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain

from workup.advice import Answer, advise, still_acknowledged
from workup.catalogue import Catalogue, Reading
from workup.model import Model
from workup.record import Observation, Row, Source, Unused
from workup_service.sessions.attention import demand_of, is_new_alarm, round_of
from workup_service.sessions.cautions import lasting_cautions, step_cautions, unread_cautions
from workup_service.sessions.charges import Charge, breaches, charge_for, still_holds
from workup_service.sessions.clock import advice_until, lapsed_repeats, window_of
from workup_service.sessions.effects import Effect, ResultChange, effects
from workup_service.sessions.record import with_results
from workup_service.sessions.results import Change
from workup_service.sessions.session import HEAD_START, Session


def advanced(
    session: Session, model: Model, change: Change, now: datetime, *, opening: bool = False
) -> tuple[Session, tuple[Effect, ...]]:
    """The session after a change, and the effect on each result. `opening` results are free."""
    catalogue = model.catalogue
    after = with_results(session, catalogue, change, now)
    done = tuple(effects(session.timeline, session.row, after.timeline, after.row))
    arrived = {
        each.fills: each.result
        for each in done
        if each.fills and not each.is_removal and each.result.value is not None
    }
    charges = _charged(session, after, model, arrived, opening=opening)
    after = replace(
        _with_orders(after, catalogue, change, arrived, now),
        updated_at=now,
        row=_in_order_done(catalogue, after.row, charges),
        charges=charges,
        identity=change.identity or session.identity,
        sources=change.sources or session.sources,
    )
    if session.acknowledged_flags:
        acknowledged = still_acknowledged(catalogue, session.acknowledged_flags, _new_samples(done))
        after = replace(after, acknowledged_flags=acknowledged)
    case = after.case
    added = (each for each in charges if opening or each not in session.charges)
    earlier = (breach for breach in session.breaches if still_holds(model, case, breach))
    broken = (*earlier, *breaches(model, case, added))
    answer = after.identity.applied_to(advise(model, case, session.error_price))
    answer.warnings = [
        *answer.warnings,
        *broken,
        *step_cautions(session, after, change, done),
        *lasting_cautions(catalogue, after),
        *unread_cautions(after, answer),
    ]
    _add_window(answer, catalogue, after.row)
    before = session.logged_answer
    is_alarm = is_new_alarm(before, answer, after.acknowledged_flags)
    return replace(
        after,
        breaches=broken,
        logged_answer=answer,
        advised_at=session.advised_at if demand_of(before) == demand_of(answer) else now,
        advice_until=advice_until(after, catalogue, now),
        outdated_answer=_outdated_answer(session, after.row, change, answer),
        acknowledgement=None if is_alarm else session.acknowledgement,
    ), done


def _new_samples(done: tuple[Effect, ...]) -> list[tuple[str, Reading]]:
    """The newly arrived values, leaving out copies of results that the session already had."""
    copied = {each.result.reading for each in done if each.change is ResultChange.REPLACED}
    return [
        (each.fills or each.result.finding, reading)
        for each in done
        if each.change is ResultChange.NEW and each.unused_because is not Unused.BEFORE_WORK_UP
        if (reading := each.result.reading) and reading not in copied
    ]


def _outdated_answer(before: Session, row: Row, change: Change, answer: Answer) -> Answer | None:
    """The last diagnosis or referral, if a result that it rested on has since aged out.

    The patient may have gone home on that answer, so their outcome is compared with it.
    """
    if not change.reports_nothing and answer.diagnosis is not None:
        return None
    heeded = chain(before.row.used.values(), *before.row.others.values())
    has_aged = any(row.unused.get(id) is Unused.TOO_OLD for id in heeded)
    if before.outdated_answer is None and has_aged and before.logged_answer.diagnosis is not None:
        return before.logged_answer
    return before.outdated_answer


def _with_orders(
    session: Session,
    catalogue: Catalogue,
    change: Change,
    arrived: dict[str, Observation],
    now: datetime,
) -> Session:
    """The session with its pending, unavailable and lapsed tests brought up to date."""
    restored = {catalogue.test_of[name].name for name in arrived}
    restored.update(change.available, change.pending)
    unavailable = (set(session.unavailable) - restored).union(change.unavailable)
    pending = set(session.pending).difference(change.not_pending).union(change.pending)
    lapsed = lapsed_repeats(replace(session, pending=tuple(pending)), catalogue, now)
    wanted = {*session.missed, *session.pending, *round_of(session.answer)}
    awaited = _unfinished(catalogue, session.row, pending.difference(unavailable, lapsed))
    times = session.ordered_at | dict.fromkeys(set(awaited) - set(session.pending), now)
    return replace(
        session,
        unavailable=_unfinished(catalogue, session.row, unavailable),
        lapsed=lapsed,
        missed=tuple(test for test in lapsed if test in wanted),
        pending=awaited,
        ordered_at={test: times[test] for test in awaited if test in times},
    )


def _unfinished(catalogue: Catalogue, row: Row, tests: set[str]) -> tuple[str, ...]:
    """The `tests` that still lack a finding, in the catalogue's order."""
    chosen = (catalogue.tests[i] for i in sorted(catalogue.test_index[name] for name in tests))
    return tuple(test.name for test in chosen if any(n not in row.used for n in test.columns))


def _charged(
    before: Session, after: Session, model: Model, arrived: dict[str, Observation], *, opening: bool
) -> tuple[Charge, ...]:
    """Charge the tests that got their first result: the advised one, then in catalogue order."""
    catalogue, test_of = model.catalogue, model.catalogue.test_of
    no_longer_free = _no_longer_free(before, after, catalogue, arrived)
    charges = [each for each in before.charges if not (each.prior and each.test in no_longer_free)]
    fresh = {
        test_of[name].name
        for name, result in arrived.items()
        if not opening and _is_fresh(before, test_of[name].name, result)
    }
    # `answer` hides a silent trial's advice, which the order of the charges must not give away.
    advised = before.answer.next.test if before.answer.next else None
    first_values = {test_of[name].name for name in arrived}.difference(c.test for c in charges)
    for test in sorted(first_values, key=lambda t: (t != advised, catalogue.test_index[t])):
        charges.append(
            charge_for(model, charges, test) if test in fresh else Charge(test, 0.0, True)
        )
    # At the opening, results known beforehand are listed first, so that `/recommend` lists the
    # charges as a session would.
    return tuple(sorted(charges, key=lambda charge: not charge.prior) if opening else charges)


def _no_longer_free(
    before: Session, after: Session, catalogue: Catalogue, arrived: dict[str, Observation]
) -> set[str]:
    """Uncharged tests that become chargeable, as their result aged out or its date was changed."""
    tests = set()
    for name, id in before.row.used.items():
        test, old, new = catalogue.test_of[name], before.timeline[id], arrived.get(name)
        if after.row.unused.get(id) is Unused.TOO_OLD:
            if not any(
                column in after.row.used for column in test.columns if column not in arrived
            ):
                tests.add(test.name)
        elif new and new.observed_at and not _is_fresh(before, test.name, old):
            is_gone = id not in after.timeline or after.timeline[id] != old
            is_retyped = old.source is new.source is Source.TYPED and old.reading == new.reading
            if (is_gone or is_retyped) and _is_fresh(before, test.name, new):
                tests.add(test.name)
    return tests


def _is_fresh(session: Session, test: str, result: Observation) -> bool:
    """Whether a result was taken during this session. A result with no time is assumed to be."""
    # Hospital systems drop fractions of a second, which must not make a fresh result free.
    began = session.created_at.replace(microsecond=0) - session.shadow * HEAD_START
    taken = result.observed_at
    if taken is None or taken >= began:
        return True
    if taken.second or taken.microsecond:
        return False
    # A time with no seconds could be any moment of that minute. Midnight may be a date with no
    # time, and such a result counts as new only if its test was ordered in this session.
    whole_day = taken.hour == taken.minute == 0 and test in session.pending
    return began - taken < (timedelta(days=1) if whole_day else timedelta(minutes=1))


def _in_order_done(catalogue: Catalogue, row: Row, charges: tuple[Charge, ...]) -> Row:
    """Some policies read which test came last, so findings are kept in the order of charging."""
    place = {charge.test: -1 if charge.prior else n for n, charge in enumerate(charges)}
    order = sorted(row.used, key=catalogue.column_index.__getitem__)
    order.sort(key=lambda name: place.get(catalogue.test_of[name].name, len(place)))
    return replace(row, used={name: row.used[name] for name in order})


def _add_window(answer: Answer, catalogue: Catalogue, row: Row) -> None:
    if answer.next is None:
        return
    if window := window_of(row, catalogue.tests[catalogue.test_index[answer.next.test]]):
        answer.next.not_before, answer.next.not_after = window.not_before, window.not_after
