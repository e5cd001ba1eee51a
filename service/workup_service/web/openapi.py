"""Completes the OpenAPI document: access, shared headers, problems, and examples that work."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from workup.model import Model
from workup_service.formats import examples
from workup_service.problems import MEDIA_TYPE, ProblemDocument

Json = dict[str, Any]

DESCRIPTION = """
Begin with `POST /sessions`. Do the test in `next`, and report it to `POST /sessions/{id}/observe`,
until `next` is null and `status` is `diagnosed` or `inconclusive`. The examples fit a model that
this service serves: run the first, and paste the `id` of its reply into the others.

Errors are RFC 9457 problems, and a refused request changes no session. Responses may gain fields
and codes.
"""

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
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
    _hide_defaults(schemas)
    now = datetime.now(UTC).replace(microsecond=0)
    by_model = {name: examples(name, model, now) for name, model in models.items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete_operation(path, method, operation)
            _add_examples(path, operation, by_model)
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


def _add_examples(path: str, operation: Json, by_model: Mapping[str, Json]) -> None:
    for parameter in operation.get("parameters", ()):
        if by_model and parameter["name"] == "name" and path.startswith(("/models/", "/cds-")):
            parameter["example"] = next(iter(by_model))
    named = {
        f"{name}: {title}": {"value": body}
        for name, by_path in by_model.items()
        for title, body in by_path.get(path, {}).items()
    }
    if named and "requestBody" in operation:
        next(iter(operation["requestBody"]["content"].values()))["examples"] = named


def _hide_defaults(schemas: Json) -> None:
    """Hide empty defaults, since openapi-typescript makes any field with a default required."""
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if field.get("default") in ([], {}, False):
                field["x-default"] = field.pop("default")
