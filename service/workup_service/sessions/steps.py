"""The steps that open, advance and close a session."""

import secrets
import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from workup.advice import Answer, Explanation
from workup.catalogue import Catalogue, match_key
from workup.decision import ENGINE_VERSION
from workup.messages import Patient
from workup.model import Model
from workup_service.problems import Problem
from workup_service.sessions.advance import advanced
from workup_service.sessions.attention import demand_of, is_alarm
from workup_service.sessions.cautions import caution
from workup_service.sessions.charges import Charge, charge_for
from workup_service.sessions.effects import Effect, effects
from workup_service.sessions.record import with_results
from workup_service.sessions.results import Change
from workup_service.sessions.session import (
    Acknowledgement,
    CloseReason,
    Closing,
    Event,
    Session,
    Step,
    StepKind,
)
from workup_service.sessions.uptake import followed_advice, followed_orders

_NO_ANSWER = Answer(status="awaiting_test", explanation=Explanation(summary=""))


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
        logged_answer=_NO_ANSWER,
        advised_at=now,
        budget=budget,
        patient=patient or Patient(),
        charges=tuple(charges),
        shadow=shadow,
    )
    session, results = advanced(blank, model, change, now, opening=True)
    return Step(session, _event(session, "created", change, results, charged_before=()))


def observe(session: Session, model: Model, change: Change, now: datetime) -> Step:
    """Apply a reported change. An empty change only refreshes advice that has expired."""
    if session.closing is not None:
        return _amend(session, session.closing, model.catalogue, change, now)
    if change.reports_nothing:
        return _catch_up(replace(session, sources=change.sources or session.sources), model, now)
    next_revision = replace(_with_budget(session, change.budget), revision=session.revision + 1)
    after, results = advanced(next_revision, model, change, now)
    # Advice that nobody saw is neither followed nor departed from.
    followed = None if session.shadow else followed_advice(session, after, model.catalogue)
    after, dropped = _with_uptake(session, after, followed)
    event = _event(after, "observed", change, results, charged_before=session.charges)
    return Step(after, replace(event, followed=False if dropped and followed is None else followed))


def expire(session: Session, model: Model, now: datetime) -> Step:
    """Advise again because time has passed, although nothing new was reported."""
    after, results = advanced(replace(session, revision=session.revision + 1), model, Change(), now)
    after, dropped = _with_uptake(session, after, None)
    event = _event(after, "expired", Change(), results, charged_before=session.charges)
    return Step(after, replace(event, followed=False if dropped else None))


def acknowledge(session: Session, model: Model, given: Acknowledgement) -> Step:
    """Record that a clinician has dealt with the referral or the red flags that are shown."""
    # Withdrawing a model closes its sessions, but their red flags and referrals still need care.
    if session.closing is None or session.closing.reason != "withdrawn":
        _require_open(session)
    if not is_alarm(session.answer):
        raise Problem("nothing_to_acknowledge", "This session shows no referral and no red flag.")
    after = replace(
        session,
        revision=session.revision + 1,
        updated_at=given.at,
        acknowledgement=given,
        acknowledged_flags=tuple(
            sorted(session.answer.red_flags.union(session.acknowledged_flags))
        ),
    )
    if session.closing is not None:
        return Step(
            after,
            Event(
                after.revision,
                given.at,
                "acknowledged",
                after.version,
                note=given.note,
                outcome=after.outcome,
            ),
        )
    after, results = advanced(after, model, Change(), given.at)
    event = _event(after, "acknowledged", Change(), results, charged_before=session.charges)
    return Step(after, replace(event, note=given.note))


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
    """Move a session, open or closed, to the surviving record after a patient merge."""
    after = replace(session, patient=patient, revision=session.revision + 1, updated_at=now)
    return Step(after, Event(after.revision, now, "merged", after.version, outcome=after.outcome))


