"""Simulates time in replayed work-ups, to tell when a repeat test's window has closed."""

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Rules


class Clock:
    """Elapsed minutes for n patients. A sample is taken when ordered, or when its window opens."""

    def __init__(self, rules: Rules, known: Bools) -> None:
        """Start at minute 0, as if the `known` (n, T) results had just come back."""
        self._rules = rules
        self.now: Floats = np.zeros(len(known))
        self._sampled: Floats = np.where(known, -rules.own_turnaround, np.nan)

    def lapsed(self, rows: Ints) -> Bools:
        """(rows, T): the repeats whose window has closed with no sample taken."""
        closes = self._repeated_sample(rows) + self._rules.window[:, 1]
        return np.asarray((self.now[rows, None] > closes) & np.isnan(self._sampled[rows]))

    def wait_for(self, rows: Ints, ordered: Bools) -> None:
        """Advance each patient's clock until the last result of their round is back."""
        now = self.now[rows, None]
        taken = np.fmax(now, self._repeated_sample(rows) + self._rules.window[:, 0])
        self._sampled[rows] = np.where(ordered, taken, self._sampled[rows])
        self.now[rows] = np.where(ordered, taken + self._rules.own_turnaround, now).max(axis=1)

    def _repeated_sample(self, rows: Ints) -> Floats:
        """(rows, T): when the sample that each test repeats was taken, or NaN."""
        repeats = self._rules.repeats
        return np.where(repeats.any(axis=0), self._sampled[rows][:, repeats.argmax(axis=0)], np.nan)
