"""Reads a catalogue from JSON or YAML, and words what is wrong with it."""

import json
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from workup.catalogue.schema import Catalogue
from workup.errors import CatalogueError, suggestion
from workup.text import decode_text

_SHOWN_PROBLEMS = 10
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


def load_catalogue(
    path: str | os.PathLike[str], *, warn: Callable[[str], None] = warnings.warn
) -> Catalogue:
    """Read a JSON or YAML catalogue. Raises `CatalogueError`, naming what to fix."""
    try:
        text = _text(Path(path), warn)
        if Path(path).suffix.lower() == ".json":
            data = json.loads(text, object_pairs_hook=_without_repeats)
        else:
            data = yaml.load(text, Loader=_Loader)
    except OSError as error:
        raise CatalogueError(f"Cannot read the catalogue {path}: {error.strerror}.") from error
    except (ValueError, TypeError, yaml.YAMLError, RecursionError) as error:
        raise CatalogueError(
            f"Cannot parse the catalogue {path}{_syntax_problem(error)}."
        ) from error
    return parse_catalogue(data, f"The catalogue {path}")


def parse_catalogue(data: object, source: str = "The catalogue") -> Catalogue:
    if not isinstance(data, dict):
        raise CatalogueError(f"{source} must be a mapping with 'label' and 'tests'.")
    # A heading with nothing under it, as a draft leaves them, takes its default.
    data = {key: value for key, value in data.items() if value is not None}
    try:
        return Catalogue.model_validate(data)
    except ValidationError as error:
        found = error.errors()
        # A list whose entries all failed is also reported as too short, which only confuses.
        causes = [problem for problem in found if problem["type"] != "too_short"] or found
        lines = [f"  {_describe(problem, data)}" for problem in causes[:_SHOWN_PROBLEMS]]
        if len(causes) > _SHOWN_PROBLEMS:
            lines.append(f"  and {len(causes) - _SHOWN_PROBLEMS} more")
        raise CatalogueError("\n".join([f"{source} cannot be used:", *lines])) from None


def catalogue_data(catalogue: Catalogue) -> dict[str, Any]:
    """Plain data that `parse_catalogue` reads back. Defaults are left out."""
    return catalogue.model_dump(mode="json", exclude_defaults=True)


def _describe(problem: ErrorDetails, data: dict[str, Any]) -> str:
    place = list(problem["loc"])
    if len(place) > 1 and place[0] == "tests" and isinstance(data["tests"], list):
        entry = data["tests"][int(place[1])]
        place[1] = entry.get("name", place[1]) if isinstance(entry, dict) else place[1]
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    message = _WORDING.get(problem["type"], message)
    if problem["type"] == "extra_forbidden":
        hint = suggestion(str(place[-1]), _fields_at(problem["loc"][:-1]))
        message = f"this is not a catalogue field. {hint}"
    return f"{'.'.join(map(str, place))}: {message}" if place else message


def _fields_at(place: Iterable[str | int]) -> list[str]:
    """The fields that the entry at this place may have."""
    schema = Catalogue.model_json_schema()
    entry = schema
    for step in place:
        inner = entry.get("properties", {}).get(step) or entry.get("items")
        entry = inner or entry["additionalProperties"]
        entry = entry.get("anyOf", [entry])[0]
        if "$ref" in entry:
            entry = schema["$defs"][entry["$ref"].rpartition("/")[2]]
    return list(entry["properties"])


def _syntax_problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f", line {error.lineno}: {error.msg}. JSON allows no comment or trailing comma"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        hint = "Indent with spaces, and quote text that holds a colon or begins with a sign"
        return f", line {error.problem_mark.line + 1}: {error.problem}. {hint}"
    return f": {' '.join(str(error).split())}"


def _text(path: Path, warn: Callable[[str], None]) -> str:
    if (raw := path.read_bytes()).startswith(b"PK\x03\x04"):
        raise ValueError("it is a workbook. `workup init --prices` drafts a catalogue from one")
    text, encoding, guessed = decode_text(raw)
    if guessed:
        warn(f"{path.name} was read as {encoding}. Save it as UTF-8: --encoding is for tables.")
    # Pasted text brings no-break spaces and split accents, which nobody could type in a request.
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key '{key}' appears twice in one entry")
        mapping[key] = value
    return mapping


class _Loader(yaml.SafeLoader):
    """YAML without its surprises: `no`, `010` and `1:30` stay text, and no key is overwritten."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _without_repeats((key.value, None) for key, _ in node.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
    )