def _with_budget(session: Session, budget: float | None) -> Session:
    if budget is None:
        return session
    if session.budget is None or budget < session.budget:
        now = "has none" if session.budget is None else f"has {session.budget:g}"
        raise Problem("invalid_value", f"'budget' can only be raised, and this session {now}.")
    first = session.budget if session.raised_from is None else session.raised_from
    return replace(session, budget=budget, raised_from=first)


def _catch_up(session: Session, model: Model, now: datetime) -> Step:
    if not session.is_overtaken(now):
        return Step(session, None)
    step = expire(session, model, now)
    after, case = step.session, session.case
    is_same_case = replace(after.case, others=case.others, aged_out=case.aged_out) == case
    is_same_demand = demand_of(after.logged_answer) == demand_of(session.logged_answer)
    if is_same_case and (is_same_demand or after.case == case):
        # Only a result that was not in use has aged, so there is nothing to tell anyone.
        return Step(replace(session, row=after.row, advice_until=after.advice_until), None)
    return step


def _amend(
    session: Session, closing: Closing, catalogue: Catalogue, change: Change, now: datetime
) -> Step:
    """Correct or retract results in a closed session, which keeps its answer."""
    amendments = Change(
        reported=change.reported, retract=change.retract, retract_results=change.retract_results
    )
    is_amendment = replace(change, sources=None) == amendments and not amendments.reports_nothing
    if closing.reason == "cancelled" or not is_amendment:
        raise _closed_already(closing)
    # Judge results' ages as at the time of the answer, so that amending ages out no other result.
    then = min(closing.at, session.advice_until or closing.at)
    after = with_results(session, catalogue, amendments, then)
    results = tuple(effects(session.timeline, session.row, after.timeline, after.row))
    held_before = (session.timeline[each.id] for each in results if each.id in session.timeline)
    if not any(each.is_evidence(catalogue.finding(each.finding)) for each in held_before):
        raise _closed_already(closing)
    answer, held = session.logged_answer, {n: each.reading for n, each in after.results.items()}
    notes = [
        caution("changed_after_closing", name)
        for name, each in session.results.items()
        if held.get(name) != each.reading
    ]
    warnings = [*answer.warnings, *(note for note in notes if note not in answer.warnings)]
    after = replace(
        after,
        revision=session.revision + 1,
        updated_at=now,
        logged_answer=answer.model_copy(update={"warnings": warnings}),
        sources=change.sources or session.sources,
    )
    event = Event(after.revision, now, "amended", after.version, outcome=after.outcome)
    return Step(after, replace(event, change=amendments, effects=results))


def _with_uptake(before: Session, after: Session, followed: bool | None) -> tuple[Session, int]:
    """Update the counts of advice followed and departed from.

    Also returns how many orders that followed the advice have just ended with no result.
    """
    orders, dropped = followed_orders(before, after, took_advice=followed is True)
    return replace(
        after,
        followed=before.followed + (followed is True) - dropped,
        departed=before.departed + (followed is False) + dropped,
        followed_orders=orders,
    ), dropped


def _event(
    session: Session,
    kind: StepKind,
    change: Change,
    results: tuple[Effect, ...],
    *,
    charged_before: tuple[Charge, ...],
) -> Event:
    return Event(
        session.revision,
        session.updated_at,
        kind,
        session.version,
        change=replace(change, sources=None),
        effects=results,
        charges=tuple(each for each in session.charges if each not in charged_before),
        logged_answer=session.logged_answer,
        engine=ENGINE_VERSION,
    )


def _closed(session: Session, closing: Closing) -> Step:
    after = replace(session, revision=session.revision + 1, updated_at=closing.at, closing=closing)
    event = Event(after.revision, closing.at, closing.reason, after.version)
    return Step(after, replace(event, outcome=after.outcome, note=closing.note))


def _require_open(session: Session) -> None:
    if session.closing is not None:
        raise _closed_already(session.closing)


def _closed_already(closing: Closing) -> Problem:
    return Problem("session_closed", f"This session is closed ({closing.reason}). Start a new one.")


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
