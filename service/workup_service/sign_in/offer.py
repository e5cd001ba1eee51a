"""What a launched patient's record would add to a work-up, for a clinician to accept."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, computed_field

from workup.advice import Caution
from workup.messages import Skipped
from workup_service.formats import ReportedValue
from workup_service.formats.cds import PatientRecord
from workup_service.intake import Intake
from workup_service.problems import Problem
from workup_service.sessions import Change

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
    """The ledger takes in the whole record, so a result that was left out is not offered again."""
    items, change = _items(intake), intake.change
    if not {item.id for item in items}.issuperset(ids):
        raise Problem("revision_mismatch", "The record has changed since it was shown.")
    if not ids:
        # The record may never have been on show, so none of it counts as left out.
        return Change(identity=change.identity)
    left_out = {item.name for item in items if item.kind != "ordered" and item.id not in ids}
    return replace(
        change,
        results={
            name: result
            for name, result in change.results.items()
            if name not in left_out and result.value is not None
        },
        retract=tuple(name for name in change.retract if name not in left_out),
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
    """A test that once failed is not offered, since it may well be had now."""
    change, session = intake.change, intake.session
    values = {name: result for name, result in change.results.items() if result.value is not None}
    held = {name: result.reading for name, result in session.results.items()}
    return [
        *(
            Item(
                kind="result",
                name=name,
                result=ReportedValue.model_validate(result, from_attributes=True),
            )
            for name, result in values.items()
            if result.reading != held.get(name)
        ),
        *(
            Item(kind="retracted", name=n)
            for n in change.retract
            if held.get(n) and n not in values
        ),
        *(Item(kind="ordered", name=t) for t in change.pending if t not in session.unavailable),
    ]
