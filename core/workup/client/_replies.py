"""The service's replies. Codes are plain strings and new fields are kept, so that an older
client goes on working with a newer service."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Reply(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class ModelVersion(_Reply):
    name: str
    version: str
    intended_use: str | None = None


class Cost(_Reply):
    spent: float
    currency: str


class NextTest(_Reply):
    test: str
    title: str
    findings: list[str]
    cost: float
    pending: bool = False
    together: list[str] = []


class Diagnosis(_Reply):
    label: str
    title: str
    probability: float
    cost: float
    conclusive: bool


class Explanation(_Reply):
    summary: str
    alternatives: list[dict[str, Any]] = []
    evidence: list[dict[str, Any]] = []


class Caution(_Reply):
    code: str
    message: str
    finding: str | None = None


class Recommendation(_Reply):
    """The next test or the diagnosis. Check `diagnosis.conclusive` before showing one."""

    status: str
    stop_reason: str | None = None
    model: ModelVersion
    error_price: float
    observations: dict[str, Any] = {}
    unavailable: list[str] = []
    pending: list[str] = []
    probabilities: dict[str, float] | None = None
    cost: Cost
    next: NextTest | None = None
    diagnosis: Diagnosis | None = None
    on_pathway: bool = False
    explanation: Explanation | None = None
    warnings: list[Caution] = []


class Session(Recommendation):
    """One patient's stored work-up. Pass `revision` as `if_revision` to refuse a stale change."""

    id: str
    revision: int
    created_at: datetime
    updated_at: datetime
    patient_ref: str | None = None
    outcome: dict[str, Any] | None = None
    closed: dict[str, Any] | None = None


class Models(_Reply):
    models: list[dict[str, Any]]


class History(_Reply):
    events: list[dict[str, Any]]


class Page(_Reply):
    sessions: list[Session]
    next_cursor: str | None = None
