"""The state in which a screen shows a session, so that no client has to work it out."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from workup.advice import Answer
from workup.catalogue import Catalogue
from workup_service.sessions import (
    NO_ORDER_CODES,
    Closing,
    Session,
    needs_acknowledgement,
    orders_to_cancel,
    round_of,
    window_of,
)


class DisplayState(StrEnum):
    RED_FLAG = "red_flag"
    TEST_ADVISED = "test_advised"
    AWAITING_RESULT = "awaiting_result"
    RULED_OUT = "ruled_out"
    RULED_IN = "ruled_in"
    DIAGNOSED = "diagnosed"
    DISPUTED = "disputed"  # a protocol's answer, which the probabilities speak against
    REFER = "refer"
    INCONCLUSIVE = "inconclusive"
    NO_ADVICE = "no_advice"
    INELIGIBLE = "ineligible"
    SILENT_TRIAL = "silent_trial"
    # The reasons for which a session is closed.
    OUTCOME = "outcome"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"
    WITHDRAWN = "withdrawn"


class Timing(StrEnum):
    NOT_YET = "not_yet"
    DUE = "due"
    CLOSING = "closing"  # due, not ordered, and in the last part of its window
    OVERDUE = "overdue"


class RepeatTiming(BaseModel):
    test: str
    timing: Timing
    not_before: datetime
    not_after: datetime


class Display(BaseModel):
    state: DisplayState = Field(description="The one thing to say first.")
    advice: DisplayState = Field(description="The answer, apart from red flags and the closing.")
    red_flags: list[str]
    round: list[str] = Field(description="The tests to order now, or the one that is awaited.")
    asked_for: list[str] = Field(default=[], description="The tests whose results to ask for now.")
    repeats: list[RepeatTiming] = Field(
        default=[], description="Those that are advised, ordered or missed."
    )
    to_cancel: list[str] = Field(default=[], description="Tests on order and contraindicated.")
    needless: list[str] = Field(
        default=[], description="Repeats that are unavailable, and were never wanted."
    )


# A repeat is shown as closing when this share of its window is left. Chosen by hand.
_LAST_PART = 1 / 3
_DISPOSITIONS = {"rule_out": DisplayState.RULED_OUT, "rule_in": DisplayState.RULED_IN}


def answer_display(answer: Answer) -> Display:
    advice, flags = _advice_state(answer), _flag_messages(answer)
    state = DisplayState.RED_FLAG if flags else advice
    return Display(state=state, advice=advice, red_flags=flags, round=round_of(answer))


def session_display(
    session: Session, shown: Answer, closing: Closing | None, catalogue: Catalogue, now: datetime
) -> Display:
    """The session's display state.

    `shown` and `closing` come from the view, which reflects a model's withdrawal before the stored
    session does.
    """
    display = answer_display(shown)
    display.needless = [test for test in session.lapsed if test not in session.missed]
    if closing is None:
        wanted = {*display.round, *session.pending, *session.missed}
        display.asked_for = _asked_for(session, display, catalogue)
        display.to_cancel = orders_to_cancel(session)
        display.repeats = _timings(session, catalogue, wanted, now)
    elif needs_acknowledgement(session) and session.answer.red_flags:
        # A red flag still needs a clinician after the model has been withdrawn.
        display.state, display.red_flags = DisplayState.RED_FLAG, _flag_messages(session.answer)
    else:
        display.state = DisplayState(closing.reason)
    return display


def _flag_messages(answer: Answer) -> list[str]:
    return [warning.message for warning in answer.warnings if warning.code == "red_flag"]


def _advice_state(answer: Answer) -> DisplayState:
    codes, end = {warning.code for warning in answer.warnings}, answer.diagnosis
    if "shadow" in codes:
        return DisplayState.SILENT_TRIAL
    if answer.status == "ineligible" and codes.isdisjoint(NO_ORDER_CODES):
        return DisplayState.INELIGIBLE
    if answer.next is not None:
        return DisplayState.AWAITING_RESULT if answer.next.pending else DisplayState.TEST_ADVISED
    if end is None:
        return DisplayState.NO_ADVICE
    if not end.conclusive:
        return DisplayState.REFER if end.disposition == "refer" else DisplayState.INCONCLUSIVE
    if "protocol_disagrees" in codes:
        return DisplayState.DISPUTED
    return _DISPOSITIONS.get(end.disposition or "", DisplayState.DIAGNOSED)


def _asked_for(session: Session, display: Display, catalogue: Catalogue) -> list[str]:
    if display.state is not DisplayState.INELIGIBLE:
        return [] if display.red_flags else display.round[:1]
    unknown = {
        column
        for criterion in catalogue.eligibility
        for condition in criterion.alternatives
        for column in catalogue.inputs(condition.finding)
    }.difference(session.row.used)
    return [test.name for test in catalogue.tests if unknown.intersection(test.columns)]


def _timings(
    session: Session, catalogue: Catalogue, wanted: set[str], now: datetime
) -> list[RepeatTiming]:
    timings = []
    for test in catalogue.tests if session.row.windows else ():
        if test.name in wanted and (window := window_of(session.row, test)):
            start, end = window.not_before, window.not_after
            timing = Timing.NOT_YET if now < start else Timing.DUE if now <= end else Timing.OVERDUE
            is_late = timing is Timing.DUE and end - now < _LAST_PART * (end - start)
            if is_late and test.name not in session.pending:
                timing = Timing.CLOSING
            timings.append(
                RepeatTiming(test=test.name, timing=timing, not_before=start, not_after=end)
            )
    return timings
