"""Whether a finding is distributed in one group of patients as it is in another."""

import math
from dataclasses import dataclass

import numpy as np

from workup.arrays import Floats

# The first two were chosen by hand. A stability index below 0.1 is by convention no shift.
FEWEST_VALUES = 20
FALSE_ALARMS = 0.01
SMALLEST_SHIFT = 0.1


@dataclass(frozen=True)
class Shift:
    index: float  # the population stability index
    p_value: float

    def among(self, tested: int) -> "Shift":
        """With Bonferroni's correction for having tested so many findings."""
        return Shift(self.index, min(1.0, self.p_value * tested))

    @property
    def is_notable(self) -> bool:
        """Both beyond chance and large enough to matter."""
        return self.p_value < FALSE_ALARMS and self.index >= SMALLEST_SHIFT


def shift_between(first: Floats, n: float, second: Floats, m: float) -> Shift:
    """Compare the shares of `n` patients in some bins with those of `m` others."""
    return Shift(_stability_index(first, n, second, m), _chi_squared_p(first, n, second, m))


def _stability_index(first: Floats, n: float, second: Floats, m: float) -> float:
    # Half a patient in every bin keeps the logarithm of an empty one finite.
    a, b = (first * n + 0.5) / (n + len(first) / 2), (second * m + 0.5) / (m + len(second) / 2)
    return round(float(((a - b) * np.log(a / b)).sum()), 4)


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
