"""Who a session is about, and the keys by which a patient's records are found."""

import hashlib
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Identifier:
    system: str
    value: str


@dataclass(frozen=True)
class Patient:
    ref: str | None = None
    identifiers: tuple[Identifier, ...] = ()

    @property
    def keys(self) -> set[str]:
        """Two records are about the same patient if they share a key."""
        keys = {_digest(identifier.system, identifier.value) for identifier in self.identifiers}
        return keys if self.ref is None else keys | {ref_key(self.ref)}


def ref_key(patient_ref: str) -> str:
    return _digest(patient_ref)


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
