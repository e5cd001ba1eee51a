"""Advice as a CDS Hooks card."""

import re
import textwrap
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from workup.catalogue import Codebook
from workup.wording import money, title_of_test
from workup_service.formats.fhir import Json, service_request, without_blanks
from workup_service.formats.views import Recommendation
from workup_service.formats.wording import chances, findings_used, headline, is_under_way
from workup_service.intake import Skipped
from workup_service.sessions import Patient

_OVERRIDE_SYSTEM = "urn:workup:override-reason"
_OVERRIDE_REASONS = {
    "already-done": "Already done or ordered",
    "unavailable": "Not available here",
    "contraindicated": "Contraindicated",
    "patient-declined": "The patient declined",
    "wrong-data": "The findings shown are wrong or incomplete",
    "clinical-judgement": "My clinical judgement differs",
}
_LONGEST_SUMMARY = 139
_MARKDOWN = re.compile(r"[\\`*\[\]<|~&#]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)|(?<=www)\.")
_INCOMPLETE = (
    "The record system gave only part of this patient's results, so no order is proposed. "
    "Check the chart before relying on this."
)
# An older, repeated or unrelated result is no news to a clinician.
_UNREMARKABLE = ("superseded", "duplicate", "unknown_code", "unsupported_resource")


@dataclass(frozen=True)
class Card:
    document: Json
    # The tests that each suggestion orders, by its uuid.
    orders: dict[str, list[str]] = field(default_factory=dict)


def advice_card(
    advice: Recommendation,
    patient: Patient,
    codebook: Codebook,
    *,
    drafted: Collection[str],
    skipped: list[Skipped],
    complete: bool,
) -> Card:
    catalogue = codebook.catalogue
    summary = headline(advice, catalogue)
    if advice.next and advice.next.test in drafted:
        summary = f"Already drafted, and the advised next test: {advice.next.title}"
    if not complete:
        summary = f"Incomplete record. {summary}"
    orders = {str(uuid.uuid4()): tests for tests in _orders(advice, codebook) if complete}
    suggestions = [
        _suggestion(name, tests, advice, patient, codebook) for name, tests in orders.items()
    ]
    doubtful = not complete or (advice.diagnosis is not None and not advice.diagnosis.conclusive)
    document = _card(summary, "warning" if doubtful else "info", advice.model.name, codebook) | {
        "detail": _detail(advice, codebook, skipped, complete),
        "suggestions": suggestions,
        "selectionBehavior": "at-most-one" if suggestions else None,
        "overrideReasons": [
            {"system": _OVERRIDE_SYSTEM, "code": code, "display": display}
            for code, display in _OVERRIDE_REASONS.items()
            if suggestions or (advice.diagnosis and code in ("wrong-data", "clinical-judgement"))
        ],
    }
    return Card(without_blanks(document), orders)


def failure_card(model_name: str, codebook: Codebook) -> Card:
    summary = "No advice: fetching this patient's record failed"
    detail = "Results may exist that could not be read, so no test is proposed. Try again later."
    return Card(_card(summary, "warning", model_name, codebook) | {"detail": detail})


def _card(summary: str, indicator: str, model_name: str, codebook: Codebook) -> Json:
    return {
        "uuid": str(uuid.uuid4()),
        "summary": textwrap.shorten(summary, _LONGEST_SUMMARY, placeholder="…"),
        "indicator": indicator,
        "source": {"label": f"workup: {codebook.catalogue.title or model_name}"},
    }


def _orders(advice: Recommendation, codebook: Codebook) -> list[list[str]]:
    """The next test alone, and with those that nearly always follow from its sample or visit."""
    if advice.next is None or is_under_way(advice.next.test, advice, codebook.catalogue):
        return []
    alone = [advice.next.test]
    others = [t for t in advice.next.together if not is_under_way(t, advice, codebook.catalogue)]
    return [alone, alone + others] if others else [alone]


def _suggestion(
    name: str, tests: list[str], advice: Recommendation, patient: Patient, codebook: Codebook
) -> Json:
    titles = [title_of_test(codebook.catalogue, test) for test in tests]
    return {
        "uuid": name,
        "label": f"Order {', '.join(titles)}",
        "isRecommended": len(tests) == 1,
        "actions": [
            {
                "type": "create",
                "description": f"Order {title}",
                "resource": service_request(test, advice, patient, codebook),
            }
            for test, title in zip(tests, titles, strict=True)
        ],
    }


def _detail(
    advice: Recommendation, codebook: Codebook, skipped: list[Skipped], complete: bool
) -> str:
    catalogue, model, why = codebook.catalogue, advice.model, advice.explanation
    unused = dict.fromkeys(
        f"{catalogue.finding_title(note.finding) if note.finding else 'An item'}: {note.message}"
        for note in skipped
        if note.reason not in _UNREMARKABLE
    )
    unknown = [test for test in catalogue.tests if not advice.observations.keys() & test.columns]
    options = [o for o in why.alternatives if not is_under_way(o.test, advice, catalogue)]
    eligible = advice.status != "ineligible"
    blocks = (
        "" if complete else _INCOMPLETE,
        _text(why.summary),
        _text(f"Price: {money(catalogue, advice.next.cost)}.") if advice.next else "",
        _list("Warnings", (caution.message for caution in advice.warnings)),
        _list("Probabilities", chances(advice, catalogue)),
        _list("Findings used", findings_used(advice, catalogue)),
        _list("In the record but not used", unused),
        _list("Other options", (f"{o.title} ({money(catalogue, o.cost)})" for o in options)),
        _list("No result", (test.title or test.name for test in unknown if eligible)),
        _text(f"Model {model.name}, version {model.version}. {model.intended_use or ''}"),
    )
    return "\n\n".join(block for block in blocks if block)


def _list(title: str, items: Iterable[str]) -> str:
    lines = [f"- {_text(item)}" for item in items]
    if len(lines) > 20:
        lines[20:] = [f"- and {len(lines) - 20} more"]
    return "\n".join([f"**{title}**", *lines]) if lines else ""


def _text(text: str) -> str:
    """A title from the catalogue stays text, and never becomes a link, an image or HTML."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))
