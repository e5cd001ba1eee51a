"""A condition on a finding, applied to arrays of patients."""

import operator
from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Check:
    """A comparison of one column of findings with fixed values. A category is its level."""

    column: int
    test: int  # the test that gives the finding
    op: str
    limits: tuple[float, ...]

    def judge(self, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
        """(n,) each: who surely meets it, and who surely does not.

        A patient is in neither if the finding is unknown, or is a bound such as "> 5" that allows
        values on both sides. `bounds` holds `BOUND_CODES`.
        """
        low = high = values[:, self.column]
        if bounds is not None:
            side = np.where(np.isnan(low), 0, bounds[:, self.column])
            low = np.select([side < 0, side == 2], [-np.inf, np.nextafter(low, np.inf)], low)
            high = np.select([side > 0, side == -2], [np.inf, np.nextafter(high, -np.inf)], high)
        return self.judge_range(low, high)

    def judge_range(self, low: Floats, high: Floats) -> tuple[Bools, Bools]:
        """The same, for values that are known to lie between `low` and `high`."""
        known = ~np.isnan(low)
        if self.op in _ORDERINGS:
            at_low, at_high = (_ORDERINGS[self.op](end, self.limits[0]) for end in (low, high))
            return at_low & at_high, known & ~at_low & ~at_high
        possible = np.zeros(len(low), bool)
        for limit in self.limits:
            possible |= (low <= limit) & (limit <= high)
        equal, unequal = possible & (low == high), known & ~possible
        return (unequal, equal) if self.op == "!=" else (equal, unequal)


def meets_all(checks: list[Check], values: Floats, bounds: Ints | None) -> Bools:
    met = np.ones(len(values), bool)
    for check in checks:
        met &= check.judge(values, bounds)[0]
    return met
