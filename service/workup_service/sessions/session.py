"""A session, and the events that record its steps.

Both are stored as the JSON of these classes, so a new field needs a default.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from workup.advice import Answer, Case, Caution
from workup.catalogue import Test
from workup.messages import Patient
from workup_service.sessions.charges import Charge, total
from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.ledger import Ledger
from workup_service.sessions.results import Change, Result

Status = Literal["awaiting_test", "diagnosed", "ineligible", "closed"]
CloseReason = Literal["outcome", "cancelled", "abandoned", "withdrawn"]


@dataclass(frozen=True)
class Closing:
    reason: CloseReason
    at: datetime
    note: str | None = None


@dataclass(frozen=True)
class Session:
    id: str
    tenant: str
    created_at: datetime
    updated_at: datetime
    model: str
    version: str
    error_price: float
    answer: Answer
    revision: int = 1
    budget: float | None = None
    raised_from: float | None = None  # the budget at the start, once it has been raised
    patient: Patient = field(default_factory=Patient)
    results: dict[str, Result] = field(default_factory=dict)
    unavailable: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    # When each pending test was reported as ordered. Release 0.1.0 did not store it.
    ordered_at: dict[str, datetime] = field(default_factory=dict)
    charges: tuple[Charge, ...] = ()
    breaches: tuple[Caution, ...] = ()
    # How often the advice was taken up, and how often something else was done.
    followed: int = 0
    departed: int = 0
    # For each step that followed the advice by an order, those of its tests that are still awaited.
    followed_orders: tuple[tuple[str, ...], ...] = ()
    # In a silent trial: the advice is logged, and shown to no clinical caller.
    shadow: bool = False
    outcome: str | None = None
    closing: Closing | None = None
    identity: PatientStatus = field(default_factory=PatientStatus)
    sources: Ledger = field(default_factory=Ledger)

    @property
    def status(self) -> Status:
        if self.closing:
            return "closed"
        return "awaiting_test" if self.shadow else self.answer.status

    @property
    def spent(self) -> float:
        return total(self.charges)

    @property
    def case(self) -> Case:
        return Case(
            readings={name: result.reading for name, result in self.results.items()},
            unavailable=frozenset(self.unavailable),
            pending=frozenset(self.pending),
            paid=frozenset(charge.test for charge in self.charges if not charge.prior),
            settled=frozenset(charge.test for charge in self.charges if charge.prior),
            spent=self.spent,
            budget=self.budget,
            not_measured=frozenset(
                name for name, each in self.results.items() if each.not_measured
            ),
        )


@dataclass(frozen=True)
class Event:
    """One step of a session: what was reported, and what was then advised."""

    revision: int
    at: datetime
    kind: Literal["created", "observed", "merged"] | CloseReason
    model_version: str
    actor: str | None = None
    actor_name: str | None = None
    request_id: str | None = None
    change: Change | None = None
    charges: tuple[Charge, ...] = ()
    followed: bool | None = None
    answer: Answer | None = None
    outcome: str | None = None
    note: str | None = None
    engine: int = 0  # the `ENGINE_VERSION` that gave `answer`; 0 before versions were recorded
    # Release 0.1.0 charged as if every result's time were exact to the second.
    exact_times: bool = True


@dataclass(frozen=True)
class Step:
    session: Session
    event: Event | None


def unobtained(results: dict[str, Result], test: Test) -> bool:
    """Every finding of the test was reported as null."""
    return all(name in results and results[name].value is None for name in test.columns)
