"""One patient's derived findings, as they are shown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue.formula import SHORT_OF_LIMIT, Formula
from workup.catalogue.readings import BOUND_CODES, Reading, as_number
from workup.catalogue.schema import Catalogue


@dataclass(frozen=True)
class Range:
    """A derived value, or the range that a bound leaves for it. An end with no limit is None."""

    low: float | None
    high: float | None

    @property
    def exact(self) -> bool:
        return self.low is not None and self.low == self.high

    def __str__(self) -> str:
        if self.low is None:
            return "any value" if self.high is None else f"at most {self.high:.6g}"
        if self.high is None:
            return f"at least {self.low:.6g}"
        return f"{self.low:.6g}" if self.exact else f"{self.low:.6g} to {self.high:.6g}"


def derived_readings(
    catalogue: Catalogue, readings: Mapping[str, Reading | None]
) -> dict[str, Range]:
    """The derived findings that have a result. The catalogue must be a model's."""
    if not catalogue.derived:
        return {}
    values = np.full((1, len(catalogue.columns)), np.nan)
    bounds = np.zeros(values.shape, int)
    for name, reading in readings.items():
        if reading is not None:
            place = 0, catalogue.column_index[name]
            values[place] = as_number(catalogue, name, reading)
            bounds[place] = BOUND_CODES[reading.comparator]
    found = {name: derived_range(each, values, bounds) for name, each in catalogue.formulas.items()}
    return {name: value for name, value in found.items() if value is not None}


def derived_range(formula: Formula, values: Floats, bounds: Ints | None) -> Range | None:
    """A derived finding's range, for arrays of one patient. None if it has no result."""
    (low,), (high,) = formula.ranges(values, bounds)
    if math.isnan(low):
        return None
    if low == high:
        return Range(float(low), float(high))
    largest = np.abs(values[0, list(formula.inputs)]).max(initial=1)
    return Range(_at_limit(low, largest), _at_limit(high, largest))


def _at_limit(end: float, largest_input: float) -> float | None:
    """Remove the tiny offset by which a range stops short of an excluded limit, as in "<5"."""
    if math.isinf(end):
        return None
    return 0.0 if abs(end) <= 2 * SHORT_OF_LIMIT * largest_input else float(f"{end:.7g}")
