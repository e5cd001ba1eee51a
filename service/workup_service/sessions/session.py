"""A session, and the events that record its steps.

Both are stored as the JSON of these classes, so a new field needs a default.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from workup.advice import Answer, Case, Caution, Explanation
from workup.catalogue import Reading, Test
from workup.messages import Patient
from workup.record import Observation, Row, Timeline, Unused, is_own
from workup_service.sessions.charges import Charge, total
from workup_service.sessions.effects import Effect
from workup_service.sessions.filings import Filing
from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.ledger import Ledger
from workup_service.sessions.results import Change

Status = Literal["awaiting_test", "diagnosed", "inconclusive", "ineligible", "closed"]
CloseReason = Literal["outcome", "cancelled", "abandoned", "withdrawn"]
StepKind = Literal["created", "observed", "expired", "acknowledged", "amended", "merged"]

# Results taken this long before the opening still belong to the work-up, since a session is often
# opened by a result. Chosen by hand.
HEAD_START = timedelta(hours=24)

_SILENT = "This work-up is part of a silent trial. Its advice is logged, and not shown."
_HIDDEN_ADVICE = Answer(
    status="awaiting_test",
    explanation=Explanation(summary=_SILENT),
    warnings=[Caution(code="shadow", message=_SILENT)],
)


@dataclass(frozen=True)
class Closing:
    reason: CloseReason
    at: datetime
    note: str | None = None


@dataclass(frozen=True)
class Acknowledgement:
    """A clinician has dealt with the referral or the red flags that were shown."""

    at: datetime
    actor: str | None
    actor_name: str | None
    note: str | None


@dataclass(frozen=True)
class Session:
    id: str
    tenant: str
    created_at: datetime
    updated_at: datetime
    model: str
    version: str
    error_price: float
    # Only the rules, the audit and monitoring may read this. Callers see `answer`, which hides the
    # advice in a silent trial.
    logged_answer: Answer
    # When the current test, referral or red flags were first advised.
    advised_at: datetime
    # After this moment the answer must be worked out again before it is shown.
    advice_until: datetime | None = None
    # The last diagnosis or referral, kept if one of its results has since aged out and no new
    # report has led to another.
    outdated_answer: Answer | None = None
    revision: int = 1
    budget: float | None = None
    raised_from: float | None = None  # the budget at the start, once it has been raised
    patient: Patient = field(default_factory=Patient)
    timeline: Timeline = field(default_factory=dict)
    # The results that the model read for the answer, in the order in which they were charged.
    row: Row = field(default_factory=Row)
    unavailable: tuple[str, ...] = ()
    # Repeats whose window has passed. They are unavailable too, but nobody reported that.
    lapsed: tuple[str, ...] = ()
    missed: tuple[str, ...] = ()  # the lapsed repeats that had been advised or ordered
    pending: tuple[str, ...] = ()
    # When each pending test was reported as ordered. Older stored sessions may lack an entry.
    ordered_at: dict[str, datetime] = field(default_factory=dict)
    charges: tuple[Charge, ...] = ()
    breaches: tuple[Caution, ...] = ()
    # How often the advice was taken up, and how often something else was done.
    followed: int = 0
    departed: int = 0
    # One entry for each step that ordered the advised tests, listing the tests still awaited.
    followed_orders: tuple[tuple[str, ...], ...] = ()
    # The latest acknowledgement. A new red flag or referral clears it.
    acknowledgement: Acknowledgement | None = None
    acknowledged_flags: tuple[str, ...] = ()
    # In a silent trial: the advice is logged, and shown to no clinical caller.
    shadow: bool = False
    outcome: str | None = None
    closing: Closing | None = None
    identity: PatientStatus = field(default_factory=PatientStatus)
    sources: Ledger = field(default_factory=Ledger)
    # The attempts to file notes in the patient's record, by the note's id.
    filings: dict[str, Filing] = field(default_factory=dict)

    @property
    def answer(self) -> Answer:
        return _HIDDEN_ADVICE if self.shadow else self.logged_answer

    @property
    def status(self) -> Status:
        return "closed" if self.closing else self.answer.status

    @property
    def spent(self) -> float:
        return total(self.charges)

    @property
    def since(self) -> datetime:
        """Results taken since this moment belong to this work-up. Earlier ones are history."""
        return self.created_at - HEAD_START

    @property
    def results(self) -> dict[str, Observation]:
        """By finding, the result that the model reads."""
        return {name: self.timeline[id] for name, id in self.row.used.items()}

    @property
    def case(self) -> Case:
        results = self.results
        return Case(
            readings={name: result.reading for name, result in results.items()},
            unavailable=frozenset((*self.unavailable, *self.lapsed)),
            lapsed=frozenset(self.lapsed),
            pending=frozenset(self.pending),
            paid=frozenset(charge.test for charge in self.charges if not charge.prior),
            settled=frozenset(charge.test for charge in self.charges if charge.prior),
            spent=self.spent,
            budget=self.budget,
            not_measured=frozenset(name for name, each in results.items() if each.not_measured),
            others={
                name: tuple(filter(None, (self.timeline[id].reading for id in ids)))
                for name, ids in self.row.others.items()
            },
            aged_out=self._aged_out(),
            unreadable=frozenset(self.row.unreadable),
            acknowledged=frozenset(self.acknowledged_flags),
        )

    def _aged_out(self) -> dict[str, tuple[Reading, ...]]:
        readings: dict[str, tuple[Reading, ...]] = {}
        for id, why in self.row.unused.items():
            result = self.timeline[id]
            if why is Unused.TOO_OLD and result.reading and is_own(result, self.since):
                readings[result.finding] = (*readings.get(result.finding, ()), result.reading)
        return readings

    def is_overtaken(self, now: datetime) -> bool:
        """Whether a result may have aged out, or a window closed, since the answer was given."""
        return self.closing is None and self.advice_until is not None and now > self.advice_until


@dataclass(frozen=True)
class Event:
    """One step of a session: what was reported, and what was then advised."""

    revision: int
    at: datetime
    kind: StepKind | CloseReason
    model_version: str
    actor: str | None = None
    actor_name: str | None = None
    request_id: str | None = None
    change: Change | None = None
    effects: tuple[Effect, ...] = ()
    charges: tuple[Charge, ...] = ()
    followed: bool | None = None
    logged_answer: Answer | None = None
    outcome: str | None = None
    note: str | None = None
    engine: int = 0  # the `ENGINE_VERSION` that gave the answer; 0 before versions were recorded


@dataclass(frozen=True)
class Step:
    session: Session
    event: Event | None


def unobtained(results: dict[str, Observation], test: Test) -> bool:
    """Every finding of the test was reported as null."""
    return all(name in results and results[name].value is None for name in test.columns)
