"""An order as its ORC and OBR segments give it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from workup.catalogue import Coding
from workup.messages import GroupStatus, Locator, OrderNumber, ResultGroup
from workup.messages.hl7.segments import Segment
from workup.messages.hl7.values import NULL, codings

# ORC-1 (table 0119). A request to cancel or stop counts as done, until UC or UD refuses it.
_CONTROLS: dict[str, GroupStatus] = {
    **dict.fromkeys(("CA", "CR", "OC"), "withdrawn"),
    **dict.fromkeys(("DC", "DR", "OD", "RP", "RQ", "RU", "UA"), "discontinued"),
    **dict.fromkeys(("NW", "OK", "SN", "NA", "PA", "CH", "RO", "XO", "XX", "XR"), "ordered"),
    **dict.fromkeys(("HD", "HR", "OH", "RL", "OE", "OR", "UC", "UD", "UM"), "ordered"),
}
# ORC-5 (table 0038).
_STATUSES: dict[str, GroupStatus] = {
    **dict.fromkeys(("A", "HD", "IP", "SC"), "ordered"),
    "CM": "completed",
    "CA": "withdrawn",
    **dict.fromkeys(("DC", "RP"), "discontinued"),
}
_ENDED = ("withdrawn", "discontinued")
# Only the placer sends these controls, so the filler number with them is another system's.
_FROM_PLACER = ("NW", "CA", "DC", "HD", "RL", "RP", "XO")


@dataclass(frozen=True)
class OrderSegments:
    """The ORC and OBR of one order. A segment that the message lacks is an empty one."""

    source: str
    orc: Segment
    obr: Segment
    sender: str
    # True in an order message (ORM, OML), and false in a result message.
    places_orders: bool

    @cached_property
    def code(self) -> str:
        return self.obr.first(4)

    @cached_property
    def codings(self) -> tuple[Coding, ...]:
        return codings(self.obr.components(4, 12))

    @cached_property
    def locator(self) -> Locator:
        placer, filler = (
            _number(self.obr.components(field, 3), sender)
            or _number(self.orc.components(field, 3), sender)
            for field, sender in ((2, ""), (3, self._filler))
        )
        return Locator((), placer, filler, tuple(each.code for each in self.codings))

    @cached_property
    def parents(self) -> tuple[Locator, ...]:
        """The parent order, from OBR-29 or ORC-8."""
        found = []
        for segment, field in ((self.obr, 29), (self.orc, 8)):
            placer, filler = (*segment.repetitions(field)[0], "")[:2]
            placer_number = _number(segment.subcomponents(placer, 3), "")
            found.append(
                Locator((), placer_number, _number(segment.subcomponents(filler, 3), self._filler))
            )
        return tuple(dict.fromkeys(each for each in found if each.keys))

    @cached_property
    def within(self) -> tuple[Coding, ...]:
        """The codes of this order, of its parent order and of its parent result."""
        result = self.obr.subcomponents(self.obr.repetitions(26)[0][0], 12)
        coded = (self.obr.components(50, 12), self.orc.components(31, 12), result)
        return (*self.codings, *(coding for parts in coded for coding in codings(parts)))

    @cached_property
    def result_status(self) -> str:
        return self.obr.first(25).upper()

    @cached_property
    def times(self) -> tuple[str, str]:
        """The observation time (OBR-7) and the report time (OBR-22)."""
        return self.obr.first(7), self.obr.first(22)

    @cached_property
    def _filler(self) -> str:
        echoed = self.places_orders and self.orc.first(1).upper() in _FROM_PLACER
        return "" if echoed else self.sender

    def as_group(self, sent_at: datetime | None) -> ResultGroup:
        """The order as a group. A result message may end an order, but cannot start one."""
        control = _CONTROLS.get(self.orc.first(1).upper())
        status = control if control in _ENDED else _STATUSES.get(self.orc.first(5).upper(), control)
        if self.result_status == "X":
            status = "withdrawn"
        if status == "ordered" and not self.places_orders and self.orc.first(1).upper() != "UC":
            status = None
        locator = self.locator
        if status and not locator.keys:
            locator = Locator(tuple(f"order of {code}" for code in locator.codes))
        return ResultGroup(
            locator,
            self.codings,
            status,
            self.parents,
            is_order=status is not None,
            revised_at=sent_at if status else None,
        )


def _number(parts: list[str], sender: str) -> OrderNumber | None:
    value, *namespaces = parts
    if not value or value == NULL:
        return None
    return OrderNumber(value, tuple(name.upper() for name in namespaces if name), sender)
