"""Converts the packed parts of an older model folder. No other code knows an older format."""

from collections.abc import Callable
from typing import Any

Part = dict[str, Any]


def _from_format_1(part: Part) -> Part:
    match part["kind"]:
        case "blend":
            networks = {"kind": "network_average", "networks": part.pop("networks")}
            members = [part.pop("discriminant"), part.pop("mixture"), networks]
            return part | {"kind": "ensemble", "members": members}
        case "scout":
            return part | {"kind": "information_model"}
        case "navigator":
            part["information_model"] = part.pop("scout")
        case "round_pathway":
            return part | {"kind": "pathway"}
    return part


# Each step turns a part of one format into the next.
_STEPS: tuple[Callable[[Part], Part], ...] = (_from_format_1,)
FORMAT_VERSION = len(_STEPS) + 1


def upgraded(data: Any, format_version: int) -> Any:
    """A copy of packed data, with every part in today's format."""
    if isinstance(data, list):
        return [upgraded(item, format_version) for item in data]
    if not isinstance(data, dict):
        return data
    data = {name: upgraded(value, format_version) for name, value in data.items()}
    for step in _STEPS[format_version - 1 :] if "kind" in data else ():
        data = step(data)
    return data
