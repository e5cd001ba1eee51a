"""Who a session is about, and the keys by which a patient's records are found."""

import hashlib
import json
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Identifier:
    system: str
    value: str


@dataclass(frozen=True)
class Patient:
    """Whom a session or an item of a message is about. `ref` is the FHIR patient id."""

    ref: str | None = None
    identifiers: tuple[Identifier, ...] = ()

    @property
    def keys(self) -> set[str]:
        """Two records are about the same patient if they share a key."""
        keys = {_digest(identifier.system, identifier.value) for identifier in self.identifiers}
        return keys if self.ref is None else keys | {ref_key(self.ref)}

    @property
    def named(self) -> bool:
        return bool(self.ref or self.identifiers)

    def same_as(self, other: "Patient") -> bool:
        """True if something agrees and nothing disagrees."""
        agreeing = {each.system for each in self.identifiers if each in other.identifiers}
        ours, theirs = ({each.system for each in one.identifiers} for one in (self, other))
        # A placeholder, such as an unknown national number, is shared by many patients.
        if (ours & theirs) - agreeing:
            return False
        return self.ref == other.ref if self.ref and other.ref else bool(agreeing)


def ref_key(patient_ref: str) -> str:
    return _digest(patient_ref)


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
