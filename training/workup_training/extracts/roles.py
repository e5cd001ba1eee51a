"""Finds the columns that hold each result's unit, status, comparator and specimen.

Ignoring such a column would change what the results mean. A column is used if an option names it,
or if its cells show what it is. Otherwise, if a column's name or some of its cells suggest the
role, the command stops and asks the analyst.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from workup.arrays import Ints
from workup.errors import SettingsError
from workup.messages import names_other_specimen, names_specimen
from workup_training.extracts.omop import COMPARATOR_CONCEPTS, holds_concepts
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.statuses import status_key, status_words
from workup_training.tables import (
    Column,
    Table,
    Warn,
    is_unit,
    listed,
    means_no_result,
    name_key,
)

_OF_ONE_FINDING = ("unit", "comparator")
_USUAL_NAMES = {
    "unit": r"(result |value ?)?(units?|uom)|unit (source value|of measure)",
    "status": r"((result|res|observation|obs|obx|lab|test) ?)?status( (c|cd|code|name))?",
    "comparator": r"comparator|operator( concept id)?|result modifier",
    "specimen": r"fluid|spec(imen)?( ?(type|source))?( ?(source value|name|desc|code))?"
    r"|sample ?type",
}
# Names that only suggest a role, since they could also mean a patient's status or a ward.
_SUGGESTIVE_NAMES = {
    "unit": r"^(?!.*(care|nurs|ward|hosp|stay|visit|admi|disch|price|cost)).*(\bunits?\b|uom)",
    "status": r"status|\bstat\b|(result|obs\w*) ?state",
    "comparator": r"comparator",
    "specimen": r"material|matrix",
}
# A reference range has units and comparators of its own.
_OF_RANGE = re.compile(r"(?<!ab)norm|range|\bref|\b(low|high)")
_NOT_OF_UNITS = re.compile(rf"{_OF_RANGE.pattern}|care|nurs|ward|hosp|stay|visit|admi|disch")
# A unit is short, has a letter or a sign such as %, and holds no year.
_MAY_BE_UNIT = re.compile(r"(?!.*\d{4})(?=.*([^\W\d]|[%‰/])).{1,30}")
# HL7's abnormal flags. Its < and >, for a result beyond the instrument's scale, stand among them.
_FLAGS = ("h", "hh", "l", "ll", "a", "aa", "n", "high", "low", "normal", "abnormal", "critical")
# The upper-case codes are PCORnet's modifiers. Its TX, NI, UN and OT state no bound.
_COMPARATORS = COMPARATOR_CONCEPTS | {
    **{sign: sign for sign in ("<", "<=", ">=", ">")},
    "≤": "<=",
    "≥": ">=",
    "lt": "<",
    "le": "<=",
    "ge": ">=",
    "gt": ">",
    "less than": "<",
    "greater than": ">",
    **dict.fromkeys(("=", "eq", "tx", "ni", "un", "ot", *_FLAGS), ""),
}
_MOST_DISTINCT = 1000  # chosen by hand: no list of units, statuses or specimens is longer
_MOST_UNITS = 3  # chosen by hand: the most units that one code may have
# Chosen by hand: the most words in a column that is only guessed to be a status.
_MOST_STATUSES = 20


def comparator_of(text: str) -> str | None:
    """Empty for an exact value, and None if the text is no comparator."""
    key = text.casefold().removesuffix(".0")
    return "" if means_no_result(key, among_numbers=True) else _COMPARATORS.get(key)


@dataclass(frozen=True)
class _Cells:
    """A column's distinct non-empty cells, each with its number of rows."""

    column: Column
    counts: dict[str, int]

    @classmethod
    def of(cls, column: Column) -> "_Cells":
        pairs = zip(column.distinct()[:_MOST_DISTINCT], column.counts().tolist(), strict=False)
        return cls(column, {t: n for t, n in pairs if not means_no_result(t.casefold())})

    def mostly(self, fits: Callable[[str], object]) -> bool:
        return 2 * sum(n for t, n in self.counts.items() if fits(t)) > sum(self.counts.values())


