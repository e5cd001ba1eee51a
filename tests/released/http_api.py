"""What each operation of an OpenAPI document takes and gives, by the paths of its fields.

The names of schemas are left out, since the manual shows none.
"""


def operations(document, shown):
    """`shown(name)` says whether the manual names a field."""
    schemas = document["components"]["schemas"]

    def fields(message):
        schema = message.get("content", {}).get("application/json", {}).get("schema", {})
        return list(_fields(schema, schemas, shown))

    def operation(declared):
        parameters = [each for each in declared.get("parameters", ()) if shown(each["name"])]
        body = fields(declared.get("requestBody", {}))
        return {
            "roles": declared.get("x-roles", "anyone"),
            "parameters": [each["name"] for each in parameters],
            # A request may come to take more types. A reply may not: a client would meet them.
            "takes": {path: _types(schema, schemas) for path, schema, _ in body},
            "required": [each["name"] for each in parameters if each.get("required")]
            + [path for path, _, required in body if required and "." not in path],
            "gives": {
                code: {
                    path: " | ".join(_types(schema, schemas, choices=False))
                    for path, schema, _ in fields(reply)
                }
                for code, reply in declared["responses"].items()
                if code.startswith("2")
            },
        }

    return {
        f"{method.upper()} {path}": operation(declared)
        for path, methods in document["paths"].items()
        for method, declared in methods.items()
    }


def _fields(schema, schemas, shown, prefix=""):
    """The path, the schema and whether it is required, for each field at any depth."""
    for option in _options(schema, schemas):
        if isinstance(inner := option.get("items", option.get("additionalProperties")), dict):
            yield from _fields(inner, schemas, shown, prefix)
        for name, field in option.get("properties", {}).items():
            if shown(name):
                yield prefix + name, field, name in option.get("required", ())
                yield from _fields(field, schemas, shown, f"{prefix}{name}.")


def _options(schema, schemas):
    if "$ref" in schema:
        return _options(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [each for option in options for each in _options(option, schemas)]
    return [schema]


def _types(schema, schemas, *, choices=True):
    found = set()
    for option in _options(schema, schemas):
        kind = option.get("type", "any")
        found.update([kind] if isinstance(kind, str) else kind)
        found.update(map(repr, option.get("enum", ()) if choices else ()))
    return sorted(found)
