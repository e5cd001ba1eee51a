"""The concept ids by which OMOP's `measurement` table states units and comparators."""

from workup.catalogue import Finding, unit_key
from workup_training.tables import Column, name_key

COMPARATOR_CONCEPTS = {
    "4171756": "<",
    "4171754": "<=",
    "4172703": "",
    "4171755": ">=",
    "4172704": ">",
    "0": "",
}
# The commonest concepts of OMOP's UCUM vocabulary.
_UNITS = {
    "8505": "h",
    "8511": "wk",
    "8512": "d",
    "8541": "/min",
    "8554": "%",
    "8555": "s",
    "8564": "pg",
    "8582": "cm",
    "8583": "fL",
    "8588": "mm",
    "8636": "g/L",
    "8645": "U/L",
    "8647": "/uL",
    "8713": "g/dL",
    "8725": "ng/L",
    "8729": "pmol/L",
    "8734": "10*12/L",
    "8736": "nmol/L",
    "8748": "ug/L",
    "8749": "umol/L",
    "8751": "mg/L",
    "8752": "mm/h",
    "8753": "mmol/L",
    "8795": "mL/min",
    "8840": "mg/dL",
    "8842": "ng/mL",
    "8845": "pg/mL",
    "8848": "10*3/uL",
    "8876": "mm[Hg]",
    "8923": "[IU]/L",
    "9040": "m[IU]/L",
    "9444": "10*9/L",
    "9448": "a",
    "9529": "kg",
    "9531": "kg/m2",
    "9580": "mo",
}
_STANDARD = set(map(unit_key, _UNITS.values()))


def holds_concepts(column: Column) -> bool:
    return name_key(column.name).endswith("concept id")


def stated_unit(finding: Finding, concept: str, source: str) -> str:
    """The value's unit.

    The unit concept comes first, since the value may have been converted from the source's unit.
    """
    if concept in ("", "0"):
        return source
    if concept not in _UNITS:
        return source or f"OMOP:{concept}"
    # The source may spell the same unit as the catalogue does, or say more, such as FEU.
    key = unit_key(source)
    accepted = map(unit_key, (finding.measured_unit or "", *finding.conversions))
    says_more = any(mark in source.upper() for mark in ("{", "FEU", "DDU"))
    if source and key not in _STANDARD and (says_more or key in accepted):
        return source
    return _UNITS[concept]
