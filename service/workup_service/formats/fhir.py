"""A session's advice as FHIR R4."""

import uuid
from collections.abc import Iterable
from typing import Any

from workup.catalogue import Code, Codebook
from workup.messages import Patient
from workup.messages.fhir import (
    FHIR_ID,
)
from workup_service.formats.views import Recommendation, SessionView
from workup_service.formats.wording import (
    alarms,
    headline,
    price_of_next,
    results_used,
    tests_to_order,
)

Json = dict[str, Any]

_STATUS_SYSTEM = "urn:workup:status"
_ROUND_SYSTEM = "urn:workup:round"
_SCALE = "probabilityDecimal is a fraction from 0 to 1, not a percentage."


def advice_bundle(view: SessionView, codebook: Codebook) -> Json:
    entries = []
    for place, resource in enumerate(_resources(view, codebook)):
        # The same advice keeps the same id, so that a record system that polls stores it once.
        name = uuid.uuid5(uuid.UUID(view.id), f"{view.revision}{f'.{place}' if place else ''}")
        entries.append({"fullUrl": name.urn, "resource": resource | {"id": str(name)}})
    return {
        "resourceType": "Bundle",
        "type": "collection",
        "timestamp": view.updated_at.isoformat(),
        "entry": entries,
    }


def service_request(test: str, advice: SessionView, patient: Patient, codebook: Codebook) -> Json:
    catalogue = codebook.catalogue
    title = catalogue.tests[catalogue.test_index[test]].title or test
    reason = advice.explanation.summary
    window = next((each for each in advice.repeats if each.test == test), None)
    order: Json = without_blanks(
        {
            "resourceType": "ServiceRequest",
            "status": "draft",
            "intent": "proposal",
            "code": {"coding": _codings(codebook.test_codes(test))[:1], "text": title},
            "subject": _subject(patient),
            "occurrencePeriod": window
            and {"start": window.not_before.isoformat(), "end": window.not_after.isoformat()},
            "reasonCode": [{"text": reason}],
            "note": _notes(advice),
        }
    )
    return order


def without_blanks(data: Any) -> Any:
    """FHIR and CDS Hooks both forbid null, "", [] and {}."""
    blank: tuple[object, ...] = (None, "", [], {})
    if isinstance(data, dict):
        pairs = ((name, without_blanks(value)) for name, value in data.items())
        return {name: value for name, value in pairs if value not in blank}
    if isinstance(data, list):
        return [value for value in map(without_blanks, data) if value not in blank]
    return data


def _resources(view: SessionView, codebook: Codebook) -> list[Json]:
    # After a merge, the FHIR id names the retired record, which must take no more orders.
    patient = Patient(None if view.former_identifiers else view.patient_ref, view.identifiers)
    if tests := tests_to_order(view, codebook.catalogue):
        # Without turnarounds, `together` is only a hint, and nothing is proposed for it.
        tests = tests if codebook.catalogue.has_rounds else tests[:1]
        shared: Json = {"authoredOn": view.updated_at.isoformat()}
        if len(tests) > 1:
            shared["requisition"] = {"system": _ROUND_SYSTEM, "value": f"{view.id}.{view.revision}"}
        orders = [service_request(test, view, patient, codebook) | shared for test in tests]
        orders[0]["note"].insert(0, {"text": price_of_next(view, codebook.catalogue)})
        return orders
    cancelled = view.closed is not None and view.closed.reason == "cancelled"
    if view.diagnosis and not cancelled:
        return [_risk_assessment(view, patient, codebook)]
    text = f"{headline(view, codebook.catalogue)}. {view.explanation.summary}".strip()
    issue = {"severity": "warning" if alarms(view) else "information", "code": "informational"}
    details = {"text": "No advice: this work-up was cancelled." if cancelled else text}
    return [{"resourceType": "OperationOutcome", "issue": [issue | {"details": details}]}]


def _risk_assessment(view: SessionView, patient: Patient, codebook: Codebook) -> Json:
    catalogue = codebook.catalogue
    ranked = sorted((view.probabilities or {}).items(), key=lambda pair: -pair[1])
    conclusive = view.diagnosis is not None and view.diagnosis.conclusive
    disputed = any(each.code == "protocol_disagrees" for each in view.warnings)
    # A viewer may show only the first prediction, so lead with the undisputed diagnosis, or else
    # with the positive one.
    label = view.diagnosis.label if view.diagnosis and not disputed else None
    ranked.sort(key=lambda pair: pair[0] != (label or catalogue.positive))
    status = "diagnosed" if conclusive else "inconclusive"
    predictions = [
        {
            "outcome": {
                "coding": _codings(catalogue.diagnoses[label].codes),
                "text": catalogue.diagnosis_title(label),
            },
            "probabilityDecimal": round(share, 6),
            "rationale": _SCALE,
        }
        for label, share in ranked
    ]
    verdict = f"{headline(view, catalogue)}. {view.explanation.summary}".strip()
    referred = view.diagnosis is not None and view.diagnosis.disposition == "refer"
    assessment: Json = without_blanks(
        {
            "resourceType": "RiskAssessment",
            "meta": {"tag": [{"system": _STATUS_SYSTEM, "code": status}]},
            "status": "final" if conclusive else "preliminary",
            "subject": _subject(patient),
            "occurrenceDateTime": view.updated_at.isoformat(),
            "basis": [{"display": text} for text in results_used(view, catalogue)],
            "prediction": predictions,
            "mitigation": headline(view, catalogue)
            if referred or disputed or alarms(view)
            else None,
            "note": [{"text": verdict}, *_notes(view)],
        }
    )
    return assessment


def _notes(advice: Recommendation) -> list[Json]:
    model = advice.model
    origin = f"From the workup model {model.name}, version {model.version}."
    texts = (*(caution.message for caution in advice.warnings), origin, model.intended_use)
    return [{"text": text} for text in texts]


def _subject(patient: Patient) -> Json:
    subject: Json = {"type": "Patient"}
    if patient.ref and FHIR_ID.fullmatch(patient.ref):
        return {"reference": f"Patient/{patient.ref}"}
    if patient.identifiers:
        first = min(patient.identifiers, key=lambda each: not is_uri(each.system))
        issuer = {"assigner": {"display": first.system}}
        named = {"system": first.system} if is_uri(first.system) else issuer
        return subject | {"identifier": named | {"value": first.value}}
    if patient.ref:
        return subject | {"identifier": {"value": patient.ref}}
    return subject | {"display": "The patient of this work-up"}


def _codings(codes: Iterable[Code]) -> list[Json]:
    return [code.model_dump() for code in codes if is_uri(code.system)]


def is_uri(system: str) -> bool:
    """Whether a coding system is a URI. Other systems are HL7 v2 names, which FHIR forbids."""
    return ":" in system and len(system.split()) == 1
