"""Reads categories and diagnoses, whatever their letter case and spacing."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue import Finding, match_key
from workup.text import known_spelling
from workup_training.tables.table import Column, Warn
from workup_training.tables.vocabulary import (
    DASHES,
    NO,
    YES,
    cell_key,
    is_decimal_code,
    means_no_result,
    refuse_spreadsheet_errors,
)

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# A dipstick's grades: +, ++, 2+, +2, (+), +/-.
_GRADE = r"^(?:\d? ?\++|\+\d|\(\++\)|\+/?-|±)$"


def category_keys(
    column: Column,
    known: Collection[str] = (),
    missing: Collection[str] = (),
    key_of: Callable[[str], str] = cell_key,
) -> list[str | None]:
    """For each distinct cell, the key of its category, or None if it holds no result.

    `known` keys are always results, and another spelling of one (TRUE for yes) becomes that key.
    """
    refuse_spreadsheet_errors(column)
    keys = [t.casefold() if t.casefold() in known else key_of(t) for t in column.distinct()]
    # If the column also has the known spelling, a variant with other accents or zeros stays
    # distinct.
    by_number = {match_key(key): key for key in known}
    meant = {
        key: key if key in known else by_number.get(match_key(key), known_spelling(key, known))
        for key in keys
    }
    keys = [key if meant[key] in meant else meant[key] for key in keys]
    # In a column of grades such as + and ++, a dash is the negative result.
    if negative := "-" in known or column.matching(_GRADE).any():
        keys = ["-" if key in DASHES - {"--", "---"} and key not in known else key for key in keys]
    listed = set(map(match_key, missing))
    absent = {k for k in keys if means_no_result(k) or (k in DASHES and not negative)}
    absent = absent.difference(known).union(key for key in keys if match_key(key) in listed)
    merged = _merged_truths(set(keys) - absent, known)
    return [None if key in absent else merged.get(key, key) for key in keys]


def _merged_truths(keys: set[str], known: Collection[str]) -> dict[str, str]:
    """Maps the various spellings of yes and of no in a column to one key each."""
    together = keys.union(known)
    sides: list[tuple[str, ...]] = [(*NO, "0"), (*YES, "1")]
    initials = bool(together & {"y", "n"} and together & {"t", "f"})
    if initials or together - {*sides[0], *sides[1]}:
        # Among other categories, F and N are likely to be initials, and 0 and 1 codes.
        sides, together = [NO[:2], YES[:2]], set(known)
    elif known and all(key.isdigit() for key in known):
        # If the catalogue's codes are digits, yes and no map to 1 and 0, even if it lists only one.
        known = ("0", "1")
    merged: dict[str, str] = {}
    for side in sides:
        if present := [key for key in side if key in known] or [k for k in side if k in together]:
            merged |= {key: present[0] for key in side if key not in known}
    return merged


def in_order(keys: Collection[str]) -> list[str]:
    """Codes by their value, and names as text."""
    if all(map(_NUMBER.fullmatch, keys)):
        return sorted(keys, key=lambda key: (float(key), key))
    return sorted(keys)


def usual_spellings(column: Column, keys: list[str | None]) -> dict[str, str]:
    """How the table spells each key: as most of its rows do, or else in lower case."""
    seen: dict[str, Counter[str]] = {}
    for text, key, count in zip(column.distinct(), keys, column.counts().tolist(), strict=True):
        if key is not None:
            tidy = " ".join(text.split())
            seen.setdefault(key, Counter())[
                tidy if tidy.casefold() == key or is_decimal_code(tidy) else key
            ] += count
    usual = {key: counts.most_common(1)[0] for key, counts in seen.items()}
    return {key: text if 2 * n > seen[key].total() else key for key, (text, n) in usual.items()}


def places_of(
    column: Column, keys: list[str | None], places: Mapping[str, int], problem: str
) -> Ints:
    """Each row's entry in `places`, or -1 for a gap."""
    keys = [key and known_spelling(key, places) for key in keys]
    if unknown := [at for at, key in enumerate(keys) if key is not None and key not in places]:
        raise column.error(unknown, problem)
    return np.array([-1 if key is None else places[key] for key in keys], int)[column.codes]


def read_choices(finding: Finding, column: Column, warn: Warn) -> Floats:
    """Each row's level, NaN if it has none."""
    valid = ", ".join(n if n == code else f"{n} ({code})" for n, code in finding.choices.items())
    keys = category_keys(column, finding.level_of, finding.missing)
    if "-" in keys and "-" not in finding.level_of:
        # This is a warning and not an error, so that a model whose choices lack the dash can still
        # read its own training table.
        problem = "beside pluses, '-' is a negative result, yet it is not among the 'choices'. It "
        places = [at for at, key in enumerate(keys) if key == "-"]
        warn(column.message(places, f"{problem}was read as no result. Add it, and train again."))
        keys = [None if key == "-" else key for key in keys]
    levels = places_of(
        column,
        keys,
        finding.level_of,
        f"it must be one of: {valid}. Correct the cell, or add its text to the finding's "
        "'choices' or 'missing' and train with that catalogue.",
    )
    return np.where(levels < 0, np.nan, levels)
