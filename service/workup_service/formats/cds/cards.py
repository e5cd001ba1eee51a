"""Advice as a CDS Hooks card."""

import re
import textwrap
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import IntEnum
from urllib.parse import urlencode

from workup.catalogue import Catalogue, Codebook
from workup.messages import Identifier, Skipped
from workup.wording import money, title_of_test, titles_of_tests
from workup_service.formats.cds.prefetch import PatientRecord
from workup_service.formats.fhir import Json, without_blanks
from workup_service.formats.orders import draft_order, is_bedside, orders_to_place
from workup_service.formats.views import SessionView
from workup_service.formats.wording import (
    alarms,
    chances,
    headline,
    is_under_way,
    price_of_next,
    results_not_used,
    results_used,
    when_to_draw,
)
from workup_service.sessions import NO_ORDER_CODES

_OVERRIDE_SYSTEM = "urn:workup:override-reason"
_OVERRIDE_REASONS = {
    "already-done": "Already done or ordered",
    "unavailable": "Not available here",
    "contraindicated": "Contraindicated",
    "patient-declined": "The patient declined",
    "wrong-data": "The findings shown are wrong or incomplete",
    "clinical-judgement": "My clinical judgement differs",
}
_TOPIC_SYSTEM = "urn:workup:topic"
# The summary's limit comes from CDS Hooks. The list's limit was chosen by hand.
_LONGEST_SUMMARY, _LONGEST_LIST = 139, 20
# How many of one patient's open work-ups get a card. Chosen by hand.
MOST_WORK_UPS = 5
_MARKDOWN = re.compile(r"[\\`*\[\]<|~&#]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)|(?<=www)\.")
_INCOMPLETE = (
    "The record system gave only part of this patient's results, so no order is proposed. "
    "Check the chart before relying on this."
)
_WITHHELD = (
    "The record system withheld some of this patient's results. One of them may be for a test "
    "named here, so check the chart."
)
_UNPLACED = (
    "This was marked as ordered in workup, or drafted earlier, and the record shows no such order. "
    "Sign the draft or place the order, unless that was done in another way."
)
_UNCONFIRMED = "workup has not seen the order for {} in the record. Check that it was signed."
_UNREAD = {
    "orders": "This patient's orders could not all be read. Check that a test is not on order.",
    "reports": "This patient's reports could not all be read, so a withdrawn one may be missed.",
}
_ABOUT_IDENTITY = ("identity_conflict", *NO_ORDER_CODES)
# Results skipped for these reasons are not worth listing on a card.
_UNREMARKABLE = ("superseded", "duplicate", "unknown_code", "unsupported_resource", "not_ordered")


class Urgency(IntEnum):
    """Sorts a patient's cards, so that a reassuring one never comes before an alarming one."""

    NO_ACTION = 0
    UNDER_WAY = 1
    IN_DOUBT = 2
    DIAGNOSED = 3
    ALARM = 4


@dataclass(frozen=True)
class Card:
    document: Json
    # The tests that each suggestion orders, by its uuid.
    orders: dict[str, list[str]] = field(default_factory=dict)
    # The inputs of the advice, which are logged for the audit.
    basis: Json | None = None
    # Given to the session that the card's link starts, so that laboratory results can find it.
    identifiers: tuple[Identifier, ...] = ()
    urgency: Urgency = Urgency.IN_DOUBT


@dataclass(frozen=True)
class Circumstances:
    """The facts that a card must show besides the advice."""

    record: PatientRecord
    skipped: list[Skipped]
    drafted: Collection[str]
    # Marked as ordered or drafted earlier, and not shown by the record.
    unplaced: Collection[str]
    # Drafted earlier, where the record cannot show yet whether the order was placed.
    unconfirmed: Collection[str]
    zone: tzinfo
    console_url: str
    session_id: str | None


