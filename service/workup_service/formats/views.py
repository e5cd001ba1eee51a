"""Sessions and events as the API shows them."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from workup.advice import Answer, Caution, Conclusion, Explanation, NextTest, StopReason
from workup.catalogue import Catalogue, Comparator
from workup.messages import Identifier
from workup.record import Observation, Original
from workup_service.formats.display import Display, answer_display, session_display
from workup_service.formats.result_views import (
    DerivedRange,
    RepeatDue,
    ReportedValue,
    ResultEvent,
    ResultView,
    derived_values,
    listed_results,
    repeats_due,
    result_event,
)
from workup_service.sessions import (
    Acknowledgement,
    Change,
    Charge,
    Closing,
    Event,
    PatientStatus,
    ResultChange,
    Session,
    Status,
    needs_acknowledgement,
    unobtained,
)

_WITHDRAWN = "This session's model was withdrawn. Do not rely on its advice."
_NO_ADVICE = Answer(
    status="awaiting_test",
    explanation=Explanation(summary=_WITHDRAWN),
    warnings=[Caution(code="model_withdrawn", message=_WITHDRAWN)],
)


class Bound(BaseModel):
    value: int | float
    comparator: Comparator


class ModelStamp(BaseModel):
    name: str
    version: str
    intended_use: str | None


class Cost(BaseModel):
    spent: float
    currency: str
    budget: float | None
    charges: tuple[Charge, ...]


class Truth(BaseModel):
    diagnosis: str
    title: str


class Recommendation(BaseModel):
    """The next test or the diagnosis, with what it rests on."""

    status: Status
    stop_reason: StopReason | None
    model: ModelStamp
    error_price: float
    observations: dict[str, int | float | str | Bound | None] = Field(
        description="In the catalogue's units. Null is a finding that was not obtained or, if "
        "it has `blank_is_result`, is blank."
    )
    originals: dict[str, Original] = Field(description="Converted values, as they were reported.")
    observed_at: dict[str, datetime]
    derived: dict[str, float | DerivedRange] = Field(
        description="The catalogue's formulas that have a result. A bound among their inputs "
        "may leave a range."
    )
    unavailable: list[str]
    pending: tuple[str, ...]
    probabilities: dict[str, float] | None
    cost: Cost
    next: NextTest | None
    diagnosis: Conclusion | None
    on_pathway: bool
    node: int | None = Field(description="The patient's node on the pathway.")
    explanation: Explanation
    warnings: list[Caution]


class SessionHead(BaseModel):
    id: str
    revision: int
    created_at: datetime
    updated_at: datetime
    patient_ref: str | None
    identifiers: tuple[Identifier, ...]
    ordered_at: dict[str, datetime] = Field(description="When each pending test was reported.")
    former_identifiers: tuple[Identifier, ...] = Field(description="Replaced by a merge.")
    identity: PatientStatus = Field(
        description="A conflicting birth date, a death, a merged record or an overruled merge."
    )
    display: Display
    outcome: Truth | None
    closed: Closing | None
    advised_at: datetime = Field(description="When the advice began to ask what it now asks.")
    needs_acknowledgement: bool = Field(description="A referral or red flag awaits a clinician.")
    acknowledgement: Acknowledgement | None = Field(description="Null again after a new red flag.")
    shadow: bool = Field(description="If true, it is in a silent trial, and shows no advice.")
    withdrawn_reason: str | None = Field(description="Why its model was withdrawn, if it was.")


class SessionView(Recommendation, SessionHead):
    """One patient's work-up."""

    results: list[ResultView] = Field(description="Every result, and whether the model reads it.")
    repeats: list[RepeatDue] = Field(description="The window of each repeat that can still be had.")


class EventView(BaseModel):
    revision: int
    at: datetime
    kind: str = Field(
        description="created, observed, expired, acknowledged, merged, outcome, cancelled, "
        "abandoned, withdrawn or amended."
    )
    actor: str | None
    actor_name: str | None = Field(description="The name of the person, or of the key.")
    request_id: str | None
    model_version: str
    observations: dict[str, ReportedValue]
    results: list[ResultEvent] = Field(description="Each result that this step added or changed.")
    retract: tuple[str, ...]
    unavailable: tuple[str, ...]
    available: tuple[str, ...]
    pending: tuple[str, ...]
    not_pending: tuple[str, ...]
    budget: float | None = Field(description="The new budget, if this step raised it.")
    identity: PatientStatus | None = Field(
        description="The session's new `identity`, if it changed."
    )
    charges: tuple[Charge, ...]
    followed: bool | None = Field(description="Whether this step took up the advice before it.")
    recommendation: Answer | None = Field(description="The advice after this step.")
    display: Display | None = Field(description="Of that advice.")
    outcome: str | None
    reason: str | None


