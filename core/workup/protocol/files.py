"""Reads a protocol from YAML, naming the line of each fault, and writes one."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from workup.catalogue import (
    NUMBER,
    AnyOf,
    Catalogue,
    Condition,
    StrictLoader,
    field_problem,
    line_of,
    read_text,
    spelling,
    syntax_problem,
)
from workup.errors import ProtocolError
from workup.protocol.checks import (
    Fault,
    faults,
    gaps_between_bands,
    label_of,
    never_used,
    reachable,
)
from workup.protocol.schema import AnyClause, Branch, Clause, Outcome, Protocol, Step

_SHOWN_FAULTS = 10


def load_protocol(
    path: str | os.PathLike[str],
    catalogue: Catalogue,
    *,
    warn: Callable[[str], None] = warnings.warn,
) -> Protocol:
    """Read a protocol for a completed catalogue. Raises `ProtocolError`."""
    try:
        text = read_text(Path(path), warn)
        data, root = yaml.load(text, StrictLoader), yaml.compose(text, StrictLoader)
    except OSError as error:
        raise ProtocolError(f"Cannot read the protocol {path}: {error.strerror}.") from error
    except (ValueError, TypeError, yaml.YAMLError, RecursionError) as error:
        raise ProtocolError(f"Cannot parse the protocol {path}{syntax_problem(error)}.") from error
    if root is None or not isinstance(data, dict):
        raise ProtocolError(f"The protocol {path} must be a mapping with 'steps'.")
    try:
        protocol = Protocol.model_validate({k: v for k, v in data.items() if v is not None})
    except ValidationError as error:
        raise _refusal(path, root, list(_faults_of_form(error))) from None
    if found := faults(protocol, catalogue):
        raise _refusal(path, root, found)
    for place, message in never_used(protocol):
        warn(f"{Path(path).name}, line {line_of(root, place)}: {message}, so it is left out.")
    for place, message in gaps_between_bands(reachable(protocol), catalogue):
        warn(f"{Path(path).name}, line {line_of(root, place)}: {message}.")
    return _with_labels(reachable(protocol), catalogue)


def protocol_yaml(protocol: Protocol, catalogue: Catalogue) -> str:
    """One line for each item of a score and for each branch, as a person would write it."""
    heading = protocol.model_dump(exclude={"scores", "steps"}, exclude_defaults=True)
    lines = [f"{key}: {_flow(value)}" for key, value in heading.items()]
    lines += ["scores:"] * bool(protocol.scores)
    for name, items in protocol.scores.items():
        lines.append(f"  {_flow(name)}:")
        for item in items:
            when = [_clause_data(catalogue, condition) for condition in item.when]
            lines.append(f"    - {_flow({'when': when, 'points': _plain(spelling(item.points))})}")
    lines.append("steps:")
    for name, step in protocol.steps.items():
        lines.append(f"  {_flow(name)}:")
        lines += [f"    order: {_flow(list(step.order))}"] * bool(step.order)
        lines.append("    then:")
        lines += (f"      - {_flow(_way_data(catalogue, branch))}" for branch in step.then)
        if step.clauses:
            lines.append(f"    if_missing: {_flow(_way_data(catalogue, step.if_missing))}")
    return "\n".join(lines) + "\n"


def _faults_of_form(error: ValidationError) -> Iterator[Fault]:
    found = error.errors()
    # A list whose entries all failed is also reported as too short, which only confuses.
    for problem in [each for each in found if each["type"] != "too_short"] or found:
        keys = [key for key in problem["loc"] if isinstance(key, str)]
        message = f"{'.'.join(keys)}: {field_problem(problem, Protocol)}"
        # Between braces a comma starts the next field, so the digits after it look like a key.
        unknown_key = problem["type"] in ("invalid_key", "extra_forbidden")
        if unknown_key and NUMBER.fullmatch(str(problem["loc"][-1])):
            message = "a number holds a comma. Write it as 10.5 or 1500, and a list as [1, 2]"
        yield Fault(problem["loc"], message)


def _refusal(path: object, root: yaml.Node, found: Sequence[Fault]) -> ProtocolError:
    placed = sorted({(line_of(root, place), message) for place, message in found})
    lines = [f"  line {line}: {message}" for line, message in placed[:_SHOWN_FAULTS]]
    if len(placed) > _SHOWN_FAULTS:
        lines.append(f"  and {len(placed) - _SHOWN_FAULTS} more")
    return ProtocolError("\n".join([f"The protocol {path} cannot be used:", *lines]))


def _with_labels(protocol: Protocol, catalogue: Catalogue) -> Protocol:
    """Replace diagnosis titles in the answers by labels, which survive a change of titles."""

    def labelled(way: Outcome) -> Outcome:
        return way.model_copy(update={"answer": way.answer and label_of(catalogue, way.answer)})

    def relabelled(step: Step) -> Step:
        then = tuple(map(labelled, step.then))
        return step.model_copy(update={"then": then, "if_missing": labelled(step.if_missing)})

    steps = {name: relabelled(step) for name, step in protocol.steps.items()}
    return protocol.model_copy(update={"steps": steps})


def _way_data(catalogue: Catalogue, way: Outcome) -> dict[str, Any]:
    data = way.model_dump(exclude={"when"}, exclude_defaults=True)
    if isinstance(way, Branch) and way.when:
        return {"when": [_clause_data(catalogue, clause) for clause in way.when], **data}
    return data


def _clause_data(
    catalogue: Catalogue, clause: Clause | Condition | AnyClause | AnyOf
) -> dict[str, Any]:
    if isinstance(clause, AnyClause | AnyOf):
        return {"any": [_clause_data(catalogue, each) for each in clause.alternatives]}
    category = clause.finding is not None and catalogue.finding(clause.finding).choices
    values = [value if category else _plain(value) for value in clause.value]
    data = clause.model_dump(exclude_none=True)
    return data | {"op": _Quoted(clause.op), "value": values if clause.op == "in" else values[0]}


class _Quoted(str):
    """An operator that is always quoted.

    YAML needs quotes for ">" but not for "<", so quoting both keeps an edit from one to the other
    valid.
    """


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def _plain(text: str) -> int | float | str:
    if not NUMBER.fullmatch(text):
        return text
    return int(number) if (number := float(text)).is_integer() else number


def _flow(value: object) -> str:
    """The value as one line of YAML.

    The brackets keep YAML from ending a lone value with a document marker.
    """
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": sys.maxsize}
    return str(yaml.dump([value], Dumper=_Dumper, default_flow_style=True, **options)).strip()[1:-1]