def advice_card(
    advice: SessionView, patient_id: str, codebook: Codebook, about: Circumstances
) -> Card:
    record = about.record
    tests = orders_to_place(advice, codebook.catalogue, about.unplaced) if record.complete else []
    urgent = bool(alarms(advice))
    summary = _summary(advice, codebook.catalogue, tests, about)
    if about.session_id is None and advice.next and _is_on_the_spot(advice) and not urgent:
        # A bedside result can only be entered in a session, so offer to start one.
        summary, tests = f"Start a work-up, beginning with: {advice.next.title}", []
    elif not urgent and (window := when_to_draw(advice, codebook.catalogue, about.zone)):
        summary = f"{summary}. {window.removesuffix('.')}"
    if record.withheld or not record.complete:
        summary = (
            f"{'Results were withheld' if record.complete else 'Incomplete record'}. {summary}"
        )
    orders = {str(uuid.uuid4()): [test] for test in tests}
    suggestions = [
        {
            "uuid": name,
            "label": f"Order {title_of_test(codebook.catalogue, test)}",
            "isRecommended": (test == tests[0] or codebook.catalogue.has_rounds)
            and not record.withheld,
            "actions": [_action(test, advice, patient_id, codebook)],
        }
        for name, [test] in orders.items()
    ]
    inconclusive = advice.diagnosis is not None and not advice.diagnosis.conclusive
    about_identity = any(each.code in _ABOUT_IDENTITY for each in advice.warnings)
    disputed = any(each.code == "protocol_disagrees" for each in advice.warnings)
    doubtful = inconclusive or disputed or about_identity or record.withheld or not record.complete
    indicator = "critical" if urgent else "warning" if doubtful else "info"
    document = _card(summary, indicator, advice.model.name, codebook)
    document |= {
        "detail": _detail(advice, codebook, about),
        # Epic takes only `any`, and one action in a suggestion.
        "suggestions": suggestions,
        "selectionBehavior": "any" if suggestions else None,
        "overrideReasons": [
            {"system": _OVERRIDE_SYSTEM, "code": code, "display": display}
            for code, display in _OVERRIDE_REASONS.items()
            if suggestions or (advice.diagnosis and code in ("wrong-data", "clinical-judgement"))
        ],
        "links": [_link(advice, about, document["uuid"])],
    }
    urgency = _urgency(advice, codebook.catalogue, doubtful=doubtful)
    return Card(without_blanks(document), orders, urgency=urgency)


def _urgency(advice: SessionView, catalogue: Catalogue, *, doubtful: bool) -> Urgency:
    found = advice.diagnosis
    if alarms(advice):
        return Urgency.ALARM
    if found and found.conclusive and catalogue.positive in (None, found.label):
        return Urgency.DIAGNOSED
    if doubtful:
        return Urgency.IN_DOUBT
    return Urgency.UNDER_WAY if advice.next else Urgency.NO_ACTION


def failure_card(model_name: str, codebook: Codebook) -> Card:
    summary = "No advice: fetching this patient's record failed"
    detail = "Results may exist that could not be read, so no test is proposed. Try again later."
    return Card(_card(summary, "warning", model_name, codebook) | {"detail": detail})


def conflict_card(model_name: str, codebook: Codebook) -> Card:
    summary = "No advice: this chart's birth date contradicts the open work-up"
    detail = "The work-up may be another patient's. Check its patient and age before going on."
    return Card(_card(summary, "warning", model_name, codebook) | {"detail": detail})


def several_work_ups_card(count: int, model_name: str, codebook: Codebook) -> Card:
    summary = f"This patient has {count} open work-ups, and their advice may differ"
    shown = "Each has" if count <= MOST_WORK_UPS else f"The {MOST_WORK_UPS} most urgent each have"
    detail = (
        f"{shown} a card, which knows nothing of what was entered in the others. Two records may "
        "have been merged, or an earlier work-up left open. Keep one, and close the rest."
    )
    return Card(_card(summary, "warning", model_name, codebook) | {"detail": detail})


def _card(summary: str, indicator: str, model_name: str, codebook: Codebook) -> Json:
    title = codebook.catalogue.title or model_name
    # Epic remembers an override under this code, which must be fixed and alphanumeric.
    code = "workup" + re.sub("[^A-Za-z0-9]", "", model_name)
    return {
        "uuid": str(uuid.uuid4()),
        "summary": textwrap.shorten(summary, _LONGEST_SUMMARY, placeholder="…"),
        "indicator": indicator,
        "source": {
            "label": f"workup: {title}",
            "topic": {"system": _TOPIC_SYSTEM, "code": code, "display": title},
        },
    }


