"""The code, value and unit of an OBX segment."""

from workup.catalogue import LOINC, SNOMED, CodedValue, Coding, Quantity, SentValue, Term, Unusable
from workup.messages import off_scale
from workup.messages.hl7.segments import Segment

# What a sender writes to say that a field's earlier value is to be removed.
NULL = '""'
_SYSTEMS = {
    "LN": LOINC,
    "LOINC": LOINC,
    "SCT": SNOMED,
    "HL70136": "http://terminology.hl7.org/CodeSystem/v2-0136",
}
_CODED = ("CE", "CWE", "CNE", "ID", "IS")
# The value types that are read as text. Some senders leave the type (OBX-2) empty.
_TEXT = ("NM", "ST", "TX", "FT", "")


def coded_value(obx: Segment, source: str) -> CodedValue:
    flags = (obx.text(each[0]) for each in obx.repetitions(8))
    code = obx.components(3, 12)
    return CodedValue(source, codings(code), _value(obx), off_scale(flags), code[1])


def codings(parts: list[str]) -> tuple[Coding, ...]:
    """The codes in a coded field, whose twelve components hold up to three."""
    triplets = ((parts[start], parts[start + 2]) for start in (0, 3, 9))
    return tuple(
        Coding(_SYSTEMS.get(system.upper(), system), code) for code, system in triplets if code
    )


def _unit(obx: Segment) -> str | None:
    code, text, system, other_code, _, other_system = obx.components(6, 6)
    if other_code and other_system.upper() == "UCUM" != system.upper():
        return other_code
    return code or text or None


def _value(obx: Segment) -> SentValue:
    kind, unit = obx.first(2).upper(), _unit(obx)
    given = [each for each in obx.repetitions(5) if any(each)]
    if not given or obx.raw(5) == NULL:
        return None
    if kind not in (*_CODED, *_TEXT, "SN"):
        return Unusable("unsupported_value", "OBX-2 is not the type of a number, code or text.")
    if len(given) > 1:
        return Unusable("unsupported_value", "OBX-5 holds more than one value.")
    parts = [obx.text(part) for part in given[0]] + [""] * 12
    if kind in _CODED:
        texts = (parts[1], parts[4], parts[8], "" if parts[2] else parts[0])
        return Term(codings(parts), tuple(text for text in texts if text))
    if kind in _TEXT and not any(parts[1:]):
        return Term(texts=(parts[0],), unit=unit)
    if kind == "SN" and not any(parts[2:]):
        return Quantity(parts[1], unit, None if parts[0] in ("", "=") else parts[0])
    if not kind:
        return Unusable("unsupported_value", "OBX-2 is empty, so the value cannot be read.")
    return Unusable("unsupported_value", "OBX-5 is not one number, code or text of OBX-2's type.")
