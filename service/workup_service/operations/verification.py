"""Recomputes the advice of every session and CDS card from the results logged with it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from pydantic import TypeAdapter

from workup.advice import Answer, Case, advise
from workup.decision import Mend, mends_after
from workup.errors import WorkupError
from workup.model import Model
from workup_service.formats.cds import digest_of_cards
from workup_service.sessions import Event, Session, Step, begin, observe
from workup_service.storage import Store, histories, load_event, load_session, logged_calls

# Another processor may round differently.
_TOLERANCE = 1e-9
_CASE = TypeAdapter(Case)
# This many mends came before dispositions, rounds, and the logging of a card's basis. Advice with
# any of those had them, whatever its record says.
_FIRST_MENDS = 3


@dataclass
class Verification:
    sessions: int = 0
    recommendations: int = 0
    cards: int = 0
    # Those that gave no advice, or that 0.1.0 logged without what they were computed from.
    cards_without_basis: int = 0
    # A session's or a call's id, and what differs in it. Never a value.
    differences: list[tuple[str, str]] = field(default_factory=list)
    # The same, for advice that was logged truly and that a named mend has since changed.
    corrected: list[tuple[str, str]] = field(default_factory=list)


def verify(store: Store) -> Verification:
    report = Verification()
    model_of = cache(lambda version: store.run_now(lambda tx: tx.model(version)))
    for session_id, version, state, documents in histories(store):
        report.sessions += 1
        with _failure_reported(report, session_id):
            model, history = model_of(version), [load_event(text) for text in documents]
            report.recommendations += sum(event.answer is not None for event in history)
            faults = list(_differences(model, load_session(state), history, report))
            report.differences += [(session_id, fault) for fault in faults]
    for call_id, call in logged_calls(store):
        name = f"CDS call {call_id}"
        with _failure_reported(report, name):
            if "basis" not in call:
                report.cards_without_basis += len(call["cards"])
                continue
            report.cards += 1
            faults = list(_card_differences(model_of(call["model_version"]), name, call, report))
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


def _differences(
    model: Model, stored: Session, history: Sequence[Event], report: Verification
) -> Iterator[str]:
    if [event.revision for event in history] != list(range(1, stored.revision + 1)):
        yield "its events do not match its revisions"
        return
    session = None
    mends_had = (
        _FIRST_MENDS if model.catalogue.has_dispositions or model.catalogue.has_rounds else 0
    )
    for event in history:
        # An upgrade stops every worker, so no event had fewer mends than one before it.
        mends_had = max(mends_had, event.mends)
        if event.model_version != model.version:
            yield f"revision {event.revision} differs in the model version"
        if event.kind not in ("created", "observed"):
            continue
        step = _redone(model, stored, session, event)
        session = step.session
        names = _differing(event.answer, session.answer)
        redo = partial(advise, model, session.case, session.error_price)
        if names and event.answer and (mends := _corrected_by(redo, event.answer, mends_had)):
            what = f"revision {event.revision} was since mended: {_in_words(mends)}"
            report.corrected.append((stored.id, what))
            # What was advised decides the order of the next step's charges.
            session, names = replace(session, answer=event.answer), []
        if step.event is None or step.event.charges != event.charges:
            names.append("charges")
        if names:
            yield f"revision {event.revision} differs in {', '.join(names)}"
    if session is None:
        raise ValueError
    facts = ("results", "unavailable", "pending", "charges", "budget")
    names = [name for name in facts if getattr(stored, name) != getattr(session, name)]
    names += ["outcome"] if stored.outcome != history[-1].outcome else []
    if names := names + _differing(stored.answer, session.answer):
        yield f"its state differs from its events in {', '.join(names)}"


def _card_differences(
    model: Model, name: str, call: dict[str, Any], report: Verification
) -> Iterator[str]:
    basis = call["basis"]
    case, logged = _CASE.validate_python(basis["case"]), Answer.model_validate(basis["answer"])
    redo = partial(advise, model, case, basis["error_price"])
    if names := _differing(logged, redo(frozenset())):
        if mends := _corrected_by(redo, logged, max(basis["mends"], _FIRST_MENDS)):
            report.corrected.append((name, f"its advice was since mended: {_in_words(mends)}"))
        else:
            yield f"its advice differs in {', '.join(names)}"
    if digest_of_cards(call["cards"]) != basis["cards"]:
        yield "its card is not the one that was given with its advice"


def _in_words(mends: list[Mend]) -> str:
    return "; ".join(mend.value for mend in mends)


def _corrected_by(
    redo: Callable[[frozenset[Mend]], Answer], logged: Answer, mends_had: int
) -> list[Mend]:
    """The mends that change this advice, if without them it is exactly what was logged."""
    lacked = mends_after(mends_had)

    def as_logged(without: frozenset[Mend]) -> bool:
        return not _differing(logged, redo(without))

    if not lacked or not as_logged(lacked):
        return []
    candidates = [mend for mend in Mend if mend in lacked]
    return [mend for mend in candidates if not as_logged(lacked - {mend})] or candidates


def _redone(model: Model, stored: Session, before: Session | None, event: Event) -> Step:
    if event.change is None:
        raise ValueError
    if before is not None:
        return observe(before, model, event.change, event.at, exact_times=event.exact_times)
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
        "diagnosis": [end.label, end.probability, end.cost, end.conclusive] if end else [],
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