def find_roles(
    table: Table,
    taken: Collection[Column],
    options: ExtractOptions,
    warn: Warn,
    *,
    ids: Column,
    code: Column | None,
    times: Sequence[Column],
) -> dict[str, Column]:
    """Find the column for each role.

    `table` holds the file's first rows, and `taken` are the columns that already have another use.
    """
    per_draw = code is None
    given: dict[str, str | None] = {role: getattr(options, role) for role in _USUAL_NAMES}
    found = {role: table.column(name, f"--{role}") for role, name in given.items() if name}
    spare = [_Cells.of(each) for each in table.columns if each not in (*taken, *found.values())]
    statuses = status_words(options.status_means)
    for role in (role for role, name in given.items() if name is None):
        usual = [c for c in spare if re.fullmatch(_USUAL_NAMES[role], name_key(c.column.name))]
        fitting = [each for each in usual if _may_be(role, each)]
        # Where a row holds many findings, a unit or comparator column with an unusual name belongs
        # to just one of them.
        if not (fitting or (per_draw and role in _OF_ONE_FINDING)):
            fitting = [each for each in spare if _shows(role, each, statuses)]
        if fitting:
            found[role] = _only(role, fitting)
            warn(f"'{found[role].name}' of {table.source} is used as --{role}.")
    unused = [each for each in spare if each.counts and each.column not in found.values()]
    settled = {*found, *(_OF_ONE_FINDING if per_draw else ())}
    if table.find(["unit concept id"]):
        settled.add("unit")
    left = [role for role, name in given.items() if name is None and role not in settled]
    doubts = [(role, c) for role in left for c in unused if _is_doubtful(role, c, statuses, ids)]
    # Check this even if a status column was found, since that may be the order's status.
    if options.status is None and times:
        alike = [ids, *times, *(found[role] for role in ("status", "specimen") if role in found)]
        doubts += [("status", each) for each in _telling_versions_apart(unused, alike, code)]
    if doubts:
        role, name = doubts[0][0], doubts[0][1].column.name
        other = found[role].name if role in found else ""
        raise SettingsError(
            f"'{name}' of {table.source} may be each result's {role}, though its cells do not "
            f"show it. Give --{role} '{name}' if it is, and else --{role} '{other}'."
        )
    for role in _OF_ONE_FINDING if per_draw else ():
        if role in found:
            raise SettingsError(
                f"{table.source} has a column for each finding, so it is not known whose {role} "
                f"'{found[role].name}' holds. Write it in the cells, as in '<5 mg/L', and give "
                f"--{role} ''. A column of units can also be named like 'crp unit'."
            )
    return found


def possible_units(table: Table, taken: Collection[Column], code: Column) -> list[str]:
    """The unused columns that behave like units, whatever their language and spelling.

    In such a column, each code has just one word, or a few repeated ones.
    """
    found = []
    for cells in (_Cells.of(each) for each in table.columns if each not in taken):
        is_explained = _NOT_OF_UNITS.search(name_key(cells.column.name)) or all(
            text.casefold() in (*_FLAGS, "f", "m", "female", "male") for text in cells.counts
        )
        if not is_explained and any(_MAY_BE_UNIT.fullmatch(text) for text in cells.counts):
            filled = np.array([text in cells.counts for text in cells.column.distinct()])
            rows = filled[cells.column.codes]
            codes, pairs = (
                len(np.unique(_groups(by)[rows])) for by in ([code], [code, cells.column])
            )
            if pairs == codes or pairs < min(rows.sum(), _MOST_UNITS * codes + 1):
                found.append(cells.column.name)
    return found


def _only(role: str, fitting: list[_Cells]) -> Column:
    first, *others = (each.column for each in fitting)
    if others:
        raise SettingsError(
            f"{listed([each.name for each in (first, *others)])} of {first.source} could each be "
            f"the results' {role}. Name one with --{role}, or give --{role} '' if none is."
        )
    return first


def _is_doubtful(role: str, cells: _Cells, statuses: Mapping[str, str], ids: Column) -> bool:
    name, texts = name_key(cells.column.name), cells.counts
    suggested = bool(re.search(_SUGGESTIVE_NAMES[role], name))
    if role == "unit":
        if re.fullmatch(_USUAL_NAMES[role], name):
            return True
        some = any("/" in text and is_unit(text) for text in texts)
        return (suggested or some) and not _OF_RANGE.search(name)
    if role == "comparator":
        some = any(comparator_of(text) for text in texts if not text.isalnum())
        return (suggested or some) and not _OF_RANGE.search(name)
    if len(texts) == 1 or _describes_visit(cells.column, ids):
        return False
    if role == "specimen":
        named = list(filter(names_specimen, texts))
        some = len(named) > 1 and any(map(names_other_specimen, named))
        return (suggested and _has_words(cells)) or some
    words = [text for text in texts if statuses.get(status_key(text)) in ("corrected", "retracted")]
    # A single letter could be a grade or a ward, so it counts only among other status letters.
    in_letters = cells.mostly(lambda text: text == "F") and all(
        status_key(text) in statuses for text in texts
    )
    return (suggested and _has_words(cells)) or any(len(w) > 1 or in_letters for w in words)


