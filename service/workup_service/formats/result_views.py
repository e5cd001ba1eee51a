"""A session's results over time, as the API shows them."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field

from workup.catalogue import Catalogue, Comparator, derived_readings
from workup.record import Observation, Original, Source, Unused
from workup_service.sessions import Effect, ResultChange, Session, Value, window_of


class ReportedValue(BaseModel):
    value: int | float | str | None
    comparator: Comparator | None
    observed_at: datetime | None
    original: Original | None
    not_measured: bool = Field(description="A message said that it was not obtained: no blank.")


class ResultView(ReportedValue):
    """One result, whether or not the model reads it."""

    id: str = Field(description="For `corrects` and `retract_results`.")
    finding: str = Field(description="The one that it fills or, if none, was reported for.")
    observed_on: date | None = Field(description="Set if only the day is known. Show no time.")
    presumed_at: datetime | None = Field(description="When it counts as taken, if it has no time.")
    source: Source
    used: bool
    unused_because: Unused | None


class ResultEvent(ResultView):
    """What one event did to a result. For a removed result, `used` says whether it was in use."""

    change: ResultChange
    previous: Value | None = Field(description="The value that was corrected.")


class RepeatDue(BaseModel):
    test: str
    not_before: datetime
    not_after: datetime


class DerivedRange(BaseModel):
    low: float | None = Field(description="Null if it has no lower limit.")
    high: float | None
    text: str


def derived_values(session: Session, catalogue: Catalogue) -> dict[str, float | DerivedRange]:
    readings = {name: result.reading for name, result in session.results.items()}
    return {
        name: found.low
        if found.low is not None and found.exact
        else DerivedRange(low=found.low, high=found.high, text=str(found))
        for name, found in derived_readings(catalogue, readings).items()
    }


def listed_results(session: Session, catalogue: Catalogue) -> list[ResultView]:
    """The session's results, by finding in the catalogue's order, and then by time."""
    row, fills = session.row, {id: name for name, id in session.row.used.items()}
    listed = [
        (id, each) for id, each in session.timeline.items() if id in fills or id in row.unused
    ]
    listed.sort(
        key=lambda pair: (
            catalogue.column_index[catalogue.original(pair[1].finding)],
            pair[1].time.timestamp() if pair[1].time else float("-inf"),
        )
    )
    return [
        ResultView(**_fields(id, each, fills.get(id), row.unused.get(id))) for id, each in listed
    ]


def result_event(effect: Effect) -> ResultEvent:
    fields = _fields(effect.id, effect.result, effect.fills, effect.unused_because)
    return ResultEvent(**fields, change=effect.change, previous=effect.previous)


def repeats_due(session: Session, catalogue: Catalogue) -> list[RepeatDue]:
    """The sampling window of each repeat test that is still available, whether advised or not."""
    gone = {*session.unavailable, *session.lapsed}
    return [
        RepeatDue(test=test.name, not_before=window.not_before, not_after=window.not_after)
        for test in (catalogue.tests if session.row.windows else ())
        if test.name not in gone and (window := window_of(session.row, test))
    ]


def _fields(id: str, result: Observation, fills: str | None, why: Unused | None) -> dict[str, Any]:
    return {
        "id": id,
        "finding": fills or result.finding,
        "value": result.value,
        "comparator": result.comparator,
        "observed_at": result.observed_at,
        "observed_on": result.observed_at.date()
        if result.observed_at and result.whole_day
        else None,
        "presumed_at": result.presumed_at,
        "original": result.original,
        "not_measured": result.not_measured,
        "source": result.source,
        "used": fills is not None and why is None,
        "unused_because": why,
    }
