"""What a launched patient's record would add to a work-up, for a clinician to accept."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from workup.advice import Caution
from workup.messages import Skipped
from workup.record import Standing
from workup_service.formats import ReportedValue
from workup_service.formats.cds import PatientRecord
from workup_service.intake import Intake
from workup_service.problems import Problem
from workup_service.sessions import Change, with_results

_INCOMPLETE = Caution(
    code="incomplete_record",
    message="The record system gave only part of this patient's results. Check the chart.",
)
_CONTRADICTED = Caution(
    code="identity_conflict",
    message="The chart's birth date contradicts this work-up, which may be another patient's.",
)


class Item(BaseModel):
    kind: Literal["result", "retracted", "ordered"]
    name: str  # of the finding, or of the test that is ordered
    result: ReportedValue | None = None
    result_id: str | None = Field(default=None, exclude=True)  # in the session's timeline

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """It follows the content, so that nothing is accepted but what was shown."""
        shown = self.model_dump_json(include={"kind", "name", "result"})
        return hashlib.sha256(shown.encode()).hexdigest()[:32]


class Offer(BaseModel):
    items: list[Item]
    unused: list[Skipped]
    warnings: list[Caution]


def offer_of(intake: Intake, record: PatientRecord) -> Offer:
    unused = [
        each
        for each in intake.skipped
        if each.finding and each.reason not in ("superseded", "duplicate")
    ]
    noted = intake.session.identity
    warnings = [
        _INCOMPLETE if record.withheld or not record.complete else None,
        _unread(record.unread),
        _CONTRADICTED if intake.conflict and not noted.conflict else None,
        None if noted.bars_orders else intake.identity.bars_orders,
    ]
    return Offer(items=_items(intake), unused=unused, warnings=list(filter(None, warnings)))


def accepted_change(intake: Intake, ids: Collection[str]) -> Change:
    """A result that was left out counts as rejected, so that it is not offered again."""
    items, change = _items(intake), intake.change
    if not {item.id for item in items}.issuperset(ids):
        raise Problem("revision_mismatch", "The record has changed since it was shown.")
    if not ids:
        # The record may never have been on show, so none of it counts as left out.
        return Change(identity=change.identity)
    unticked = {item.result_id: item.kind for item in items if item.id not in ids}
    ticked = {item.result_id for item in items if item.id in ids}
    reported = {}
    for id, result in change.reported.items():
        if unticked.get(id) == "result":
            reported[id] = replace(result, status=Standing.OVERRULED)
        elif id in ticked or (id not in unticked and not (result.stands and result.reading)):
            reported[id] = result
    return replace(
        change,
        reported=reported,
        pending=tuple(item.name for item in items if item.kind == "ordered" and item.id in ids),
        # An old cancellation in the record does not end the wait for today's order.
        not_pending=(),
    )


def _unread(kinds: Collection[str]) -> Caution | None:
    if not kinds:
        return None
    message = (
        f"This patient's {' and '.join(kinds)} could not all be read. Check in the chart that no "
        "test is already on order, and that no result here was withdrawn."
    )
    return Caution(code=_INCOMPLETE.code, message=message)


def _items(intake: Intake) -> list[Item]:
    """What would bear on the advice. A test that once failed is not offered: it may be had now."""
    change, session = intake.change, intake.session
    after = with_results(session, intake.catalogue, change, intake.now)
    counted = {id: name for name, ids in after.row.others.items() for id in ids}
    counted |= {id: name for name, id in after.row.used.items()}
    items = []
    for id, result in change.reported.items():
        held = session.timeline.get(id)
        held = held if held and held.stands else None
        if id in counted and result.reading and not (held and held.reading == result.reading):
            value = ReportedValue.model_validate(result, from_attributes=True)
            items.append(Item(kind="result", name=counted[id], result=value, result_id=id))
        elif held and held.reading and not result.stands:
            items.append(Item(kind="retracted", name=held.finding, result_id=id))
    ordered = (test for test in change.pending if test not in session.unavailable)
    return items + [Item(kind="ordered", name=test) for test in ordered]
