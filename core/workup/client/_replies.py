"""The service's replies. Codes are plain strings and new fields are kept, so that an older
client goes on working with a newer service."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Reply(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class ModelVersionReply(_Reply):
    name: str
    version: str
    intended_use: str | None = None


class CostReply(_Reply):
    spent: float
    currency: str
    budget: float | None = None


class NextTestReply(_Reply):
    test: str
    title: str
    findings: list[str]
    cost: float
    pending: bool = False
    together: list[str] = []
    minutes: float | None = None
    awaited: list[str] = []
    not_before: datetime | None = None
    not_after: datetime | None = None


class ObstacleReply(_Reply):
    test: str
    title: str
    cost: float
    obstacle: str
    message: str


class GuessReply(_Reply):
    label: str
    title: str
    probability: float


class DiagnosisReply(_Reply):
    """If it is not `conclusive`, `best_guess` holds the `label`, `title` and `probability`."""

    label: str | None
    title: str | None
    probability: float | None
    cost: float
    conclusive: bool
    best_guess: GuessReply | None = None
    disposition: str | None = None
    unsettled_by: ObstacleReply | None = None

    @property
    def guess(self) -> GuessReply:
        """The diagnosis or the best guess, for figures that count both."""
        return self.best_guess or GuessReply.model_validate(self, from_attributes=True)


class ExplanationReply(_Reply):
    summary: str
    alternatives: list[dict[str, Any]] = []
    evidence: list[dict[str, Any]] = []


class CautionReply(_Reply):
    code: str
    message: str
    finding: str | None = None
    test: str | None = None


class ResultReply(_Reply):
    """One result. If it is not `used`, `unused_because` says why."""

    id: str
    finding: str
    value: int | float | str | None
    comparator: str | None = None
    observed_at: datetime | None = None
    observed_on: date | None = None
    used: bool
    unused_because: str | None = None


class AcknowledgementReply(_Reply):
    at: datetime
    actor: str | None = None
    actor_name: str | None = None
    note: str | None = None


class Recommendation(_Reply):
    """The next test, a diagnosis, or an inconclusive answer: `status` says which."""

    status: str
    stop_reason: str | None = None
    model: ModelVersionReply
    error_price: float
    observations: dict[str, Any] = {}
    derived: dict[str, Any] = {}
    unavailable: list[str] = []
    pending: list[str] = []
    probabilities: dict[str, float] | None = None
    cost: CostReply
    next: NextTestReply | None = None
    diagnosis: DiagnosisReply | None = None
    on_pathway: bool = False
    explanation: ExplanationReply | None = None
    warnings: list[CautionReply] = []


class Session(Recommendation):
    """One patient's stored work-up. Pass `revision` as `if_revision` to refuse a stale change."""

    id: str
    revision: int
    created_at: datetime
    updated_at: datetime
    patient_ref: str | None = None
    outcome: dict[str, Any] | None = None
    closed: dict[str, Any] | None = None
    shadow: bool = False
    results: list[ResultReply] = []
    needs_acknowledgement: bool = False
    acknowledgement: AcknowledgementReply | None = None


class ModelsReply(_Reply):
    models: list[dict[str, Any]]


class EventsReply(_Reply):
    events: list[dict[str, Any]]


class PageReply(_Reply):
    sessions: list[Session]
    next_cursor: str | None = None
