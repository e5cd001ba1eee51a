"""The operations and schemas of an OpenAPI document, without its prose and examples."""

import json
import re


def operations(document):
    return {
        f"{method.upper()} {path}": _operation(operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def schemas(document):
    """By name, since generated clients name their classes after them."""
    everything = [each for methods in document["paths"].values() for each in methods.values()]
    named = document["components"]["schemas"]
    sent = _reached(
        [[each.get("requestBody"), each.get("parameters")] for each in everything], named
    )
    received = _reached([each["responses"] for each in everything], named)
    return {
        name: _schema(schema, sent=name in sent, received=name in received)
        for name, schema in named.items()
    }


def _operation(operation):
    parameters = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    required = [name for name, each in parameters.items() if each.get("required")]
    return {
        "id": operation["operationId"],
        "roles": operation.get("x-roles", "anyone"),
        "parameters": {name: _value(each["schema"]) for name, each in parameters.items()},
        "body": _content(body, received=False),
        "required": required + (["body"] if body.get("required") else []),
        "responses": {
            code: _content(reply, received=True) for code, reply in operation["responses"].items()
        },
    }


def _content(message, *, received):
    return {
        media_type: _value(content["schema"], received=received) if content.get("schema") else {}
        for media_type, content in message.get("content", {}).items()
    }


def _schema(schema, *, sent, received):
    if "properties" not in schema:
        return _value(schema, received=received)
    fields = schema["properties"]
    found = {"fields": {name: _value(each, received=received) for name, each in fields.items()}}
    if sent:
        found["required"] = schema.get("required", [])
    if received:
        found["always present"] = schema.get("required", [])
    return found


def _value(schema, *, received=False):
    """A request may come to take more types. A reply may not, since a client would meet them."""
    types = sorted(set(_types(schema)))
    found = {"types": " | ".join(types) if received else types}
    if values := _enum_values(schema):
        found["values"] = values
    # An empty default is given as `x-default`, for the sake of generated clients.
    if not received and (default := schema.get("default", schema.get("x-default"))) is not None:
        found["default"] = json.dumps(default)
    return found


def _types(schema):
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [name for option in options for name in _types(option)]
    kind = schema.get("type", "any")
    if isinstance(kind, list):
        return kind
    if inner := _inner(schema):
        return [f"{kind} of {name}" for name in _types(inner)]
    return [f"{kind} ({schema['format']})" if "format" in schema else kind]


def _enum_values(schema):
    parts = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), _inner(schema)]
    own = [schema["const"]] if "const" in schema else schema.get("enum", [])
    return own + [value for part in parts if part for value in _enum_values(part)]


def _inner(schema):
    """The schema of an array's items, or of a mapping's values."""
    inner = schema.get("items", schema.get("additionalProperties"))
    return inner if isinstance(inner, dict) else None


def _reached(start, named):
    """The names of the schemas that `start` refers to, directly or through others."""
    found, waiting = set(), [start]
    while waiting:
        names = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(waiting.pop())))
        waiting += [named[name] for name in names - found]
        found |= names
    return found
