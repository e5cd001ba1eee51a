"""Example requests for a model. In each format, one invented patient's results reach an answer."""

from datetime import date, datetime, timedelta

from workup.advice import Case, advise
from workup.catalogue import Code, Codebook, Finding, unit_key
from workup.messages.hl7 import escaped
from workup.model import Model
from workup_service.formats.fhir import Json

_REF, _AUTHORITY = "example-patient", "EXAMPLE"
_PATIENT_VERBS = ("export", "erase", "hold", "release")
_DAYS = {"a": 365.25, "mo": 30.44, "wk": 7, "d": 1}
Values = dict[str, float | str]


def examples(name: str, model: Model, now: datetime) -> dict[str, dict[str, object]]:
    """Example bodies by path, then by title. They all succeed if run in order on one session."""
    catalogue, codebook = model.catalogue, Codebook(name, model.catalogue)
    asked = advise(model, Case()).next
    first, last = (
        catalogue.tests[catalogue.test_index[asked.test] if asked else 0],
        catalogue.tests[-1],
    )
    values = {column: _typical_value(model, column) for column in catalogue.columns}
    some = {column: values[column] for column in first.columns}
    patient = {"patient_ref": _REF, "identifiers": [{"system": _AUTHORITY, "value": _REF}]}
    born = _birth_date(codebook, values, now)
    person = {"resourceType": "Patient", "id": _REF} | ({"birthDate": str(born)} if born else {})
    message = {"every result": _oru(codebook, values, born, now)}
    call = {
        "hook": "patient-view",
        "hookInstance": "3f0c8a52-7d1e-4b6a-9c35-0e8f2a6d4b17",
        "context": {"userId": "Practitioner/7", "patientId": _REF},
        "prefetch": {"patient": person, "observations": None},
    }
    override = {
        "card": "the card's uuid",
        "outcome": "overridden",
        "outcomeTimestamp": now.isoformat(),
    }
    return {
        "/sessions": {
            "nothing known yet": {"model": name} | patient,
            "known results and a budget": {
                "model": name,
                **patient,
                "error_price": model.default_error_price,
                "budget": round(model.rules.full_cost / 2, 2),
                "observations": some,
            },
        },
        "/sessions/{id}/observe": {
            "every result, which gives the answer": {"observations": values},
            "the result of one test": {"observations": some},
            "a test is ordered": {"pending": [last.name]},
            "a test cannot be had": {"unavailable": [last.name]},
        },
        "/sessions/{id}/fhir": {"every result": _bundle(codebook, values, person, now)},
        "/sessions/{id}/hl7": dict(message),
        "/hl7": dict(message),
        "/cds-services/{name}": {"the chart is opened": call},
        "/cds-services/{name}/feedback": {"an override": {"feedback": [override]}},
        "/sessions/{id}/outcome": {"the truth": {"diagnosis": catalogue.labels[0]}},
        "/sessions/{id}/cancel": {"a mistake": {"reason": "Opened for the wrong patient."}},
        "/recommend": {
            "every result": {"model": name, "observations": values},
            "one test done": {"model": name, "observations": some, "done": [first.name]},
        },
        "/models/{name}/activate": {"what the folder holds": {}},
        **{f"/patients/{verb}": {"one patient": {"patient_ref": _REF}} for verb in _PATIENT_VERBS},
    }


def _typical_value(model: Model, name: str) -> float | str:
    finding = model.catalogue.finding(name)
    if finding.choices:
        return finding.level_names[0]
    seen = model.reference.get("findings", {}).get(name)
    limits = [limit for limit in (finding.min, finding.max) if limit is not None] or [1.0]
    quartiles = (seen.get("quartiles") if seen else None) or [sum(limits) / len(limits)]
    median = quartiles[len(quartiles) // 2]
    return round(median) if finding.whole_number or finding.from_patient else median


def _birth_date(codebook: Codebook, values: Values, now: datetime) -> date | None:
    for name, finding in codebook.catalogue.findings.items():
        if finding.from_patient == "birth_date" and not finding.choices:
            # Add half a unit, so that the age in completed units equals the example's.
            days = (float(values[name]) + 0.5) * _DAYS[unit_key(finding.measured_unit or "")]
            return now.date() - timedelta(days=int(days))
    return None


def _measured(finding: Finding, value: float | str) -> float | str:
    """A measurement that gives a threshold's choice, since a standard code needs a number."""
    if (limit := finding.threshold) is None:
        return value
    above = (value == limit.then) == limit.op.startswith(">")
    return round(limit.value + (abs(limit.value) or 1) * (0.1 if above else -0.1), 6)


def _coded(codebook: Codebook, values: Values) -> list[tuple[Code, float | str, str]]:
    """Each finding's code, value and unit. An age is given by the birth date."""
    findings = ((name, codebook.catalogue.finding(name)) for name in values)
    return [
        (
            codebook.finding_codes(name)[0],
            _measured(finding, values[name]),
            finding.measured_unit or "",
        )
        for name, finding in findings
        if finding.from_patient != "birth_date"
    ]


def _bundle(codebook: Codebook, values: Values, person: Json, now: datetime) -> Json:
    resources = [person]
    for code, value, unit in _coded(codebook, values):
        quantity = {"value": value} | ({"unit": unit} if unit else {})
        resources.append(
            {
                "resourceType": "Observation",
                "status": "final",
                "code": {"coding": [{"system": code.system, "code": code.code}]},
                "subject": {"reference": f"Patient/{_REF}"},
                "effectiveDateTime": now.isoformat(),
                **(
                    {"valueString": value}
                    if isinstance(value, str)
                    else {"valueQuantity": quantity}
                ),
            }
        )
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def _oru(codebook: Codebook, values: Values, born: date | None, now: datetime) -> str:
    lines = [
        f"MSH|^~\\&|LAB|{_AUTHORITY}|WORKUP|{_AUTHORITY}|{now:%Y%m%d%H%M%S%z}||ORU^R01|1|P|2.5.1",
        f"PID|1||{_REF}^^^{_AUTHORITY}^MR||||{f'{born:%Y%m%d}' if born else ''}",
        f"OBR|1||A1|ALL^Every test^L|||{now:%Y%m%d%H%M%S%z}",
    ]
    for number, (code, value, unit) in enumerate(_coded(codebook, values), 1):
        kind, name = (
            "ST" if isinstance(value, str) else "NM",
            f"{escaped(code.code)}^^{escaped(code.system)}",
        )
        lines.append(f"OBX|{number}|{kind}|{name}||{escaped(str(value))}|{escaped(unit)}|||||F")
    return "\n".join(lines) + "\n"
