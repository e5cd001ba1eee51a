"""Strict YAML reading and plain error messages, shared by catalogues and protocols."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic_core import ErrorDetails

from workup.catalogue.fields import Place
from workup.errors import suggestion
from workup.text import decode_text

# A limit on the values that YAML aliases may expand to, since nested ones can reach billions.
_MAX_ALIASED_VALUES = 100_000
_MAPPING = "this must be a mapping, written {name: value, …}"
# Plain messages for the errors that pydantic describes in Python's terms.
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
        names = [each["$ref"] for each in entry.get("anyOf", [entry]) if "$ref" in each]
        if forms := [schema["$defs"][name.rpartition("/")[2]]["properties"] for name in names]:
            entry = {"properties": {name: form[name] for form in forms for name in form}}
    return list(entry["properties"])


def line_of(node: yaml.Node, place: Place) -> int:
    """The line of the entry at `place` or, if that entry is absent, of its nearest parent."""
    mark = node.start_mark
    for key in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode):
            for name, value in node.value:
                if name.value == str(key):
                    node, mark = value, name.start_mark
    return mark.line + 1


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
    """A YAML loader that keeps `no`, `010` and `1:30` as text, and refuses duplicate keys."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_document(self, node: yaml.Node) -> Any:
        sizes: dict[yaml.Node, int] = {}
        if _written_out_size(node, sizes) - len(sizes) > _MAX_ALIASED_VALUES:
            raise ValueError(
                f"its aliases (*name) repeat more than {_MAX_ALIASED_VALUES:,} values, the limit"
            )
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                line = key.start_mark.line + 1
                raise ValueError(f"the key '{key.value}' appears twice in one entry (line {line})")
            # A key that a draft left empty may be given again further down, since no value is lost.
            if value.value != "":
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _written_out_size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """How many values the node holds once every alias is replaced by what it stands for."""
    if node not in sizes:
        # Set before recursing, so that an alias inside its own anchor exceeds the limit.
        sizes[node] = _MAX_ALIASED_VALUES + 1
        if isinstance(node, yaml.MappingNode):
            parts = [part for pair in node.value for part in pair]
        else:
            parts = node.value if isinstance(node, yaml.SequenceNode) else []
        sizes[node] = 1 + sum(_written_out_size(part, sizes) for part in parts)
    return sizes[node]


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
