"""Sorts the text after a number into units, a laboratory's flags, and remarks."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from workup.catalogue import unit_key
from workup_training.tables.numerals import Numerals

_FLAG = re.compile(
    r"(?:^|\s+)[(\[]?(?:HH?|LL?|AA?|N|(?i:high|low|hi|lo|(?:ab)?normal|crit(?:ical)?))[)\]]?[*!]*$"
    r"|\s*[*!↑↓]+$"
)
# The parts from which clinical units are built. A catalogue can declare any other unit.
_UNIT_PART = re.compile(
    r"(?:[kdcmunpf]?(?:g|l|m|mol|s|eq|osm|osmol|u|iu|\[iu\]|kat|pa|v|hz|cal|j|w|gy|bq)[23²³]?"
    r"|[%‰$€£°]|mm\[?hg\]?|cmh2o|cel|\[degf\]|deg(?:ree)?s?|a|mo|wk|d|h|k|ppm|hpf|lpf|cfu|feu|ddu|oz"
    r"|(?:hr|hour|min|minute|sec|second|day|week|year|lb|unit|cell|beat|breath|point)s?|copies|ft"
    r"|in|inch|inches|ratio|[x×]?10[*^e]?[\d³⁶⁹]+|(?:1\.73|24|100)[mhg]?2?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Suffixes:
    """The text after each number, keyed by the cell's index among the column's distinct cells."""

    units: dict[int, str] = field(default_factory=dict)
    remarks: dict[int, str] = field(default_factory=dict)
    flagged: list[int] = field(default_factory=list)


def is_unit(text: str) -> bool:
    parts = re.findall(r"[^/ ]+", unit_key(text))
    # After a number, a bare "a" is far more often a stage than UCUM's year.
    return text != "a" and bool(parts) and all(map(_UNIT_PART.fullmatch, parts))


def sort_suffixes(numerals: Numerals, declared: Collection[str] = ()) -> Suffixes:
    """`declared` are the finding's units, which count as units whatever they look like."""
    known, found = set(map(unit_key, declared)), Suffixes()
    texts = {
        at: text for at, text in numerals.suffixes.items() if not np.isnan(numerals.values[at])
    }
    # "L" can be the flag for low, or the unit litre.
    everywhere = list(texts.values()).count("L") == np.count_nonzero(~np.isnan(numerals.values))
    if known & {"mL", "ml", "dL", "dl", "l"} or (everywhere and not known):
        known.add("L")
    for place, text in texts.items():
        if unit_key(text) not in known and _FLAG.search(text):
            found.flagged.append(place)
            text = _FLAG.sub("", text)
        if text:
            (found.units if unit_key(text) in known or is_unit(text) else found.remarks)[place] = (
                text
            )
    return found
