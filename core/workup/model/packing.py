"""Turns a model's parts into JSON data and plain arrays, and back, without running code."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from workup.catalogue import catalogue_data
from workup.errors import ModelFileError
from workup.model.kinds import KINDS

if TYPE_CHECKING:
    from workup.model.model import Model

Arrays = dict[str, NDArray[Any]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class StoredForm:
    """An older model as it was saved. It is saved again unchanged, to keep its version."""

    version: str
    format_version: int
    decisions: dict[str, Any]
    arrays: Arrays
    hash_today: str  # of the converted model, which tells whether it has been changed since


def content_hash(data: object) -> str:
    # Keys keep their order, since the order of diagnoses and choices has meaning.
    return hashlib.sha256(json.dumps(data, allow_nan=False).encode()).hexdigest()[:16]


def array_name(array: NDArray[Any]) -> str:
    """Arrays are named by their content, so a shared one is stored once and damage shows."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(array.tobytes())
    return digest.hexdigest()[:24]


def pack_decisions(model: "Model", arrays: Arrays) -> dict[str, Any]:
    """Serialise every part of the model that can change an answer.

    The result refers to arrays by name, and those arrays are added to `arrays`.
    """
    return {
        "catalogue": catalogue_data(model.catalogue),
        "default_error_price": float(model.default_error_price),
        "max_tests": model.max_tests,
        "floor": model.floor,
        "classifier": pack(model.classifier, arrays),
        "points": [
            {
                "error_price": float(point.error_price),
                "losses": pack(point.losses, arrays),
                "policy": pack(point.policy, arrays),
            }
            for point in model.points
        ],
    }


def pack(part: Any, arrays: Arrays) -> Any:
    if isinstance(part, np.ndarray):
        name = array_name(part)
        arrays[name] = part
        return {"array": name}
    if dataclasses.is_dataclass(part) and KINDS.get(kind := getattr(part, "kind", "")):
        # An optional field that is not set is left out, so adding one changes no hash.
        fields = dataclasses.fields(part)
        names = (
            f.name for f in fields if f.default is not None or getattr(part, f.name) is not None
        )
        return {"kind": kind} | {name: pack(getattr(part, name), arrays) for name in names}
    if isinstance(part, tuple):
        return [pack(item, arrays) for item in part]
    if isinstance(part, np.generic):
        return part.item()
    if part is None or isinstance(part, str | int | float):
        return part
    raise ModelFileError(f"A {type(part).__name__} is for comparison only, and cannot be saved.")


def unpack(data: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(data, list):
        return tuple(unpack(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "kind" not in data:
        return arrays[data["array"]]
    if data["kind"] not in KINDS:
        raise ModelFileError(f"it holds a '{data['kind']}', which needs a newer workup")
    fields = {name: unpack(value, arrays) for name, value in data.items() if name != "kind"}
    return KINDS[data["kind"]](**fields)
