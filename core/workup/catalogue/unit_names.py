"""The spellings of a unit that mean the same."""

import re

# Letter case is ignored only for these units. Elsewhere it matters: G/L is a cell count, and g/L is
# a concentration.
_ALIASES = {
    "a": ("year", "years", "yr", "yrs", "y"),
    "mo": ("month", "months"),
    "wk": ("week", "weeks"),
    "d": ("day", "days"),
    "/min": ("1/min", "min-1", "bpm", "beats/min", "beats/minute", "/minute", "per minute"),
    "mm[Hg]": ("mm[hg]", "mmhg", "mm hg"),
    "kPa": ("kpa",),
    "mg/dL": ("mg/dl", "mg/100ml", "mg%"),
    "mg/L": ("mg/l",),
    "g/dL": ("g/dl",),
    "mmol/L": ("mmol/l",),
    "umol/L": ("umol/l",),
    "nmol/L": ("nmol/l",),
    "kg/m2": ("kg/m2", "kg/m^2", "kg/m²"),
    "m[IU]/L": ("miu/l", "uiu/ml", "u[iu]/ml"),
    "Cel": ("°c", "degc"),
    "[degF]": ("°f", "degf"),
    "%": ("percent",),
}
_CANONICAL = {alias: unit for unit, aliases in _ALIASES.items() for alias in aliases}
# Laboratories also print the two kinds of D-dimer unit without braces.
_ANNOTATION = re.compile(r"\{[^{}]*\}|(?i: ?\(?(?<![a-z])(?:feu|ddu)\b\)?)")
# These unit annotations only name what is counted. Others may change the meaning, as {FEU} does.
_HARMLESS = {
    *("", "AGE", "BEAT", "BEATS", "H.B.", "BREATH", "BREATHS", "CELL", "CELLS", "COUNT", "COUNTS"),
    *("RBC", "RBCS", "WBC", "WBCS", "PLATELETS", "RATIO", "SCORE", "TOTAL", "SAT"),
}
_LITRE = re.compile(r"(?<=/)([dmu]?)l$")
_MICRO = re.compile(r"[µμ]|\bmc(?=g)")


def unit_key(unit: str) -> str:
    """A key that is equal for all spellings of one unit. It keeps any meaningful annotation."""
    bare = _bare_unit(unit)
    notes = {re.sub(r"[^\w.]|_", "", note).upper() for note in _ANNOTATION.findall(unit)}
    if bare == "1":  # such as {INR} or {vessels}, where the annotation names the number
        notes = {note for note in notes if note.startswith(("LOG", "FEU", "DDU"))}
    return " ".join([bare, *sorted(notes - _HARMLESS)])


def _bare_unit(unit: str) -> str:
    """The UCUM code of a common spelling, else the text itself. A pure number is "1"."""
    text = _MICRO.sub("u", _ANNOTATION.sub("", unit)).strip()
    text = _LITRE.sub(r"\1L", text).replace("[iU]", "[IU]")
    return _CANONICAL.get(text.lower(), text) or "1"
