"""Who a session is about, and the keys by which a patient's records are found."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

RECORD_NUMBER = "MR"
# The names in HL7 table 0203, and the usual abbreviation, without case, spaces or punctuation.
_TYPE_NAMES = {
    **dict.fromkeys(("MRN", "MEDICALRECORD", "MEDICALRECORDNUMBER"), RECORD_NUMBER),
    "PATIENTINTERNALIDENTIFIER": "PI",
    "PATIENTEXTERNALIDENTIFIER": "PT",
    "ACCOUNTNUMBER": "AN",
    "VISITNUMBER": "VN",
}


@dataclass(frozen=True)
class Identifier:
    system: str
    value: str
    # A code of HL7 table 0203. One patient's visit number may equal another's record number.
    type: Annotated[str | None, Field(exclude_if=lambda code: code is None)] = None

    @property
    def kind(self) -> str:
        return self.type or RECORD_NUMBER


@dataclass(frozen=True)
class Patient:
    """Whom a session or an item of a message is about. `ref` is the FHIR patient id."""

    ref: str | None = None
    identifiers: tuple[Identifier, ...] = ()
    # Identifiers retired by a merge. Late results may still arrive under them.
    former: tuple[Identifier, ...] = ()

    @property
    def keys(self) -> set[str]:
        """Lookup keys. Two records are about the same patient if they share one."""
        keys = {
            _digest(each.system, each.value, *{each.kind} - {RECORD_NUMBER})
            for each in (*self.identifiers, *self.former)
        }
        return keys if self.ref is None else keys | {ref_key(self.ref)}

    @property
    def named(self) -> bool:
        return bool(self.ref or self.identifiers)

    def same_as(self, sent: "Patient") -> bool:
        """Whether a message's patient is this one: something agrees, and nothing disagrees."""
        agrees: dict[tuple[str, str], bool] = {}
        for ours in (*self.identifiers, *self.former):
            if theirs := _comparable(ours, sent.identifiers):
                shared = any(each.value == ours.value for each in theirs)
                agrees[ours.system, ours.kind] = shared or agrees.get(
                    (ours.system, ours.kind), False
                )
        agreeing = {system for (system, _), shared in agrees.items() if shared}
        # Many patients can share a placeholder, such as an unknown national number, so one mismatch
        # rejects the patient. The exception is a secondary number, such as a visit's, in a system
        # where another number matches. A mismatch in a retired number is ignored, since a patient
        # may have had several.
        for system, kind in {(each.system, each.kind) for each in self.identifiers}:
            differs = not agrees.get((system, kind), True)
            if differs and (kind == RECORD_NUMBER or system not in agreeing):
                return False
        if self.ref and sent.ref and not (self.former and agreeing):
            return self.ref == sent.ref
        return bool(agreeing)

    def is_retired_by(self, survivor: "Patient", prior: "Patient") -> bool:
        """Whether the merge retires this record. A late copy of an applied merge does not."""
        return replace(self._as_in_merge(survivor, prior), former=()).same_as(prior)

    def survives(self, survivor: "Patient", prior: "Patient") -> bool:
        """Whether a merge was into this record, or into one that has since become a part of it."""
        return self._as_in_merge(survivor, prior).same_as(survivor)

    def with_retired(self, prior: "Patient") -> "Patient":
        """This patient, with the numbers of a record merged into theirs added to `former`."""
        known = (*self.identifiers, *self.former)
        ours = [each for mine in known for each in _comparable(mine, prior.identifiers)]
        # An untyped number from another system may be a placeholder that many patients share, so it
        # is kept only if none of the prior record's numbers is comparable with this patient's.
        kinds = (RECORD_NUMBER,) if ours else (RECORD_NUMBER, None)
        retired = (*ours, *(each for each in prior.identifiers if each.type in kinds))
        former = (*self.former, *(each for each in retired if each not in self.identifiers))
        return replace(self, former=tuple(dict.fromkeys(former)))

    def _as_in_merge(self, survivor: "Patient", prior: "Patient") -> "Patient":
        """This patient, with untyped identifiers read as record numbers if the merge has one."""
        both = (*survivor.identifiers, *prior.identifiers)
        recorded = {each.system for each in both if each.type == RECORD_NUMBER}

        def typed(numbers: tuple[Identifier, ...]) -> tuple[Identifier, ...]:
            return tuple(replace(n, type=n.kind) if n.system in recorded else n for n in numbers)

        return Patient(self.ref, typed(self.identifiers), typed(self.former))

    def merged_into(self, survivor: "Patient", prior: "Patient") -> "Patient":
        """This patient, with the survivor's numbers in place of the `prior` record's."""
        current: list[Identifier] = []
        for ours in self.identifiers:
            if theirs := _comparable(ours, survivor.identifiers):
                theirs = [each for each in theirs if each.value == ours.value] or theirs
                current += (replace(ours, value=each.value) for each in theirs)
            elif _comparable(ours, prior.identifiers):
                current += survivor.identifiers
            else:
                current.append(ours)
        former = (each for each in (*self.former, *self.identifiers) if each not in current)
        return Patient(self.ref, tuple(dict.fromkeys(current)), tuple(dict.fromkeys(former)))


def any_of(patients: Iterable[Patient]) -> Patient:
    """A combined patient, whose keys find every session that any of `patients` may match."""
    ref, identifiers = None, set[Identifier]()
    for patient in patients:
        ref = ref or patient.ref
        identifiers.update(patient.identifiers, patient.former)
    return Patient(ref, (*identifiers, *(replace(each, type=None) for each in identifiers)))


def identifier_type(*spellings: str | None) -> str | None:
    """The code for a type, given its codes and names, the most reliable first."""
    words = [re.sub(r"[\W_]", "", each.upper()) for each in spellings if each]
    codes = [_TYPE_NAMES.get(word, word) for word in words if word]
    return RECORD_NUMBER if RECORD_NUMBER in codes else next(iter(codes), None)


def ref_key(patient_ref: str) -> str:
    return _digest(patient_ref)


def _comparable(ours: Identifier, sent: Iterable[Identifier]) -> list[Identifier]:
    """The sent identifiers to compare with ours.

    If ours has no type, these are its system's record numbers or, with none, all its numbers.
    """
    theirs = [each for each in sent if each.system == ours.system]
    typed = [each for each in theirs if each.type == ours.kind]
    return typed or [each for each in theirs if ours.type is None or each.kind == ours.kind]


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
