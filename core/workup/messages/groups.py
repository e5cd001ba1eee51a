"""Orders, reports and panels: what results belong to, and how messages name them.

HL7 v2 links a result to a group by OBR-4, OBR-26, OBR-29, OBR-50, ORC-8 and ORC-31. FHIR does so by
`hasMember`, `result`, `report`, `basedOn`, `partOf` and `derivedFrom`.

These classes are stored with a session, so a new field needs a default.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from workup.catalogue import Coding

GroupStatus = Literal[
    "ordered",
    "completed",
    "discontinued",  # nothing more will come, and the results so far stand
    "withdrawn",  # cancelled or entered in error, with its results
    "deleted",
]
_RESOURCE = re.compile(r"[A-Z][A-Za-z]+/[^|]+")


@dataclass(frozen=True)
class OrderNumber:
    """An HL7 v2 entity identifier. Two laboratories can each have an order 1001."""

    value: str
    # The namespace's local name and universal id, as far as they were sent.
    namespaces: tuple[str, ...] = ()
    # Tells two laboratories' numbers apart where a namespace is missing.
    sender: str = ""

    def same_as(self, other: "OrderNumber") -> bool:
        if self.value != other.value:
            return False
        if self.namespaces and other.namespaces:
            return overlap(self.namespaces, other.namespaces)
        return self.sender == other.sender or not (self.sender and other.sender)


@dataclass(frozen=True)
class Locator:
    """How a message names one order, report or result."""

    # FHIR references and identifiers. Two locators match if they share any one.
    names: tuple[str, ...] = ()
    placer: OrderNumber | None = None
    filler: OrderNumber | None = None
    # What was ordered, since several tests may share a number.
    codes: tuple[str, ...] = ()

    @property
    def keys(self) -> set[str]:
        """Index keys. Two locators can match only if they share one."""
        return {*self.names, *(number.value for number in (self.placer, self.filler) if number)}

    @property
    def resource(self) -> str | None:
        """TYPE/ID, if it is a FHIR resource with an id."""
        return next(filter(_RESOURCE.fullmatch, self.names), None)

    def same_as(self, other: "Locator") -> bool:
        if not set(self.names).isdisjoint(other.names):
            return True
        pairs = ((self.placer, other.placer), (self.filler, other.filler))
        agree = [ours.same_as(theirs) for ours, theirs in pairs if ours and theirs]
        return bool(agree) and all(agree) and overlap(self.codes, other.codes)


@dataclass(frozen=True)
class ResultGroup:
    """The latest version of an order, report, panel or procedure."""

    locator: Locator
    codings: tuple[Coding, ...] = ()
    # None if the message refers to the group without giving its status.
    status: GroupStatus | None = None
    # A message may state a link on the child (`parents`) or on the parent (`members`).
    parents: tuple[Locator, ...] = ()
    members: tuple[str, ...] = ()
    is_order: bool = False
    ordered_at: datetime | None = None
    # When its status was set: by the sender's clock, and by this service's.
    revised_at: datetime | None = None
    received_at: datetime | None = None
    # The order was cancelled, and then completed all the same.
    completed_after_cancellation: bool = False
    # When an order asks for its sample to be taken, if it says.
    scheduled_at: datetime | None = None


def overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    """Whether the two share a value. An empty tuple overlaps with anything."""
    return not (ours and theirs) or not set(ours).isdisjoint(theirs)
