"""Completes the OpenAPI document: access, shared headers, problems, and examples that work."""

from collections.abc import Mapping
from typing import Any

from workup.advice import Case, advise
from workup.catalogue import Test
from workup.model import Model
from workup_service.problems import MEDIA_TYPE, ProblemDocument

Json = dict[str, Any]

DESCRIPTION = """
Begin with `POST /sessions`. Do the test in `next`, and report it to `POST /sessions/{id}/observe`,
until `status` is `diagnosed`. The examples fit a model that this service serves.

Errors are RFC 9457 problems, and a refused request changes no session. Responses may gain fields
and codes.
"""

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
_PATIENT_VERBS = ("export", "erase", "hold", "release")
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. A repeat gets the first reply, and changes nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}
_IF_MATCH = {
    "name": "If-Match",
    "in": "header",
    "description": "The session's ETag. If the session has changed since, the answer is 412.",
    "schema": {"type": "string"},
}


def complete(document: Json, models: Mapping[str, Model]) -> Json:
    schemas = document["components"]["schemas"]
    problem = ProblemDocument.model_json_schema(ref_template="#/components/schemas/{model}")
    schemas |= problem.pop("$defs") | {"ProblemDocument": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    document["components"]["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "An API key or a JWT."}
    }
    examples = {name: _examples(name, model) for name, model in models.items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete_operation(path, method, operation)
            _add_examples(path, operation, examples)
    return document


def _complete_operation(path: str, method: str, operation: Json) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    responses["4XX"] = {"description": "Refused. Nothing changed.", "content": _PROBLEM}
    responses["503"] = {"description": "Try again after `Retry-After`.", "content": _PROBLEM}
    if "x-roles" not in operation:
        return
    operation["security"] = [{"bearer": []}]
    if method == "post":
        operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
    if method != "get" and path.startswith("/sessions/"):
        operation["parameters"].append(_IF_MATCH)


def _add_examples(path: str, operation: Json, examples: Mapping[str, Json]) -> None:
    for parameter in operation.get("parameters", ()):
        if examples and parameter["name"] == "name" and path.startswith("/models/"):
            parameter["example"] = next(iter(examples))
    named = {
        f"{name}: {title}": {"value": body}
        for name, by_path in examples.items()
        for title, body in by_path.get(path, {}).items()
    }
    if named and "requestBody" in operation:
        operation["requestBody"]["content"]["application/json"]["examples"] = named


def _examples(name: str, model: Model) -> Json:
    catalogue = model.catalogue
    asked = advise(model, Case()).next
    first = catalogue.tests[catalogue.test_index[asked.test] if asked else 0]
    last = catalogue.tests[-1]
    values, patient = _typical_values(model, first), {"patient_ref": "example-patient"}
    return {
        "/sessions": {
            "nothing known yet": {"model": name} | patient,
            "known results and a budget": {
                "model": name,
                "error_price": model.default_error_price,
                "budget": round(model.rules.full_cost / 2, 2),
                "observations": values,
            },
        },
        "/sessions/{id}/observe": {
            "a result": {"observations": values},
            "a test is ordered": {"pending": [last.name]},
            "a test cannot be had": {"unavailable": [last.name]},
        },
        "/sessions/{id}/outcome": {"the truth": {"diagnosis": catalogue.labels[0]}},
        "/sessions/{id}/cancel": {"a mistake": {"reason": "Opened for the wrong patient."}},
        "/recommend": {
            "one test done": {"model": name, "observations": values, "done": [first.name]}
        },
        "/models/{name}/activate": {"what the folder holds": {}},
        **{f"/patients/{verb}": {"one patient": patient} for verb in _PATIENT_VERBS},
    }


def _typical_values(model: Model, test: Test) -> Json:
    values: Json = {}
    for column in test.columns:
        finding = model.catalogue.finding(column)
        seen = model.reference.get("findings", {}).get(column)
        quartiles = seen.get("quartiles") if seen else None
        limits = [limit for limit in (finding.min, finding.max) if limit is not None] or [1.0]
        number = quartiles[len(quartiles) // 2] if quartiles else sum(limits) / len(limits)
        values[column] = finding.level_names[0] if finding.choices else number
    return values
