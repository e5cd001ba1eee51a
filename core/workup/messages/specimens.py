"""Recognises specimen types, so that urine glucose is not read as blood glucose."""

import re
from collections.abc import Iterable

from workup.catalogue import LOINC, Catalogue

_BLOOD = re.compile(
    r"(?:(?:whole|venous|arterial|capillary|peripheral|edta|or|blood|blut|bld[acv]?|ser(?:um)?"
    r"|plas(?:ma)?|sr|pls|ppp)(?:[ ,/]+|$))+(?:(?:specimen|sample) ?)?(?:\(.*\))?"
)
_OTHER = re.compile(
    r"(?:\w+ ){0,2}(ur(?:ine?)?|csf|liquor|stool|fa?eces|sputum|ascites|\w+(?= fluid))"
    r"(?: fluid| specimen| sample)?(?:(?:,| [(\d]).*)?"
)
# How a finding's name may refer to each specimen. Other specimens use their first four letters.
_STEMS = {
    **dict.fromkeys(("ur", "urin", "urine"), r"urin|u\b|ur\b|ua\b"),
    **dict.fromkeys(("csf", "liquor", "cerebrospinal", "spinal"), "csf|liquor|cerebrospinal"),
    **dict.fromkeys(("stool", "feces", "faeces"), "stool|fa?ec"),
}
# Codes of HL7 tables 0070 and 0487 and of SNOMED CT, for senders that give no specimen name.
_CODES = {
    **dict.fromkeys(("URC", "URT", "URNS", "122575003"), "urine"),
    **dict.fromkeys(("STL", "119339001"), "stool"),
    **dict.fromkeys(("SPT", "119334006"), "sputum"),
    **dict.fromkeys(("WB", "119297000", "119364003", "119361006", "122555007"), "blood"),
    **dict.fromkeys(("ABLD", "122552005"), "arterial blood"),
    "258450006": "csf",
    "PLR": "pleural fluid",
    "PRT": "peritoneal fluid",
    "SNV": "synovial fluid",
    "AMN": "amniotic fluid",
}
# The longest specimen name that is read. A longer text would make the patterns slow.
_LONGEST = 100


def names_blood(text: str) -> bool:
    return bool(_BLOOD.fullmatch(_key(text)))


def names_other_specimen(text: str) -> bool:
    """Whether it names a specimen that is known not to be blood."""
    return bool(_OTHER.fullmatch(_key(text)))


def names_specimen(text: str) -> bool:
    return names_blood(text) or names_other_specimen(text)


def specimen_named(spellings: Iterable[str | None]) -> str:
    """Of a specimen's codes and names, the first that is understood, or else the first."""
    words = [_CODES.get(each, each[:_LONGEST]) for each in spellings if each]
    return next(filter(names_specimen, words), words[0] if words else "")


def is_unexpected_specimen(catalogue: Catalogue, name: str, specimen: str) -> bool:
    """Whether the specimen differs from the one in which the finding is measured.

    A finding is of blood unless its name, title, alias or test names another specimen. A finding
    with only LOINC codes is not checked, since LOINC codes fix the specimen.
    """
    finding, other = catalogue.finding(name), _OTHER.fullmatch(_key(specimen))
    if {code.system for code in finding.codes} == {LOINC}:
        return False
    if other is None:
        own = _key(f"{name} {finding.title or ''}")
        is_of_other = re.search(r"\b(urin|csf|stool)", own) and not re.search("serum|plasma", own)
        return bool(is_of_other) and names_blood(specimen)
    called = (name, finding.title or "", *finding.aliases, catalogue.test_of[name].name)
    stem = _STEMS.get(other[1], other[1][:4])
    return not any(re.search(rf"\b(?:{stem})", _key(each)) for each in called)


def _key(text: str) -> str:
    return " ".join(text[:_LONGEST].casefold().replace("_", " ").split())
