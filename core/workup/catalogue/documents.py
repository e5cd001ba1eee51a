"""What catalogues and protocols share as files: strict YAML, and plain words for its faults."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic_core import ErrorDetails

from workup.errors import suggestion
from workup.text import decode_text

_MAPPING = "this must be a mapping, written {name: value, …}"
# For the mistakes that pydantic words in Python's terms.
_WORDING = {
    "missing": "this field is required",
    "float_type": "this must be a plain number such as 1200.50, with no quotes, comma or unit",
    "string_type": "this must be text; put it in quotes",
    "tuple_type": "this must be a list, written [first, second]",
    "too_short": "this needs at least one entry",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
}


def field_problem(problem: ErrorDetails, document: type[BaseModel]) -> str:
    if problem["type"] == "extra_forbidden":
        *holder, field = problem["loc"]
        hint = suggestion(str(field), _fields_at(document, holder))
        return f"this is not a {document.__name__.lower()} field. {hint}"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    return _WORDING.get(problem["type"], message)


def _fields_at(document: type[BaseModel], place: Iterable[str | int]) -> list[str]:
    """The fields that the entry at this place may have."""
    schema = document.model_json_schema()
    entry = schema
    for step in place:
        inner = entry.get("properties", {}).get(step) or entry.get("items")
        entry = inner or entry["additionalProperties"]
        entry = entry.get("anyOf", [entry])[0]
        if "$ref" in entry:
            entry = schema["$defs"][entry["$ref"].rpartition("/")[2]]
    return list(entry["properties"])


def syntax_problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f", line {error.lineno}: {error.msg}. JSON allows no comment or trailing comma"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        hint = "Indent with spaces, and quote text that holds a colon or begins with a sign"
        return f", line {error.problem_mark.line + 1}: {error.problem}. {hint}"
    return f": {' '.join(str(error).split())}"


def read_text(path: Path, warn: Callable[[str], None]) -> str:
    if (raw := path.read_bytes()).startswith(b"PK\x03\x04"):
        raise ValueError("it is a workbook. `workup init --prices` drafts a catalogue from one")
    text, encoding, guessed = decode_text(raw)
    if guessed:
        warn(f"{path.name} was read as {encoding}. Save it as UTF-8: --encoding is for tables.")
    # Pasted text brings no-break spaces and split accents, which nobody could type in a request.
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


class StrictLoader(yaml.SafeLoader):
    """YAML without its surprises: `no`, `010` and `1:30` stay text, and no key is overwritten."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                line = key.start_mark.line + 1
                raise ValueError(f"the key '{key.value}' appears twice in one entry (line {line})")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?",
    "merge": r"<<",
}.items():
    StrictLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
    )
