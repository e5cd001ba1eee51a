"""A work-up's answer as a plain-text note, and as the DocumentReference that files it."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo

from workup.catalogue import Catalogue
from workup.wording import titles_of_tests
from workup_service.formats.fhir import Json, without_blanks
from workup_service.formats.views import SessionView
from workup_service.formats.wording import (
    clock_time,
    headline,
    results_not_used,
    results_used,
    when_to_draw,
)

_SYSTEM, _TITLE = "urn:workup:note", "Diagnostic work-up (note"
_PROGRESS_NOTE = {"system": "http://loinc.org", "code": "11506-3", "display": "Progress note"}
_CLINICAL_NOTE = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
}
NOTE_TYPE = f"{_PROGRESS_NOTE['system']}|{_PROGRESS_NOTE['code']}"


@dataclass(frozen=True)
class Note:
    text: str

    @property
    def id(self) -> str:
        """A hash of the text, which names its work-up, so the same note always has the same id."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]

    @property
    def condition(self) -> str:
        """The search for `If-None-Exist`, which keeps the note from being filed twice."""
        return f"identifier={_SYSTEM}|{self.id}"

    @staticmethod
    def is_marked(document: str) -> bool:
        """Whether a DocumentReference, as JSON, still carries the id of one of workup's notes."""
        return _SYSTEM in document or _TITLE in document

    def document_reference(
        self, *, patient_id: str, author: str | None, encounter_id: str | None, now: datetime
    ) -> Json:
        at, title = now.isoformat(timespec="seconds"), f"{_TITLE} {self.id})"
        attachment = {
            "contentType": "text/plain; charset=utf-8",
            "data": base64.b64encode(self.text.encode()).decode(),
            "title": title,
            "creation": at,
        }
        document: Json = without_blanks(
            {
                "resourceType": "DocumentReference",
                "identifier": [{"system": _SYSTEM, "value": self.id}],
                "status": "current",
                "docStatus": "final",
                "type": {"coding": [_PROGRESS_NOTE], "text": _PROGRESS_NOTE["display"]},
                "category": [{"coding": [_CLINICAL_NOTE]}],
                "subject": {"reference": f"Patient/{patient_id}"},
                "date": at,
                "author": [{"reference": author}],
                # Oracle Health drops the identifier and keeps the title, so both carry the id.
                "description": title,
                "content": [{"attachment": attachment}],
                "context": {
                    "encounter": [{"reference": encounter_id and f"Encounter/{encounter_id}"}],
                    "period": {"start": at, "end": at},
                },
            }
        )
        return document


def note_of(view: SessionView, catalogue: Catalogue, zone: tzinfo) -> Note | None:
    """The session's note, or None with no advice, as in a silent trial or after a withdrawal."""
    if view.probabilities is None or (view.closed and view.closed.reason == "cancelled"):
        return None
    model, title = view.model, catalogue.title or view.model.name
    answer = f"{headline(view, catalogue)}.\n{view.explanation.summary}".strip()
    blocks = (
        f"Diagnostic work-up ({title}), as of {clock_time(view.updated_at, zone)}",
        answer,
        when_to_draw(view, catalogue, zone),
        f"Confirmed diagnosis: {view.outcome.title}" if view.outcome else "",
        _list("Warnings", (each.message for each in view.warnings if each.message not in answer)),
        _list("Results used", results_used(view, catalogue, zone)),
        _list("Other results, not used", results_not_used(view, catalogue, zone)),
        f"Awaited: {titles_of_tests(catalogue, view.pending)}" if view.pending else "",
        f"Not done: {titles_of_tests(catalogue, view.unavailable)}" if view.unavailable else "",
        f"Advice from the workup model {model.name}, version {model.version}. Work-up {view.id}.\n"
        f"Intended use: {' '.join((model.intended_use or 'not stated.').split())}",
    )
    return Note("\n\n".join(filter(None, blocks)))


def _list(title: str, items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    return "\n".join([f"{title}:", *lines]) if lines else ""