def _describes_visit(column: Column, ids: Column) -> bool:
    """Whether the column describes the visit, as a marital status does.

    That is so if most ids have several rows, and the rows of an id always agree.
    """
    counts = ids.counts()
    return bool(2 * (counts > 1).sum() > len(counts) == _groups([ids, column]).max() + 1)


def _telling_versions_apart(
    spare: list[_Cells], alike: list[Column], code: Column | None
) -> list[_Cells]:
    """Columns that behave like a status, in any language.

    Such a column holds a few distinct words, which differ between rows that share an id, a code and
    a time.
    """
    results = _groups([*alike, *([code] if code else [])])
    repeated, found = np.bincount(results) > 1, []
    if code:
        # Unrelated tests share an empty code, or OMOP's 0, so such rows do not count as repeats.
        repeated[results[code.matching(r"^0?$")[code.codes]]] = False
    for each in spare if repeated.any() else ():
        is_flag = each.mostly(lambda text: text.casefold() in _FLAGS)
        is_amount = any(re.search(r"\d\d|[2-9]|\d[.,]", text) for text in each.counts)
        if len(each.counts) <= _MOST_STATUSES and not (is_flag or is_amount):
            pairs = np.unique(np.stack([results, each.column.codes]), axis=1)
            # Require only a majority, since a file may also hold some exact duplicates.
            if (np.bincount(pairs[0]) > 1)[repeated].mean() > 0.5:
                found.append(each)
    return found


def _groups(columns: Sequence[Column]) -> Ints:
    """A group number for each row. Rows with the same cells get the same number."""
    groups = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        groups = np.unique(groups * len(column.texts) + column.codes, return_inverse=True)[1]
    return groups


def _has_words(cells: _Cells) -> bool:
    """Whether the cells are words, and not specimen numbers or times."""
    return not cells.mostly(lambda text: re.search(r"\d\d", text))


def _may_be(role: str, cells: _Cells) -> bool:
    """Whether a column with the role's usual name could have the role.

    Each cell is checked later, when it is read.
    """
    if not cells.counts or role == "status":
        return True
    if role == "unit":
        return any(map(is_unit, cells.counts))
    if role == "comparator":
        return cells.mostly(lambda text: comparator_of(text) is not None) or any(
            map(comparator_of, cells.counts)
        )
    # Digits could be a specimen's id, so accept them only if the name says "type" or "source".
    return bool(re.search("type|source", name_key(cells.column.name))) or not cells.mostly(
        lambda text: re.search(r"\d", text) and not names_other_specimen(text)
    )


def _shows(role: str, cells: _Cells, statuses: Mapping[str, str]) -> bool:
    """Whether the cells alone show that a column has the role, whatever its name."""
    name = name_key(cells.column.name)
    if role == "unit":
        # The flags H and L must not be mistaken for the units hour and litre.
        telling = r"%|[^\W\d]" if "unit" in name else r"[/%]|[^\W\d]{3}"
        return cells.mostly(lambda text: is_unit(text) and re.search(telling, text))
    if role == "status":
        # The letter F could mean female as well as final.
        return cells.mostly(
            lambda t: status_key(t) in statuses and (len(t) > 1 or ("status" in name and t == "F"))
        )
    if role == "comparator":
        # LT and GE could be somebody's initials.
        stated = "modifier" in name or "EQ" in cells.counts
        signs = {text: comparator_of(text) for text in cells.counts}
        bounds = any(sign and (stated or not text.isalpha()) for text, sign in signs.items())
        return bounds and None not in signs.values() and not _OF_RANGE.search(name)
    if holds_concepts(cells.column):
        return name == "specimen concept id" and bool(cells.counts)
    return cells.mostly(names_specimen)