def as_recommendation(session: Session, catalogue: Catalogue) -> Recommendation:
    return Recommendation(**_advice(session, catalogue, session.answer))


def as_view(
    session: Session, catalogue: Catalogue, withdrawal: Closing | None, now: datetime
) -> SessionView:
    """The session as the API shows it.

    If its model has been withdrawn, `withdrawal` holds the present time and the reason.
    """
    answer, closing, label = session.answer, session.closing, session.outcome
    if withdrawal is not None:
        # A withdrawn model's sessions are closed in batches, but its advice must stop at once.
        answer, closing = _NO_ADVICE, closing or replace(withdrawal, note=None)
    elif closing is not None and answer.next is not None:
        closed = Explanation(summary="The session was closed before a diagnosis.")
        answer = answer.model_copy(update={"next": None, "explanation": closed})
    return SessionView(
        id=session.id,
        revision=session.revision,
        created_at=session.created_at,
        updated_at=session.updated_at,
        patient_ref=session.patient.ref,
        identifiers=session.patient.identifiers,
        ordered_at=session.ordered_at,
        former_identifiers=session.patient.former,
        identity=session.identity,
        outcome=Truth(diagnosis=label, title=catalogue.diagnosis_title(label)) if label else None,
        closed=closing,
        display=session_display(session, answer, closing, catalogue, now),
        advised_at=session.created_at if session.shadow else session.advised_at,
        needs_acknowledgement=needs_acknowledgement(session),
        acknowledgement=session.acknowledgement,
        results=listed_results(session, catalogue),
        repeats=[] if closing else repeats_due(session, catalogue),
        shadow=session.shadow,
        withdrawn_reason=withdrawal.note if withdrawal else None,
        **_advice(session, catalogue, answer) | ({"status": "closed"} if closing else {}),
    )


def event_view(event: Event) -> EventView:
    change = event.change or Change()
    in_use = [(each.fills, each) for each in event.effects if each.fills]
    entered = {name: each.result for name, each in in_use if not each.is_removal}
    retracted = (name for name, each in in_use if each.change is ResultChange.RETRACTED)
    shown = vars(event) | vars(change)
    renamed = {
        "observations": entered | change.results,
        "results": [result_event(each) for each in event.effects],
        "retract": tuple(dict.fromkeys((*change.retract, *retracted))),
        "recommendation": event.logged_answer,
        "display": event.logged_answer and answer_display(event.logged_answer),
        "reason": event.note,
    }
    return EventView.model_validate(shown | renamed, from_attributes=True)


def _advice(session: Session, catalogue: Catalogue, answer: Answer) -> dict[str, Any]:
    results, test_of = session.results, catalogue.test_of
    lost = {
        test_of[name].name
        for name, result in results.items()
        if result.value is None and unobtained(results, test_of[name])
    }
    # Hide a "not obtained" null of a `blank_is_result` finding. A client that sent that null back
    # would be reporting a blank, which is evidence.
    shown = {
        name: result
        for name, result in results.items()
        if test_of[name].name not in lost
        and not (result.not_measured and catalogue.finding(name).blank_is_result)
    }
    return dict(answer) | {
        "model": {
            "name": session.model,
            "version": session.version,
            "intended_use": catalogue.intended_use,
        },
        "error_price": session.error_price,
        "observations": {name: _plain(result) for name, result in shown.items()},
        "originals": {name: r.original for name, r in shown.items() if r.original},
        "observed_at": {name: r.observed_at for name, r in shown.items() if r.observed_at},
        "derived": derived_values(session, catalogue),
        "unavailable": sorted(
            lost.union(session.unavailable, session.lapsed), key=catalogue.test_index.__getitem__
        ),
        "pending": session.pending,
        "cost": {
            "spent": session.spent,
            "currency": catalogue.currency,
            "budget": session.budget,
            "charges": session.charges,
        },
    }


def _plain(result: Observation) -> object:
    if result.comparator is None:
        return result.value
    return {"value": result.value, "comparator": result.comparator}
