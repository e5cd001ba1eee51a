"""Whether a finding is distributed in one group of patients as it is in another."""

import math
from dataclasses import dataclass

import numpy as np

from workup.arrays import Floats

# The first two were chosen by hand. A stability index below 0.1 is by convention no shift.
FEWEST_VALUES = 20
FALSE_ALARMS = 0.01
SMALLEST_SHIFT = 0.1
_LEAST_EXPECTED = 5  # the least expected count in a bin for Pearson's test to be valid


@dataclass(frozen=True)
class Shift:
    index: float  # the population stability index
    p_value: float

    def among(self, tested: int) -> "Shift":
        """The shift with its p-value Bonferroni-corrected for `tested` findings."""
        return Shift(self.index, min(1.0, self.p_value * tested))

    @property
    def is_notable(self) -> bool:
        """Both beyond chance and large enough to matter."""
        return self.p_value < FALSE_ALARMS and self.index >= SMALLEST_SHIFT


def shift_between(first: Floats, n: float, second: Floats, m: float) -> Shift:
    """Compare the shares of `n` patients in some bins with those of `m` others."""
    return Shift(_stability_index(first, n, second, m), _p_value(first, n, second, m))


def _stability_index(first: Floats, n: float, second: Floats, m: float) -> float:
    # Half a patient in every bin keeps the logarithm of an empty one finite.
    a, b = (first * n + 0.5) / (n + len(first) / 2), (second * m + 0.5) / (m + len(second) / 2)
    return round(float(((a - b) * np.log(a / b)).sum()), 4)


def _p_value(first: Floats, n: float, second: Floats, m: float) -> float:
    """Pearson's test or, with sparse bins, the better of two tests that allow for them.

    One joins neighbouring bins, and finds a broad shift. The other tests each bin exactly, and
    finds a rare answer that has become common.
    """
    expected = (first * n + second * m) / (n + m) * min(n, m)
    used = np.flatnonzero(expected > 0)
    if (expected[used] >= _LEAST_EXPECTED).all():
        return _chi_squared_p(first, n, second, m)
    # With only two bins, both give the same p-value, so one is tested.
    tested = used[:1] if len(used) == 2 else used
    exact = len(tested) * min(
        _exact_p(round(first[b] * n), round(n), round(second[b] * m), round(m)) for b in tested
    )
    if len(starts := _joined_bins(expected)) < 2:
        return min(1.0, exact)
    joined = _chi_squared_p(np.add.reduceat(first, starts), n, np.add.reduceat(second, starts), m)
    return min(1.0, 2 * min(exact, joined))


def _joined_bins(expected: Floats) -> list[int]:
    """Merge adjacent bins until each expects enough patients. Returns the merged bins' starts."""
    starts, total = [0], 0.0
    for place, count in enumerate(expected):
        total += count
        if total >= _LEAST_EXPECTED:
            starts, total = [*starts, place + 1], 0.0
    return starts[:-1]


def _exact_p(hits: int, n: int, other_hits: int, m: int) -> float:
    """Fisher's test of two shares: twice the smaller hypergeometric tail."""
    total = hits + other_hits
    counts = np.arange(max(0, total - m), min(n, total) + 1)
    below = counts[:-1].astype(float)
    ratios = (n - below) * (total - below) / ((below + 1) * (m - total + below + 1))
    logs = np.append(0.0, np.cumsum(np.log(ratios)))
    chances = np.exp(logs - logs.max())
    tail = min(chances[counts <= hits].sum(), chances[counts >= hits].sum())
    return min(1.0, float(2 * tail / chances.sum()))


def _chi_squared_p(first: Floats, n: float, second: Floats, m: float) -> float:
    """Pearson's two-sample test: the training shares are a sample too."""
    pooled = (first * n + second * m) / (n + m)
    used = pooled > 0
    statistic = ((first - second)[used] ** 2 / pooled[used]).sum() / (1 / n + 1 / m)
    return chi_squared_tail(float(statistic), int(used.sum()) - 1)


def chi_squared_tail(statistic: float, degrees: int) -> float:
    """The chance of at least this statistic (Abramowitz and Stegun, 26.4.4 and 26.4.5)."""
    if statistic <= 0 or degrees < 1:
        return 1.0
    half = statistic / 2
    powers = (degrees / 2 - step for step in range(1, degrees // 2 + 1))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, sum(terms) + (math.erfc(math.sqrt(half)) if degrees % 2 else 0.0))
