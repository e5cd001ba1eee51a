"""Reads a catalogue from JSON or YAML, and explains what is wrong with it."""

import json
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from workup.catalogue.documents import (
    StrictLoader,
    field_problem,
    line_of,
    read_text,
    syntax_problem,
)
from workup.catalogue.fields import EntryError
from workup.catalogue.schema import Catalogue
from workup.errors import CatalogueError

_SHOWN_PROBLEMS = 10


def load_catalogue(
    path: str | os.PathLike[str], *, warn: Callable[[str], None] = warnings.warn
) -> Catalogue:
    """Read a JSON or YAML catalogue. Raises `CatalogueError`, naming what to fix."""
    try:
        text = read_text(Path(path), warn)
        if Path(path).suffix.lower() == ".json":
            data = json.loads(text, object_pairs_hook=_without_repeats)
        else:
            data = yaml.load(text, Loader=StrictLoader)
    except OSError as error:
        raise CatalogueError(f"Cannot read the catalogue {path}: {error.strerror}.") from error
    except (ValueError, TypeError, yaml.YAMLError, RecursionError) as error:
        raise CatalogueError(
            f"Cannot parse the catalogue {path}{syntax_problem(error)}."
        ) from error
    return parse_catalogue(data, f"The catalogue {path}", text=text)


def parse_catalogue(
    data: object, source: str = "The catalogue", *, text: str | None = None
) -> Catalogue:
    """Check the data as a catalogue. Given the source `text`, errors include line numbers."""
    if not isinstance(data, dict):
        raise CatalogueError(f"{source} must be a mapping with 'label' and 'tests'.")
    # A heading with nothing under it, as a draft leaves them, takes its default.
    data = {key: value for key, value in data.items() if value is not None}
    try:
        return Catalogue.model_validate(data).with_reference_apart()
    except ValidationError as error:
        found = error.errors()
        # A list whose entries all failed is also reported as too short, which only confuses.
        causes = [problem for problem in found if problem["type"] != "too_short"] or found
        root = None if text is None else _nodes(text)
        lines = [f"  {_describe(problem, data, root)}" for problem in causes[:_SHOWN_PROBLEMS]]
        if len(causes) > _SHOWN_PROBLEMS:
            lines.append(f"  and {len(causes) - _SHOWN_PROBLEMS} more")
        raise CatalogueError("\n".join([f"{source} cannot be used:", *lines])) from None


def catalogue_data(catalogue: Catalogue) -> dict[str, Any]:
    """Plain data that `parse_catalogue` reads back. Defaults are left out."""
    data = catalogue.model_dump(mode="json", exclude_defaults=True)
    if reference := catalogue.reference_test:
        data["tests"].append(reference.model_dump(mode="json", exclude_defaults=True))
        del data["referral_cost"]
    return data


def with_every_test(catalogue: Catalogue) -> Catalogue:
    """The catalogue with the `refer_to` test as an ordinary one, so that a cohort can record it."""
    if catalogue.refer_to is None:
        return catalogue
    return parse_catalogue(catalogue_data(catalogue) | {"refer_to": None})


def _nodes(text: str) -> yaml.Node | None:
    """Parse the text as YAML. JSON is valid YAML, apart from tabs and a few control characters."""
    try:
        root: yaml.Node | None = yaml.compose(text.replace("\t", " "), StrictLoader)
    except yaml.YAMLError:
        return None
    return root


def _describe(problem: ErrorDetails, data: dict[str, Any], root: yaml.Node | None) -> str:
    cause = problem.get("ctx", {}).get("error")
    place = list(cause.place if isinstance(cause, EntryError) else problem["loc"])
    line = f"line {line_of(root, tuple(place))}: " if root and place else ""
    if len(place) > 1 and place[0] == "tests" and isinstance(data["tests"], list):
        entry = data["tests"][int(place[1])]
        place[1] = entry.get("name", place[1]) if isinstance(entry, dict) else place[1]
    message = field_problem(problem, Catalogue)
    return f"{line}{'.'.join(map(str, place))}: {message}" if place else message


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key '{key}' appears twice in one entry")
        mapping[key] = value
    return mapping
