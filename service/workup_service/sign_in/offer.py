"""Lists the results and orders in a patient's record that a clinician can add to a work-up."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from workup.advice import Caution
from workup.messages import Skipped
from workup.record import Source, Standing, Timeline, Unused
from workup_service.formats import ResultView, listed_results
from workup_service.formats.cds import PatientRecord
from workup_service.intake import Intake
from workup_service.problems import Problem
from workup_service.sessions import Change, Session, with_results
from workup_service.web import Body

_INCOMPLETE = Caution(
    code="incomplete_record",
    message="The record system gave only part of this patient's results. Check the chart.",
)
_CONTRADICTED = Caution(
    code="identity_conflict",
    message="The chart's birth date contradicts this work-up, which may be another patient's.",
)


class Item(BaseModel):
    kind: Literal["result", "retracted", "unreadable", "ordered", "cancelled"]
    name: str  # of the finding, or of the test whose order it is
    result: ResultView | None = None
    replaces: ResultView | None = Field(default=None, description="A typed value, now in use.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """A hash of the content, so that a choice applies only to exactly what was shown."""
        fields = {"id", "value", "comparator", "observed_at"}
        shown = self.model_dump_json(
            include={"kind": True, "name": True, "result": fields, "replaces": {"id"}}
        )
        return hashlib.sha256(shown.encode()).hexdigest()[:32]


class Offer(BaseModel):
    items: list[Item]
    left_out: list[Item] = Field(
        description="Unticked or taken back here, and still in the record."
    )
    unused: list[Skipped]
    warnings: list[Caution]


class Acceptance(Body):
    """The ids of the items to accept and to leave out. Any other item is offered again."""

    accept: list[str] = Field(default=[], max_length=10_000)
    leave_out: list[str] = Field(default=[], max_length=10_000)


# Works out what the patient's record would change in a session.
TakeIn = Callable[[Session], Intake]


def offer_of(session: Session, take_in: TakeIn, record: PatientRecord) -> Offer:
    intake = take_in(session)
    unused = [
        each
        for each in intake.skipped
        if each.finding and each.reason not in ("superseded", "duplicate")
    ]
    noted = session.identity
    warnings = [
        _INCOMPLETE if record.withheld or not record.complete else None,
        _unread(record.unread),
        _CONTRADICTED if intake.conflict and not noted.conflict else None,
        None if noted.bars_orders else intake.identity.bars_orders,
    ]
    return Offer(
        items=_items(intake),
        left_out=_left_out(session, take_in)[0],
        unused=unused,
        warnings=list(filter(None, warnings)),
    )


def accepted_change(session: Session, take_in: TakeIn, choice: Acceptance) -> Change:
    """The change that the clinician accepted.

    A result with a value enters only if accepted. Other items enter unless left out.
    """
    intake = take_in(session)
    items, change = _items(intake), intake.change
    earlier, as_they_stand = _left_out(session, take_in)
    if not {item.id for item in (*items, *earlier)}.issuperset(choice.accept):
        raise Problem(
            "revision_mismatch", "The record has changed since it was shown. Check the new list."
        )
    accepted = _result_ids(item for item in (*items, *earlier) if item.id in choice.accept)
    unticked = [item for item in items if item.id in choice.leave_out]
    waiting = _result_ids(item for item in items if item.kind == "retracted")
    reported = {
        id: result
        for id, result in (change.reported | as_they_stand).items()
        if id in accepted or not (id in waiting or (result.stands and result.reading))
    }
    # An unticked correction or retraction is offered again, because the value in use is in doubt.
    for id in _result_ids(item for item in unticked if item.kind == "result"):
        if id not in session.timeline or not session.timeline[id].stands:
            reported[id] = replace(change.reported[id], status=Standing.OVERRULED)
    unwanted = {item.name for item in unticked if item.kind == "ordered"}
    return replace(
        change,
        reinstate=tuple(id for id in as_they_stand if id in accepted),
        reported=reported,
        pending=tuple(t for t in change.pending if t not in (*unwanted, *session.unavailable)),
    )


def _unread(kinds: Collection[str]) -> Caution | None:
    if not kinds:
        return None
    message = (
        f"This patient's {' and '.join(kinds)} could not all be read. Check in the chart that no "
        "test is already on order, and that no result here was withdrawn."
    )
    return Caution(code=_INCOMPLETE.code, message=message)


def _result_ids(items: Iterable[Item]) -> set[str]:
    return {item.result.id for item in items if item.result}


def _items(intake: Intake) -> list[Item]:
    """The items that could change the advice. A failed test is left out, as it may work now."""
    change, session, catalogue = intake.change, intake.session, intake.catalogue
    after = with_results(session, catalogue, change, intake.now)
    counted = {*after.row.used.values(), *(id for ids in after.row.others.values() for id in ids)}
    held = {each.id: each for each in listed_results(session, catalogue)}
    items = []
    for new in (each for each in listed_results(after, catalogue) if each.id in change.reported):
        old = session.timeline.get(new.id)
        is_known = old and old.stands and old.reading == change.reported[new.id].reading
        if new.id in counted and new.value is not None and not is_known:
            items.append(_result_item(new, held.values()))
        elif new.unused_because is Unused.UNREADABLE and not (old and old.stands):
            items.append(Item(kind="unreadable", name=new.finding, result=new))
    items += (
        Item(kind="retracted", name=old.finding, result=old)
        for id, old in held.items()
        if old.value is not None and id in change.reported and not change.reported[id].stands
    )
    placed = {order.test for order in intake.orders if order.pending}.union(change.pending)
    items += (
        Item(kind="ordered", name=test.name)
        for test in catalogue.tests
        if test.name in placed.difference(session.unavailable)
        and not after.row.used.keys() >= set(test.columns)
    )
    return items + [Item(kind="cancelled", name=test) for test in change.not_pending]


def _result_item(new: ResultView, held: Iterable[ResultView]) -> Item:
    typed = (
        old
        for old in held
        if old.used and old.source is Source.TYPED and old.finding == new.finding
        if old.value is not None and (old.value, old.comparator) != (new.value, new.comparator)
    )
    replaces = next(typed, None) if new.used else None
    return Item(kind="result", name=new.finding, result=new, replaces=replaces)


def _left_out(session: Session, take_in: TakeIn) -> tuple[list[Item], Timeline]:
    """The results that a clinician rejected, except any that the record has since withdrawn."""
    corrected = {each.corrects for each in session.timeline.values() if each.stands}
    overruled = {
        id
        for id, each in session.timeline.items()
        if each.status is Standing.OVERRULED and each.source is not Source.TYPED
    } - corrected
    if not overruled:
        return [], {}
    kept = {id: each for id, each in session.timeline.items() if id not in overruled}
    intake = take_in(replace(session, timeline=kept))
    standing = {
        id: each
        for id, each in intake.reported.items()
        if id in overruled and each.reading and each.stands
        if each.reading == session.timeline[id].reading
    }
    after = with_results(intake.session, intake.catalogue, Change(reported=standing), intake.now)
    held = listed_results(session, intake.catalogue)
    views = (each for each in listed_results(after, intake.catalogue) if each.id in standing)
    return [_result_item(each, held) for each in views], standing
