"""The effect of one message on one session, and whether each of its items was used."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from workup.catalogue import Catalogue, Comparator
from workup.messages import GroupIndex, Skipped
from workup.record import Timeline
from workup_service.sessions import Change, IdentityConflict, Ledger, PatientStatus, Session


class Used(BaseModel):
    source: str = Field(description="The place in the message.")
    finding: str
    value: int | float | str | None = Field(
        description="In the catalogue's terms. Null if it took the finding back, or is a blank."
    )
    comparator: Comparator | None = Field(default=None, description="If set, `value` is a bound.")


class OrderUsed(BaseModel):
    source: str = Field(description="The place in the message.")
    test: str
    pending: bool = Field(description="False if the order was cancelled or discontinued.")


@dataclass
class Intake:
    session: Session
    catalogue: Catalogue
    # In the hospital's time zone, so that ages change at local midnight.
    now: datetime
    # Set for a whole chart: the age limit for findings that have no `max_age_days`.
    look_back: timedelta | None
    ledger: Ledger
    groups: GroupIndex
    identity: PatientStatus
    # If set, the message is refused, and the only change is to note the conflict on the session.
    conflict: IdentityConflict | None = None
    reported: Timeline = field(default_factory=dict)
    pending: set[str] = field(default_factory=set)
    not_pending: set[str] = field(default_factory=set)
    used: list[Used] = field(default_factory=list)
    orders: list[OrderUsed] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def whole_chart(self) -> bool:
        return self.look_back is not None

    @property
    def change(self) -> Change:
        if self.session.closing is not None:
            return Change(reported=self.reported, sources=self.ledger)
        waiting = set(self.session.pending)
        return Change(
            reported=self.reported,
            not_pending=tuple(sorted((self.not_pending - self.pending) & waiting)),
            pending=tuple(sorted(self.pending - waiting)),
            identity=None if self.identity == self.session.identity else self.identity,
            sources=self.ledger,
        )
