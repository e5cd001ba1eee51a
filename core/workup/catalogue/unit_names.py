"""The spellings of a unit that mean the same."""

import re

# Letter case is ignored only for these. Elsewhere it matters: G/L counts cells, g/L weighs.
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
_ANNOTATION = re.compile(r"\{[^{}]*\}")
_LITRE = re.compile(r"(?<=/)([dmu]?)l$")
_MICRO = re.compile(r"[µμ]|\bmc(?=g)")


def unit_key(unit: str) -> str:
    """The UCUM code of a common spelling, else the text itself. A pure number is "1"."""
    text = _MICRO.sub("u", _ANNOTATION.sub("", unit)).strip()
    text = _LITRE.sub(r"\1L", text).replace("[iU]", "[IU]")
    return _CANONICAL.get(text.lower(), text) or "1"
