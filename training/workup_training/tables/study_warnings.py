"""Warns of faults that would invalidate a study, although the table can be read."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue import match_key

if TYPE_CHECKING:
    from workup_training.fitting import Cohort

# Every threshold in this file was chosen by hand. They decide warnings, and never the model.
_RARE = 10

_IDENTIFIER = re.compile(
    r"(.* )?(id|identifier|mrn|ssn|uuid|guid|dob)|id .*|(patient|subject|case|record|row|index)"
    r"|(patient|subject|case|record|row|hospital|nhs|accession|study) ?(id|no|nr|num|number|ref)"
)
_UNDECIDED = re.compile(r"unknown|pending|unclear|uncertain|undetermined|indeterminate|tb[acd]")
_MISSING_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999, 99999)
# Below this many patients, chance alone produces these patterns.
_ENOUGH = 30


def cautions(cohort: "Cohort") -> Iterator[str]:
    cohort, catalogue = cohort.take(cohort.confirmed), cohort.catalogue
    for label, count in zip(catalogue.labels, cohort.counts, strict=True):
        if count < _RARE:
            yield (
                f"The diagnosis '{label}' is very rare ({count} of {len(cohort)} patients), so it "
                "can be neither learnt nor evaluated well. Check its spelling, or merge it."
            )
        if _UNDECIDED.fullmatch(match_key(label)):
            yield (
                f"'{label}' is learnt as a diagnosis of its own ({count} of {len(cohort)} "
                "patients). If it means that there is none yet, empty those cells."
            )
    if copies := _copied_rows(cohort):
        yield (
            f"{copies} rows repeat every finding of an earlier row. If they are the same patients, "
            "remove them or give --patient-column, or the evaluation will flatter."
        )
    for name, values in zip(catalogue.columns, cohort.values.T, strict=True):
        known = ~np.isnan(values)
        category = bool(catalogue.finding(name).choices)
        if problem := _problem(name, values[known], cohort.labels[known], category):
            yield f"The finding '{name}' {problem}"


def named_like_identifier(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=I[Dd]$)|[\W_]+", " ", name).strip().casefold()
    return bool(_IDENTIFIER.fullmatch(words))


def is_identifier(name: str, values: Floats, category: bool) -> bool:
    """Whether a column looks like an identifier. `values` are its known cells, in table order."""
    distinct = len(np.unique(values))
    if not len(values) or (values % 1).any():
        return False
    if named_like_identifier(name):
        return distinct > max(len(values) / 20, 5)
    if len(values) < _ENOUGH or distinct < len(values) * (0.9 if category else 1):
        return False
    serial = (np.diff(values) > 0).all() or np.ptp(values) < 2 * len(values)
    fixed_width = values.min() >= 10_000 and len({len(f"{v:.0f}") for v in values}) == 1
    return bool(category or serial or fixed_width)


def gives_away_label(values: Floats, labels: Ints, category: bool) -> bool:
    """Whether a simple rule on this one finding gets nearly every diagnosis right."""
    guessing = len(labels) - np.bincount(labels, minlength=1).max()
    if guessing < _RARE:
        return False
    _, level = np.unique(values, return_inverse=True)
    diagnoses = labels.max() + 1
    counts = np.bincount(level * diagnoses + labels, minlength=(level.max() + 1) * diagnoses)
    counts = counts.reshape(-1, diagnoses)
    wrong = len(labels) - counts.max(axis=1).sum()
    if category and len(counts) <= len(labels) / 5:
        return bool(wrong <= 0.05 * guessing)
    # A numeric rule is a set of cuts. Each cut beyond one per diagnosis is penalised as half an
    # error.
    cuts = np.count_nonzero(np.diff(counts.argmax(axis=1)))
    return not category and bool(wrong + max(cuts - diagnoses, 0) / 2 <= 0.05 * guessing)


def _problem(name: str, values: Floats, labels: Ints, category: bool) -> str | None:
    if not len(values):
        return "is empty for every patient, so nothing can be learnt about it."
    if is_identifier(name, values, category):
        return "looks like an identifier, which predicts nothing new. List it under 'ignore'."
    if gives_away_label(values, labels, category):
        return (
            "gives away the diagnosis almost by itself, like a copy of the label (a leak). "
            "If it is known only after the diagnosis, list it under 'ignore'."
        )
    if category or len(values) < _ENOUGH:
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if (code := _missing_code(distinct, counts)) is not None:
        return (
            f"is often {code:g}, far from its other values. If that means no result, list it "
            f"under 'findings.{name}.missing'."
        )
    if _two_scales(distinct):
        return "falls into two groups on different scales. Check it for mixed units."
    if _lone_extreme(distinct):
        return (
            "has a value far beyond all the others. Check it for a typing error, and give the "
            "finding a 'min' and 'max' to have such rows named."
        )
    return None


def _copied_rows(cohort: "Cohort") -> int:
    """How many rows repeat an earlier one, if they are many and chance cannot explain them."""
    if cohort.patients is not None:
        return 0
    filled = cohort.values[np.isnan(cohort.values).mean(axis=1) <= 0.5]
    copies = len(filled) - len({hash(row.tobytes()) for row in filled})
    if copies <= len(cohort) / 20:
        return 0
    shares = (np.unique(column, return_counts=True)[1] / len(filled) for column in filled.T)
    pairs_by_chance = len(filled) ** 2 * np.prod([share @ share for share in shares])
    # Findings are correlated, so chance duplicates are commoner than estimated. Allow a wide
    # margin.
    return copies if copies > 100 * pairs_by_chance else 0


def _missing_code(distinct: Floats, counts: Ints) -> float | None:
    """Looks for a missing-value code: a frequent extreme far from the rest, such as 0 or 999."""
    if distinct[0] == 0 and counts[0] > 2 and len(distinct) > 20 and distinct[1] > distinct[-1] / 6:
        return 0.0
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
        if distinct[end] in _MISSING_CODES and counts[end] > 2 and len(rest) > 2:
            lone_negative = distinct[end] < 0 <= rest.min() and len(rest) > 10
            if lone_negative or np.abs(rest - distinct[end]).min() > np.ptp(rest):
                return float(distinct[end])
    return None


def _two_scales(distinct: Floats) -> bool:
    """Looks for mixed units: a wide gap, with a spread of values on both sides of it."""
    inner = distinct[distinct > 0][4:-4]
    return bool(distinct[0] >= 0 and (inner[1:] > 4 * inner[:-1]).any())


def _lone_extreme(distinct: Floats) -> bool:
    if len(distinct) <= 20:
        return False
    gap = max(distinct[1] - distinct[0], distinct[-1] - distinct[-2])
    return bool(gap > 10 * (distinct[-2] - distinct[1]))
