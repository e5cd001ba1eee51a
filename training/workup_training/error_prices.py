"""Round error prices that suit a catalogue, for when none is given."""

import math
from collections.abc import Sequence

import numpy as np

from workup.catalogue import Catalogue

_ROUND = (1, 2, 3, 5, 10)
_FINER = (1, 1.5, 2, 3, 5, 7, 10)


def ladder(catalogue: Catalogue) -> tuple[float, ...]:
    """Four prices, from one at which few tests pay to one at which most do."""
    return _rungs(*_span(catalogue), 4, _ROUND)


def dense_ladder(catalogue: Catalogue) -> tuple[float, ...]:
    """Eight, starting lower, so that one of them lands near a limit on spend."""
    low, high = _span(catalogue)
    return _rungs(low / 4, high, 8, _FINER)


def default_among(prices: Sequence[float], catalogue: Catalogue) -> float:
    """The price nearest to the ladder's third."""
    return _nearest(ladder(catalogue)[-2], prices)


def _span(catalogue: Catalogue) -> tuple[float, float]:
    costs = [cost for test in catalogue.tests if (cost := test.cost + test.burden) > 0] or [1.0]
    # One very dear test must not make all the others look free at every price.
    low = max(20 * min(costs), min(max(costs), 20 * float(np.median(costs))))
    return low, max(10 * low, 30 * max(costs))


def _rungs(low: float, high: float, count: int, digits: Sequence[float]) -> tuple[float, ...]:
    rungs = set()
    for exact in np.geomspace(low, high, count):
        power = math.floor(math.log10(exact))
        rungs.add(_nearest(exact, [float(f"{digit}e{power}") for digit in digits]))
    return tuple(sorted(rungs))


def _nearest(wanted: float, prices: Sequence[float]) -> float:
    return min(prices, key=lambda price: abs(math.log(price / wanted)))
