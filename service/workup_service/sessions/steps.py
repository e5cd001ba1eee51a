"""The steps that open, advance and close a session."""

import secrets
import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from workup.advice import Answer, Explanation, advise
from workup.catalogue import Catalogue, match_key
from workup.decision import ENGINE_VERSION
from workup.model import Model
from workup_service.problems import Problem
from workup_service.sessions.charges import Charge, breaches, charge_for, still_holds
from workup_service.sessions.patients import Patient
from workup_service.sessions.results import Change, Result, doubtful_results, merge
from workup_service.sessions.session import CloseReason, Closing, Event, Session, Step
from workup_service.sessions.uptake import followed_advice, followed_orders

_NO_ANSWER = Answer(status="awaiting_test", explanation=Explanation(summary=""))
# A shadow session is often opened by a result, whose sample was taken earlier. Chosen by hand.
_SHADOW_HEAD_START = timedelta(hours=24)


def begin(
    model: Model,
    name: str,
    change: Change,
    *,
    now: datetime,
    tenant: str,
    patient: Patient | None = None,
    error_price: float | None = None,
    budget: float | None = None,
    done: Iterable[str] = (),
    shadow: bool = False,
) -> Step:
    """Open a session. Its first results are free, except the `done` tests, charged in order."""
    charges: list[Charge] = []
    for test in dict.fromkeys(done):
        charges.append(charge_for(model, charges, test))
    blank = Session(
        id=_new_id(now),
        tenant=tenant,
        created_at=now,
        updated_at=now,
        model=name,
        version=model.version,
        error_price=float(model.point(error_price).error_price),
        answer=_NO_ANSWER,
        budget=budget,
        patient=patient or Patient(),
        charges=tuple(charges),
        shadow=shadow,
    )
    session = _advanced(blank, model, change, now, None)
    return Step(session, _event(session, "created", change, session.charges, None))


def observe(
    session: Session,
    model: Model,
    change: Change,
    now: datetime,
    *,
    exact_times: bool = False,
) -> Step:
    """An audit gives the `exact_times` of the event that it recomputes."""
    _require_open(session)
    if change.reports_nothing:
        return Step(replace(session, sources=change.sources or session.sources), None)
    fresh = _fresh_tests(session, model.catalogue, change, exact_times=exact_times)
    after = _advanced(_with_budget(session, change.budget), model, change, now, fresh)
    # Advice that nobody saw is neither followed nor departed from.
    followed = None if session.shadow else followed_advice(session, after, model.catalogue)
    orders, dropped = followed_orders(session, after, took_advice=followed is True)
    after = replace(
        after,
        revision=session.revision + 1,
        followed=session.followed + (followed is True) - dropped,
        departed=session.departed + (followed is False) + dropped,
        followed_orders=orders,
    )
    charges = after.charges[len(session.charges) :]
    followed = False if dropped and followed is None else followed
    return Step(after, _event(after, "observed", change, charges, followed))


def confirm(session: Session, catalogue: Catalogue, diagnosis: object, now: datetime) -> Step:
    """Record the true diagnosis, or amend it."""
    if session.closing is not None and session.closing.reason == "cancelled":
        _require_open(session)
    return _closed(replace(session, outcome=_label(catalogue, diagnosis)), Closing("outcome", now))


def close(session: Session, reason: CloseReason, now: datetime, note: str | None = None) -> Step:
    """Close with no outcome. A session that the service itself closed can still be cancelled."""
    by_service = session.closing is not None and session.closing.reason in (
        "abandoned",
        "withdrawn",
    )
    if not (by_service and reason == "cancelled"):
        _require_open(session)
    return _closed(session, Closing(reason, now, note))


def carry_over(session: Session, patient: Patient, now: datetime) -> Step:
    """Move a session, open or closed, to the record that its patient's was merged into."""
    # Retention counts from a closed session's last update, and a merge must not prolong it.
    updated_at = session.updated_at if session.closing else now
    after = replace(session, patient=patient, revision=session.revision + 1, updated_at=updated_at)
    return Step(after, Event(after.revision, now, "merged", after.version, outcome=after.outcome))


def _with_budget(session: Session, budget: float | None) -> Session:
    if budget is None:
        return session
    if session.budget is None or budget < session.budget:
        now = "has none" if session.budget is None else f"has {session.budget:g}"
        raise Problem("invalid_value", f"'budget' can only be raised, and this session {now}.")
    first = session.budget if session.raised_from is None else session.raised_from
    return replace(session, budget=budget, raised_from=first)


