"""Checks the logged advice of every session and CDS card.

Advice that the current engine gave is recomputed from the results logged with it. Another engine
may have advised otherwise with good reason, so its advice is only checked for consistency.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast, get_args

from pydantic import TypeAdapter

from workup.advice import Answer, Case, advise
from workup.decision import ENGINE_VERSION
from workup.errors import WorkupError
from workup.model import Model
from workup.record import Timeline, Unused, is_own
from workup_service.formats.cds import digest_of_cards
from workup_service.sessions import (
    Acknowledgement,
    Change,
    CloseReason,
    Closing,
    Event,
    Session,
    Step,
    acknowledge,
    begin,
    expire,
    observe,
)
from workup_service.storage import Store, histories, load_event, load_session, logged_calls

# Another processor may round floating-point numbers differently.
_TOLERANCE = 1e-9
_CASE = TypeAdapter(Case)


@dataclass
class Tally:
    """How many answers were checked in each way."""

    recomputed: int = 0
    from_other_engines: int = 0

    def count(self, engine: int) -> None:
        if engine == ENGINE_VERSION:
            self.recomputed += 1
        else:
            self.from_other_engines += 1


@dataclass
class Verification:
    sessions: int = 0
    recommendations: Tally = field(default_factory=Tally)
    cards: Tally = field(default_factory=Tally)
    # Cards that gave no advice, or that were logged without the findings that they rested on.
    cards_without_basis: int = 0
    # The id of a session or CDS call, and the names of the parts that differ. No patient values.
    differences: list[tuple[str, str]] = field(default_factory=list)


def verify(store: Store) -> Verification:
    report = Verification()
    model_of = cache(lambda version: store.run_now(lambda tx: tx.model(version)))
    for session_id, version, state, documents in histories(store):
        report.sessions += 1
        with _failure_reported(report, session_id):
            model, history = model_of(version), [load_event(text) for text in documents]
            for event in history:
                if event.logged_answer is not None:
                    report.recommendations.count(event.engine)
            faults = list(_differences(model, load_session(state), history))
            report.differences += [(session_id, fault) for fault in faults]
    for call_id, call in logged_calls(store):
        name = f"CDS call {call_id}"
        with _failure_reported(report, name):
            if "basis" not in call:
                report.cards_without_basis += len(call["cards"])
                continue
            engine = call["basis"].get("engine", 0)
            report.cards.count(engine)
            faults = list(_card_differences(model_of(call["model_version"]), call, engine))
            report.differences += [(name, fault) for fault in faults]
    store.run_now(lambda tx: tx.audit("verify"), store.operator)
    return report


@contextmanager
def _failure_reported(report: Verification, name: str) -> Iterator[None]:
    try:
        yield
    except WorkupError as error:
        report.differences.append((name, f"it cannot be recomputed: {error}"))
    except (ValueError, KeyError, TypeError):
        report.differences.append((name, "its record is damaged"))


def _differences(model: Model, stored: Session, history: Sequence[Event]) -> Iterator[str]:
    if [event.revision for event in history] != list(range(1, stored.revision + 1)):
        yield "its events do not match its revisions"
        return
    session, newest_engine = None, 0
    for event in history:
        if event.model_version != model.version:
            yield f"revision {event.revision} differs in the model version"
        if event.logged_answer is None and event.kind not in ("created", "observed", "expired"):
            session = session and _without_advice(model, session, event)
            continue
        # An upgrade stops every worker, so a session never goes back to an older engine.
        if not newest_engine <= event.engine <= ENGINE_VERSION:
            yield f"revision {event.revision} differs in the engine's version"
        newest_engine = max(newest_engine, event.engine)
        charged, step = session.charges if session else (), _redone(model, stored, session, event)
        logged = event.logged_answer
        if event.engine == ENGINE_VERSION or logged is None:
            session, names = step.session, _differing(logged, step.session.logged_answer)
            if step.event is None or step.event.charges != event.charges:
                names.append("charges")
        else:
            session = replace(step.session, logged_answer=logged, charges=charged + event.charges)
            names = _inconsistent(model, logged, session.spent)
        if names:
            yield f"revision {event.revision} differs in {', '.join(names)}"
    if session is None:
        raise ValueError
    names = [] if _results_agree(stored, session, newest_engine) else ["results"]
    facts = ("unavailable", "pending", "charges", "budget", "acknowledged_flags")
    names += [name for name in facts if getattr(stored, name) != getattr(session, name)]
    names += ["outcome"] if stored.outcome != history[-1].outcome else []
    if names := names + _differing(stored.logged_answer, session.logged_answer):
        yield f"its state differs from its events in {', '.join(names)}"


def _results_agree(stored: Session, redone: Session, engine: int) -> bool:
    def own(session: Session) -> Timeline:
        results = session.timeline.items()
        return {id: each for id, each in results if each.stands and is_own(each, stored.since)}

    # An older engine went on using a result that had aged out.
    aged = {id for id, why in redone.row.unused.items() if why is Unused.TOO_OLD}
    used = {name: stored.timeline[id] for name, id in stored.row.used.items() if id not in aged}
    for name, result in redone.results.items() if engine != ENGINE_VERSION else ():
        # An older engine also let any dated result replace a value that was typed with no time.
        was_replaced = redone.row.used[name] in stored.row.unused and result.observed_at is None
        if was_replaced and used.get(name) in redone.timeline.values():
            used[name] = result
    return used == redone.results and own(stored) == own(redone)


def _card_differences(model: Model, call: dict[str, Any], engine: int) -> Iterator[str]:
    basis = call["basis"]
    case, logged = _CASE.validate_python(basis["case"]), Answer.model_validate(basis["answer"])
    if engine == ENGINE_VERSION:
        names = _differing(logged, advise(model, case, basis["error_price"]))
    else:
        names = _inconsistent(model, logged, case.spent)
    if names:
        yield f"its advice differs in {', '.join(names)}"
    if digest_of_cards(call["cards"]) != basis["cards"]:
        yield "its card is not the one that was given with its advice"


def _inconsistent(model: Model, answer: Answer, spent: float) -> list[str]:
    """The parts of the advice that contradict its other parts, its model or its charges."""
    test, end, chances = answer.next, answer.diagnosis, answer.probabilities
    holds = {
        "status": (answer.status in ("diagnosed", "inconclusive")) == (end is not None),
        "next": test is None or (end is None and test.test in model.catalogue.test_index),
        "probabilities": chances is None
        or (set(chances) == set(model.catalogue.labels) and _alike([sum(chances.values())], [1.0])),
    }
    if end is not None:
        stated = (chances or {}).get(end.guess.label)
        holds["diagnosis"] = _alike([end.guess.probability, end.cost], [stated, spent])
        holds["status"] &= (answer.status == "diagnosed") == end.conclusive
        holds["disposition"] = (
            end.disposition is None or (end.disposition != "refer") == end.conclusive
        )
    return [name for name, held in holds.items() if not held]


def _redone(model: Model, stored: Session, before: Session | None, event: Event) -> Step:
    if event.change is None:
        raise ValueError
    if before is not None:
        before = replace(before, revision=event.revision - 1)
        if event.kind == "acknowledged":
            return acknowledge(before, model, _acknowledgement(event))
        if event.kind == "expired":
            return expire(before, model, event.at)
        return observe(before, model, event.change, event.at)
    return begin(
        model,
        stored.model,
        event.change,
        now=event.at,
        tenant=stored.tenant,
        error_price=stored.error_price,
        shadow=stored.shadow,
        budget=stored.budget if stored.raised_from is None else stored.raised_from,
    )


def _without_advice(model: Model, before: Session, event: Event) -> Session:
    """Replay an event that gave no advice: a merge, the closing, or a step after the closing."""
    if event.kind == "acknowledged":
        return acknowledge(before, model, _acknowledgement(event)).session
    if event.kind == "amended":
        return observe(before, model, event.change or Change(), event.at).session
    if event.kind in get_args(CloseReason):
        return replace(before, closing=Closing(cast(CloseReason, event.kind), event.at))
    return before


def _acknowledgement(event: Event) -> Acknowledgement:
    return Acknowledgement(event.at, event.actor, event.actor_name, event.note)


def _differing(logged: Answer | None, fresh: Answer) -> list[str]:
    """The parts of the advice that differ. Wording may change between releases, and is left out."""
    if logged is None:
        return ["advice"]
    before, after = _compared_parts(logged), _compared_parts(fresh)
    return [name for name in before if not _alike(before[name], after[name])]


def _compared_parts(answer: Answer) -> dict[str, list[object]]:
    test, end = answer.next, answer.diagnosis
    return {
        "status": [answer.status, answer.stop_reason],
        "next": [test.test, test.findings, test.cost, test.pending] if test else [],
        "diagnosis": [end.guess.label, end.guess.probability, end.cost, end.conclusive]
        if end
        else [],
        "round": [test.together, test.minutes] if test and test.minutes is not None else [],
        "disposition": [end.disposition] if end else [],
        "red flags": [each.message for each in answer.warnings if each.code == "red_flag"],
        "probabilities": [part for pair in (answer.probabilities or {}).items() for part in pair],
    }


def _alike(first: list[object], second: list[object]) -> bool:
    return len(first) == len(second) and all(
        math.isclose(a, b, abs_tol=_TOLERANCE)
        if isinstance(a, float) and isinstance(b, float)
        else a == b
        for a, b in zip(first, second, strict=True)
    )
