"""The patient of a PID segment, and the prior record of an MRG."""

from workup.messages import (
    Demographics,
    Identifier,
    MessageError,
    Patient,
    identifier_type,
    iso_date,
    read_birth_date,
    read_gender,
)
from workup.messages.hl7.segments import LONGEST_NAME, Segment
from workup.messages.hl7.values import NULL

# Each identifier is looked up under every spelling of its authority, so spellings are limited. A
# fully written authority has four. Chosen by hand.
_MOST_NAMES = 12
_GENDERS = {"F": "female", "M": "male", "O": "other"}


def demographics(pid: Segment, source: str, default_authority: str | None) -> Demographics:
    born = pid.first(7).strip('"')
    return Demographics(
        source,
        patient_in(pid, 3, default_authority),
        read_birth_date(born),
        read_gender(_GENDERS.get(pid.first(8).upper())),
        born=iso_date(born),
        deceased=pid.first(30).upper() == "Y" or iso_date(pid.first(29)) is not None,
    )


def patient_in(segment: Segment, field: int, default_authority: str | None) -> Patient:
    """The identifiers in a CX field, each under every spelling of its assigning authority."""
    numbers: list[tuple[str, str | None, set[str]]] = []
    for parts in segment.repetitions(field):
        raw_value, _, _, authority, kind = (
            part[:LONGEST_NAME] for part in (*parts, "", "", "", "")[:5]
        )
        if (value := segment.text(raw_value)) and value != NULL:
            names = _authority_names(segment, authority) or {default_authority or ""} - {""}
            numbers.append((value, identifier_type(*segment.subcomponents(kind, 2)), names))
    # GENERAL and General&1.2.3&ISO are one authority, so its record number counts under both.
    authorities: list[set[str]] = []
    for _, _, names in numbers:
        same = [each for each in authorities if not _folded(each).isdisjoint(_folded(names))]
        authorities = [each for each in authorities if each not in same] + [names.union(*same)]
    if any(len(each) > _MOST_NAMES for each in authorities):
        raise MessageError(f"An assigning authority may have {_MOST_NAMES} spellings in one list.")
    known = (
        Identifier(system, value, kind)
        for value, kind, names in numbers
        for authority in authorities
        if names & authority
        for system in sorted(authority)
    )
    return Patient(None, tuple(dict.fromkeys(known)))


def _authority_names(segment: Segment, authority: str) -> set[str]:
    name, universal, kind = segment.subcomponents(authority, 3)
    oid = f"urn:oid:{universal}" if universal and kind.upper() == "ISO" else ""
    return (
        {segment.text(authority), name, universal, oid} - {"", NULL} if name or universal else set()
    )


def _folded(names: set[str]) -> set[str]:
    return {name.casefold() for name in names}
