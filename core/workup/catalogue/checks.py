"""A condition, applied to arrays of patients."""

import operator
from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue.formula import Formula
from workup.catalogue.ranges import Ranges

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def bounded(limits: Floats, bounds: Ints | None) -> Ranges:
    """The range of true values for each of n results, such as everything below 5 for "<5".

    `bounds` holds each result's comparator, as one of `BOUND_CODES`.
    """
    if bounds is None:
        return Ranges(limits, limits)
    side = np.where(np.isnan(limits), 0, bounds)
    return Ranges(
        np.select([side < 0, side == 2], [-np.inf, np.nextafter(limits, np.inf)], limits),
        np.select([side > 0, side == -2], [np.inf, np.nextafter(limits, -np.inf)], limits),
    )


def compare(ranges: Ranges, op: str, limits: tuple[float, ...]) -> tuple[Bools, Bools]:
    """Two (n,) masks: the patients who surely meet the comparison, and those who surely fail it.

    A patient is in neither if the value is unknown, or if its range spans the limit.
    """
    low, high = ranges
    known = ~np.isnan(low)
    if op in _ORDERINGS:
        at_low, at_high = (_ORDERINGS[op](end, limits[0]) for end in ranges)
        return at_low & at_high, known & ~at_low & ~at_high
    possible = np.zeros(len(low), bool)
    for limit in limits:
        possible |= (low <= limit) & (limit <= high)
    equal, unequal = possible & (low == high), known & ~possible
    return (unequal, equal) if op == "!=" else (equal, unequal)


@dataclass(frozen=True)
class Comparison:
    """Compares a measured or derived finding with fixed values.

    A category is compared by its level number.
    """

    finding: str
    columns: tuple[int, ...]  # the finding's column, or the columns that its formula reads
    formula: Formula | None
    op: str
    limits: tuple[float, ...]

    def ranges(self, values: Floats, bounds: Ints | None) -> Ranges:
        if self.formula is not None:
            return self.formula.ranges(values, bounds)
        column = self.columns[0]
        return bounded(values[:, column], None if bounds is None else bounds[:, column])

    def judge(self, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
        return compare(self.ranges(values, bounds), self.op, self.limits)

    def suspected(self, values: Floats, bounds: Ints | None) -> Bools:
        """(n,): the comparison holds, or a known result such as "<5" cannot exclude it."""
        in_hand = ~np.isnan(values[:, self.columns]).any(axis=1)
        return np.asarray(in_hand & ~self.judge(values, bounds)[1])


@dataclass(frozen=True)
class Check:
    """A compiled condition, which holds if any of its comparisons does. Most have only one."""

    comparisons: tuple[Comparison, ...]
    tests: tuple[int, ...]  # the tests that give its findings

    def judge(self, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
        """Two (n,) masks: who surely meets the condition, and who surely fails it."""
        return any_of([each.judge(values, bounds) for each in self.comparisons])

    def suspected(self, values: Floats, bounds: Ints | None) -> Bools:
        return np.asarray(
            np.any([each.suspected(values, bounds) for each in self.comparisons], axis=0)
        )

    def unsettled(self, values: Floats, bounds: Ints | None) -> Bools:
        """(n, F): the findings that leave the condition undecided."""
        findings = np.zeros(values.shape, bool)
        verdicts = [each.judge(values, bounds) for each in self.comparisons]
        met, _ = any_of(verdicts)
        for each, (_, unmet) in zip(self.comparisons, verdicts, strict=True):
            missing = np.isnan(values[:, each.columns])
            at_fault = missing | ~missing.any(axis=1, keepdims=True)
            findings[:, each.columns] |= at_fault & ~(met | unmet)[:, None]
        return findings


def any_of(verdicts: list[tuple[Bools, Bools]]) -> tuple[Bools, Bools]:
    """Who surely meets one of the conditions, and who surely fails them all."""
    (met, unmet), *others = verdicts
    for also_met, also_unmet in others:
        met, unmet = met | also_met, unmet & also_unmet
    return met, unmet


def all_of(verdicts: list[tuple[Bools, Bools]]) -> tuple[Bools, Bools]:
    """Who surely meets every condition, and who surely fails one."""
    met, unmet = ([verdict[side] for verdict in verdicts] for side in range(2))
    return np.logical_and.reduce(met, dtype=bool), np.logical_or.reduce(unmet, dtype=bool)


def meets_all(checks: list[Check], values: Floats, bounds: Ints | None) -> Bools:
    met = np.ones(len(values), bool)
    for check in checks:
        met &= check.judge(values, bounds)[0]
    return met