def _summary(
    advice: SessionView, catalogue: Catalogue, tests: list[str], about: Circumstances
) -> str:
    if advice.next is None or alarms(advice):
        return headline(advice, catalogue)
    if marked := [test for test in tests if test in about.unplaced]:
        return f"Still to be ordered: {titles_of_tests(catalogue, marked)}"
    if advice.next.test in about.drafted:
        return f"Already drafted, and the advised next test: {advice.next.title}"
    if not tests and is_bedside(advice.next.test, catalogue):
        return f"{headline(advice, catalogue)}. Ask or examine at the bedside"
    return headline(advice, catalogue)


def _is_on_the_spot(advice: SessionView) -> bool:
    test = advice.next
    return test is not None and not (test.delayed or test.minutes or test.pending)


def _link(advice: SessionView, about: Circumstances, card_id: str) -> Json | None:
    """The link to the console. It names the card and not the patient, since browsers keep URLs."""
    if about.session_id is not None:
        label, page = "Open the work-up", f"episodes/{about.session_id}"
    elif advice.status != "ineligible":
        label = "Start a work-up"
        page = f"?{urlencode({'model': advice.model.name, 'card': card_id})}"
    else:
        return None
    return {"label": label, "url": f"{about.console_url}/#/{page}", "type": "absolute"}


def _action(test: str, advice: SessionView, patient_id: str, codebook: Codebook) -> Json:
    return {
        "type": "create",
        "description": f"Order {title_of_test(codebook.catalogue, test)}",
        "resource": draft_order(test, advice, codebook, patient_id),
    }


def _detail(advice: SessionView, codebook: Codebook, about: Circumstances) -> str:
    catalogue, model, why, record = (
        codebook.catalogue,
        advice.model,
        advice.explanation,
        about.record,
    )
    unused = dict.fromkeys(
        f"{catalogue.finding_title(note.finding) if note.finding else 'An item'}: {note.message}"
        for note in about.skipped
        if note.reason not in _UNREMARKABLE
    )
    unknown = [test for test in catalogue.tests if not advice.observations.keys() & test.columns]
    options = [o for o in why.alternatives if not is_under_way(o.test, advice, catalogue)]
    eligible = advice.status != "ineligible"
    unconfirmed = titles_of_tests(catalogue, sorted(about.unconfirmed)) if about.unconfirmed else ""
    blocks = (
        "" if record.complete else _INCOMPLETE,
        _WITHHELD if record.withheld else "",
        _UNPLACED if about.unplaced and advice.next else "",
        _text(_UNCONFIRMED.format(unconfirmed)) if unconfirmed and advice.next else "",
        _text(when_to_draw(advice, catalogue, about.zone)),
        _text(why.summary),
        _text(price_of_next(advice, catalogue)),
        *(_UNREAD[key] for key in record.unread),
        _list(
            "Warnings", (each.message for each in advice.warnings if each.message != why.summary)
        ),
        _list("Probabilities", chances(advice, catalogue)),
        # This list is never truncated, so that every result in use is shown with its date.
        _list("Findings used", results_used(advice, catalogue, about.zone), most=None),
        _list("Other results of this work-up", results_not_used(advice, catalogue, about.zone)),
        _list("In the record but not used", unused),
        _list("Other options", (f"{o.title} ({money(catalogue, o.cost)})" for o in options)),
        _list("No result", (test.title or test.name for test in unknown if eligible)),
        _text(f"Model {model.name}, version {model.version}. {model.intended_use or ''}"),
    )
    return "\n\n".join(block for block in blocks if block)


def _list(title: str, items: Iterable[str], most: int | None = _LONGEST_LIST) -> str:
    lines = [f"- {_text(item)}" for item in items]
    if most and len(lines) > most:
        lines[most:] = [f"- and {len(lines) - most} more"]
    return "\n".join([f"**{title}**", *lines]) if lines else ""


def _text(text: str) -> str:
    """Escape Markdown, so that a catalogue's title cannot become a link, an image or HTML."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))
