"""Rounds as a laboratory prints, and drops the noise of binary arithmetic."""

import numpy as np

from workup.arrays import Floats, Ints


def rounded(values: Floats, decimals: int | Floats) -> Floats:
    """Round halves away from zero, even a half such as 6.45 that a float stores as 6.4499…"""
    scale = 10.0**decimals
    steps = np.floor(np.round(np.abs(values) * scale, 8) + 0.5)
    return np.asarray(np.copysign(steps, values) / scale + 0.0)


def without_noise(values: Floats, *, digits: int = 12, size: Floats | None = None) -> Floats:
    """Round to significant digits of `size`, so that 0.3 - 0.1 is not below a limit of 0.2."""
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(values) if size is None else size))
        scale = 10.0 ** (digits - 1 - magnitude)
        cleaned = np.rint(values * scale) / scale
    return np.where(np.isfinite(cleaned), cleaned, values) + 0.0


def rounded_results(values: Floats, bounds: Ints, decimals: int | None) -> tuple[Floats, Ints]:
    """Round results. A bound whose limit moves becomes inclusive: to one decimal, <0.04 is <=0."""
    if decimals is None:
        return values, bounds
    printed = rounded(values, decimals)
    return printed, np.where(printed == values, bounds, np.sign(bounds))
