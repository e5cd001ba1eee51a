"""Means and proportions with 95% intervals. Rows of one patient count as one cluster."""

from statistics import NormalDist
from typing import Any, NotRequired, TypedDict, cast

import numpy as np

from workup.arrays import Bools, Floats, Ints

Z = NormalDist().inv_cdf(0.975)


class Estimate(TypedDict):
    value: float
    low: float | None
    high: float | None
    # The best-to-worst-case range, as [least, most], if gaps in the records allow no point
    # estimate. `value` is then the worst case.
    range: NotRequired[list[float]]


class _Limited(dict[str, Any]):
    """An estimate that knows its possible values, so that no later widening goes beyond them."""

    limits: tuple[float, float]


def standard_error(values: Floats, patients: Ints | None = None) -> float | None:
    """The standard error of the mean, clustered by patient. None with fewer than two patients."""
    residuals = values - values.mean()
    if patients is not None:
        residuals = np.bincount(np.unique(patients, return_inverse=True)[1], residuals)
    count = len(residuals)
    if count < 2:
        return None
    return float(np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values))


def mean(values: Floats, patients: Ints | None = None, least: float = -np.inf) -> Estimate:
    """The mean with a normal interval, cut off at the `least` possible value."""
    value, error = float(values.mean()), standard_error(values, patients)
    if error is None:
        return estimate(value)
    found = estimate(value, max(value - Z * error, least), value + Z * error)
    return limited(found, least, np.inf)


def with_rare_events(found: Estimate, size: float, rows: int) -> Estimate:
    """A mean's normal interval, widened for events of this `size` that the sample may lack.

    A normal interval is too narrow when few such events were seen, and has no width when none was.
    This is the score interval for a count, taken both ways: with no event it reaches 3.84 events.
    """
    value, low, high = found["value"], found["low"], found["high"]
    if low is None or high is None:
        return found
    pull = Z**2 / 2 * size / rows
    return estimate(
        value,
        value - pull - np.hypot(pull, value - low),
        value + pull + np.hypot(pull, high - value),
    )


def proportion(hits: Bools, patients: Ints | None = None) -> Estimate | None:
    """A proportion with Wilson's interval, as `rate` gives it, or None if there are no rows."""
    return rate(hits, patients) if len(hits) else None


def rate(hits: Bools, patients: Ints | None = None) -> Estimate:
    """A proportion with Wilson's interval. A patient's repeated rows lower the effective size."""
    share, count = float(hits.mean()), float(len(hits))
    if patients is not None:
        error = standard_error(hits.astype(float), patients)
        count = min(count, share * (1 - share) / error**2) if error else len(np.unique(patients))
    return _wilson(share, count)


def estimate(value: float, low: float | None = None, high: float | None = None) -> Estimate:
    def short(number: float | None) -> float | None:
        return None if number is None else round(float(number), 6)

    return Estimate(value=round(float(value), 6), low=short(low), high=short(high))


def limited(found: Estimate, least: float, most: float) -> Estimate:
    marked = _Limited(found)
    marked.limits = least, most
    return cast(Estimate, marked)


def limits_of(found: Estimate) -> tuple[float, float]:
    return getattr(found, "limits", (-np.inf, np.inf))


def is_below(found: Estimate, value: float) -> bool:
    """Whether the whole interval lies below `value`."""
    return found["high"] is not None and found["high"] < value


def is_above(found: Estimate, value: float) -> bool:
    return found["low"] is not None and found["low"] > value


def _wilson(share: float, count: float) -> Estimate:
    pull = Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return limited(estimate(share, max(centre - reach, 0.0), min(centre + reach, 1.0)), 0.0, 1.0)
