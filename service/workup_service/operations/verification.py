"""Recomputes every logged recommendation from the logged reports."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from sqlalchemy import select

from workup.advice import Answer
from workup.errors import WorkupError
from workup.model import Model
from workup_service.sessions import Event, Session, Step, begin, observe
from workup_service.storage import Store, batches, events, load_event, load_session, sessions

# Another processor may round differently.
_TOLERANCE = 1e-9


@dataclass
class Verification:
    sessions: int = 0
    recommendations: int = 0
    # A session's id, and what differs in it. Never a value.
    differences: list[tuple[str, str]] = field(default_factory=list)


def verify(store: Store) -> Verification:
    report, in_service = Verification(), store.run_now(lambda tx: tx.in_service)
    # One statement sees a session and its events at the same moment.
    query = (
        select(sessions.c.id, sessions.c.version, sessions.c.state, events.c.document)
        .outerjoin(events, events.c.session_id == sessions.c.id)
        .order_by(sessions.c.id, events.c.revision)
    )
    for ids in batches(store):
        with store.engine.connect() as connection:
            rows = connection.execute(query.where(sessions.c.id.in_(ids))).all()
            for (session_id, version, state), group in groupby(rows, lambda row: row[:3]):
                report.sessions += 1
                try:
                    model = store.models.get(connection, in_service, version)
                    history = [load_event(row.document) for row in group if row.document]
                    report.recommendations += sum(event.answer is not None for event in history)
                    faults = list(_differences(model, load_session(state), history))
                except WorkupError as error:
                    faults = [f"it cannot be recomputed: {error}"]
                except (ValueError, KeyError, TypeError):
                    faults = ["its record is damaged"]
                report.differences += [(session_id, fault) for fault in faults]
    return report


def _differences(model: Model, stored: Session, history: Sequence[Event]) -> Iterator[str]:
    if [event.revision for event in history] != list(range(1, stored.revision + 1)):
        yield "its events do not match its revisions"
        return
    session = None
    for event in history:
        if event.model_version != model.version:
            yield f"revision {event.revision} differs in the model version"
        if event.kind not in ("created", "observed"):
            continue
        step = _redone(model, stored, session, event)
        session = step.session
        names = _unlike(event.answer, session.answer)
        if step.event is None or step.event.charges != event.charges:
            names.append("charges")
        if names:
            yield f"revision {event.revision} differs in {', '.join(names)}"
    if session is None:
        raise ValueError
    facts = ("results", "unavailable", "pending", "charges")
    names = [name for name in facts if getattr(stored, name) != getattr(session, name)]
    names += ["outcome"] if stored.outcome != history[-1].outcome else []
    if names := names + _unlike(stored.answer, session.answer):
        yield f"its state differs from its events in {', '.join(names)}"


def _redone(model: Model, stored: Session, before: Session | None, event: Event) -> Step:
    if event.change is None:
        raise ValueError
    if before is not None:
        return observe(before, model, event.change, event.at)
    return begin(
        model,
        stored.model,
        event.change,
        now=event.at,
        tenant=stored.tenant,
        error_price=stored.error_price,
        budget=stored.budget,
    )


def _unlike(logged: Answer | None, fresh: Answer) -> list[str]:
    """The parts of the advice that differ. Wording may change between releases, and is left out."""
    if logged is None:
        return ["advice"]
    before, after = _substance(logged), _substance(fresh)
    return [name for name in before if not _alike(before[name], after[name])]


def _substance(answer: Answer) -> dict[str, list[object]]:
    test, end = answer.next, answer.diagnosis
    return {
        "status": [answer.status, answer.stop_reason],
        "next": [test.test, test.findings, test.cost, test.pending] if test else [],
        "diagnosis": [end.label, end.probability, end.cost, end.conclusive] if end else [],
        "probabilities": [part for pair in (answer.probabilities or {}).items() for part in pair],
    }


def _alike(first: list[object], second: list[object]) -> bool:
    return len(first) == len(second) and all(
        math.isclose(a, b, abs_tol=_TOLERANCE)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
        for a, b in zip(first, second, strict=True)
    )
