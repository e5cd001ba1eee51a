"""Reports of a death, a merge or a conflicting birth date, and their effect on the advice."""

from dataclasses import dataclass
from datetime import datetime

from workup.advice import Answer, Caution, Explanation

NO_ORDER_CODES = ("patient_deceased", "patient_merged")
_CONFLICT = Caution(
    code="identity_conflict",
    message="A message for this patient was refused, because its birth date contradicts this "
    "session's. Check who the patient is: results may be missing.",
)
_DECEASED = Caution(
    code="patient_deceased",
    message="The record says that this patient has died, so no test is proposed.",
)
_MERGED = Caution(
    code="patient_merged",
    message="This patient's record was merged into another or is inactive, so no test is proposed.",
)
_MERGE_UNDONE = Caution(
    code="patient_merged",
    message="A merge of this patient's record was overruled, so results here may be another "
    "patient's, or missing. Check them against the chart.",
)


@dataclass(frozen=True)
class IdentityConflict:
    """A message whose birth date contradicts the session. A date may be only a year or a month."""

    at: datetime
    message_birth_date: str
    # None if the session has only an age.
    session_birth_date: str | None = None


@dataclass(frozen=True)
class PatientStatus:
    """Doubts about who the patient is, or whether they are alive, for a clinician to resolve."""

    conflict: IdentityConflict | None = None
    deceased: bool = False
    merged: bool = False
    merge_undone: bool = False

    @property
    def bars_orders(self) -> Caution | None:
        if self.merge_undone and not self.deceased:
            return _MERGE_UNDONE
        return _DECEASED if self.deceased else _MERGED if self.merged else None

    def applied_to(self, answer: Answer) -> Answer:
        bar = self.bars_orders
        if bar is None and self.conflict is None:
            return answer
        notes = [note for note in (bar, self.conflict and _CONFLICT) if note]
        if bar and answer.next:
            why = Explanation(summary=bar.message)
            return Answer(status="ineligible", explanation=why, warnings=notes)
        return answer.model_copy(update={"warnings": [*notes, *answer.warnings]})
