"""Reads categories and diagnoses, whatever their letter case and spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue import Finding, match_key
from workup.text import known_spelling
from workup_training.tables.table import Column
from workup_training.tables.vocabulary import (
    DASHES,
    GAPS,
    NO,
    YES,
    cell_key,
    refuse_spreadsheet_errors,
)

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def category_keys(
    column: Column, known: Collection[str] = (), missing: Collection[str] = ()
) -> list[str | None]:
    """For each distinct text, the key of its category, or None for a gap.

    `known` keys are never gaps, and a synonym of one (TRUE for yes) becomes that key.
    """
    refuse_spreadsheet_errors(column)
    texts = column.distinct()
    keys = [match_key(text) if match_key(text) in known else cell_key(text) for text in texts]
    # Where the column also has the known spelling, other accents may make another word.
    meant = {key: known_spelling(key, known) for key in keys}
    keys = [key if meant[key] in meant else meant[key] for key in keys]
    # Beside a plus sign, a dash is a negative result.
    gaps = GAPS if "+" in keys else GAPS | DASHES
    gaps = gaps.difference(known).union(map(match_key, missing))
    merged = _merged_truths(set(keys) - gaps, known)
    return [None if key in gaps else merged.get(key, key) for key in keys]


def _merged_truths(keys: set[str], known: Collection[str]) -> dict[str, str]:
    """One key for each side of a column that says yes and no in several ways."""
    together = keys.union(known)
    sides: list[tuple[str, ...]] = [(*NO, "0"), (*YES, "1")]
    initials = bool(together & {"y", "n"} and together & {"t", "f"})
    if initials or together - {*sides[0], *sides[1]}:
        # Among other categories, F and N are likely to be initials, and 0 and 1 codes.
        sides, together = [NO[:2], YES[:2]], set(known)
    elif known and all(key.isdigit() for key in known):
        # A catalogue that names the diagnosis 1 calls the other one 0.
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
            seen.setdefault(key, Counter())[tidy if tidy.casefold() == key else key] += count
    usual = {key: counts.most_common(1)[0] for key, counts in seen.items()}
    return {key: text if 2 * n > seen[key].total() else key for key, (text, n) in usual.items()}


def misspellings(column: Column, keys: list[str | None]) -> Iterator[str]:
    """Warnings of rare categories that resemble a common one, such as "male." or "m"."""
    counts: Counter[str] = Counter()
    for key, count in zip(keys, column.counts().tolist(), strict=True):
        if key is not None and not _NUMBER.fullmatch(key):
            counts[key] += count
    for rare, count in counts.items():
        # Five times as common, and 80% of the letters shared: both chosen by hand.
        common = (key for key, many in counts.most_common() if many >= 5 * count)
        if meant := next((key for key in common if _resembles(rare, key)), None):
            row = column.rows[np.isin(column.codes, [at for at, k in enumerate(keys) if k == rare])]
            yield (
                f"{column.source}, row {row[0]}, column '{column.name}': this rare value counts as "
                f"a category of its own. If it means '{meant}', correct it."
            )


def _resembles(rare: str, common: str) -> bool:
    plain = unicodedata.normalize("NFKC", rare).rstrip(".")
    if common.startswith(plain) or common in re.findall(r"\w+", plain):
        return True
    return SequenceMatcher(None, plain, common).ratio() > 0.8


def places_of(
    column: Column, keys: list[str | None], places: Mapping[str, int], problem: str
) -> Ints:
    """Each row's entry in `places`, or -1 for a gap."""
    keys = [key and known_spelling(key, places) for key in keys]
    if unknown := [at for at, key in enumerate(keys) if key is not None and key not in places]:
        raise column.error(unknown, problem)
    return np.array([-1 if key is None else places[key] for key in keys], int)[column.codes]


def read_choices(finding: Finding, column: Column) -> Floats:
    """Each row's level, NaN if it has none."""
    valid = ", ".join(n if n == code else f"{n} ({code})" for n, code in finding.choices.items())
    levels = places_of(
        column,
        category_keys(column, finding.level_of, finding.missing),
        finding.level_of,
        f"it must be one of: {valid}. Correct the cell, or add its text to the finding's "
        "'choices' or 'missing' and train with that catalogue.",
    )
    return np.where(levels < 0, np.nan, levels)