def _advanced(
    session: Session,
    model: Model,
    change: Change,
    now: datetime,
    fresh: set[str] | None,
) -> Session:
    """`fresh` holds the tests whose results were taken in this work-up. None opens the session."""
    catalogue = model.catalogue
    results, notes = merge(session.results, change, now)
    for test in (*change.available, *change.pending):
        for name in catalogue.tests[catalogue.test_index[test]].columns:
            old = results.get(name)
            # A blank from a message is a result, which only its sender or a retraction takes back.
            if old and old.value is None and not old.source and name not in change.results:
                del results[name]
    arrived = {catalogue.test_of[n].name for n, r in change.results.items() if r.value is not None}
    charges = _charged(session, model, arrived, fresh)
    restored = arrived.union(change.available, change.pending)
    unavailable = (set(session.unavailable) - restored).union(change.unavailable)
    pending = set(session.pending).difference(change.not_pending).union(change.pending)
    after = replace(
        session,
        updated_at=now,
        results=_in_order_done(catalogue, results, charges),
        unavailable=_unfinished(catalogue, results, unavailable),
        pending=_unfinished(catalogue, results, pending - unavailable),
        charges=charges,
        identity=change.identity or session.identity,
        sources=change.sources or session.sources,
    )
    case = after.case
    added = charges if fresh is None else charges[len(session.charges) :]
    earlier = (breach for breach in session.breaches if still_holds(model, case, breach))
    broken = (*earlier, *breaches(model, case, added))
    answer = after.identity.applied_to(advise(model, case, session.error_price))
    answer.warnings = [*answer.warnings, *broken, *notes, *doubtful_results(catalogue, results)]
    times = session.ordered_at | dict.fromkeys(set(after.pending) - set(session.pending), now)
    ordered_at = {test: times[test] for test in after.pending if test in times}
    return replace(after, breaches=broken, answer=answer, ordered_at=ordered_at)


def _fresh_tests(
    session: Session, catalogue: Catalogue, change: Change, *, exact_times: bool
) -> set[str]:
    """The tests with a result that is not shown to be from before the session began."""
    # Hospital systems drop fractions of a second, which must not make a fresh result free.
    began = session.created_at.replace(microsecond=0) - session.shadow * _SHADOW_HEAD_START

    def is_fresh(test: str, taken: datetime | None) -> bool:
        if taken is None or taken >= began:
            return True
        if exact_times or taken.second or taken.microsecond:
            return False
        # A whole minute stands for all of that minute. Midnight may be a date with no time, and
        # then only an order in this work-up tells the result from one of earlier that day.
        whole_day = taken.hour == taken.minute == 0 and test in session.pending
        return began - taken < (timedelta(days=1) if whole_day else timedelta(minutes=1))

    return {
        test
        for name, result in change.results.items()
        if result.value is not None
        and is_fresh(test := catalogue.test_of[name].name, result.observed_at)
    }


def _charged(
    session: Session, model: Model, arrived: set[str], fresh: set[str] | None
) -> tuple[Charge, ...]:
    """Charge each test at its first value: the advised one first, then in catalogue order."""
    catalogue, charges = model.catalogue, list(session.charges)
    # In a shadow session, the order of the charges must not give the advice away.
    advised = session.answer.next.test if session.answer.next and not session.shadow else None
    first_values = arrived.difference(charge.test for charge in charges)
    for test in sorted(first_values, key=lambda t: (t != advised, catalogue.test_index[t])):
        prior = fresh is None or test not in fresh
        charges.append(Charge(test, 0.0, True) if prior else charge_for(model, charges, test))
    # Free tests come first at the opening, so `/recommend` lists charges as a session would.
    return tuple(sorted(charges, key=lambda charge: not charge.prior) if fresh is None else charges)


def _in_order_done(
    catalogue: Catalogue, results: dict[str, Result], charges: tuple[Charge, ...]
) -> dict[str, Result]:
    """Some policies read which test came last, so results are kept in the order of charging."""
    place = {charge.test: -1 if charge.prior else n for n, charge in enumerate(charges)}
    order = sorted(results, key=catalogue.column_index.__getitem__)
    order.sort(key=lambda name: place.get(catalogue.test_of[name].name, len(place)))
    return {name: results[name] for name in order}


def _unfinished(
    catalogue: Catalogue, results: dict[str, Result], tests: set[str]
) -> tuple[str, ...]:
    """Those of `tests` that still lack a finding, in the catalogue's order."""
    chosen = (catalogue.tests[i] for i in sorted(catalogue.test_index[name] for name in tests))
    return tuple(test.name for test in chosen if any(n not in results for n in test.columns))


def _event(
    session: Session,
    kind: Literal["created", "observed"],
    change: Change,
    charges: tuple[Charge, ...],
    followed: bool | None,
) -> Event:
    return Event(
        session.revision,
        session.updated_at,
        kind,
        session.version,
        change=replace(change, sources=None),
        charges=charges,
        followed=followed,
        answer=session.answer,
        engine=ENGINE_VERSION,
        exact_times=False,
    )


def _closed(session: Session, closing: Closing) -> Step:
    after = replace(session, revision=session.revision + 1, updated_at=closing.at, closing=closing)
    event = Event(after.revision, closing.at, closing.reason, after.version)
    return Step(after, replace(event, outcome=after.outcome, note=closing.note))


def _require_open(session: Session) -> None:
    if session.closing is not None:
        raise Problem(
            "session_closed",
            f"This session is closed ({session.closing.reason}). Start a new one.",
        )


def _label(catalogue: Catalogue, diagnosis: object) -> str:
    labels, key = catalogue.labels, match_key(diagnosis)
    for matches in (
        [label for label in labels if label == diagnosis],
        [label for label in labels if match_key(label) == key],
        [label for label in labels if match_key(catalogue.diagnosis_title(label)) == key],
    ):
        if len(matches) == 1:
            return matches[0]
    raise Problem("unknown_diagnosis", f"'diagnosis' must be one of: {', '.join(labels)}.")


def _new_id(now: datetime) -> str:
    """A version 7 UUID. Ids in time order keep the busy part of every index small."""
    bits = int(now.timestamp() * 1000) << 80 | 0x7 << 76 | secrets.randbits(12) << 64
    return str(uuid.UUID(int=bits | 0b10 << 62 | secrets.randbits(62)))
