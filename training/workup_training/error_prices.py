"""Round error prices that suit a catalogue, for when none is given."""

import math
from collections.abc import Sequence

import numpy as np

from workup.catalogue import Catalogue

_ROUND = (1, 2, 3, 5, 10)
_FINER = (1, 1.5, 2, 3, 5, 7, 10)


def usual_prices(catalogue: Catalogue) -> tuple[float, ...]:
    """Four prices, from one at which few tests pay to one at which most do."""
    return _round_prices(*_span(catalogue), 4, _ROUND)


def dense_prices(catalogue: Catalogue) -> tuple[float, ...]:
    """Eight, starting lower, so that one of them lands near a limit on spend."""
    low, high = _span(catalogue)
    return _round_prices(low / 4, high, 8, _FINER)


def default_among(prices: Sequence[float], catalogue: Catalogue) -> float:
    """The price nearest to the third of the usual ones."""
    return _nearest(usual_prices(catalogue)[-2], prices)


def _span(catalogue: Catalogue) -> tuple[float, float]:
    costs = [cost for test in catalogue.tests if (cost := test.cost + test.burden) > 0] or [1.0]
    # The multiples were chosen by hand. One very dear test must not make all the others look
    # free at every price.
    low = max(20 * min(costs), min(max(costs), 20 * float(np.median(costs))))
    return low, max(10 * low, 30 * max(costs))


def _round_prices(
    low: float, high: float, count: int, digits: Sequence[float]
) -> tuple[float, ...]:
    prices = set()
    for exact in np.geomspace(low, high, count):
        power = math.floor(math.log10(exact))
        prices.add(_nearest(exact, [float(f"{digit}e{power}") for digit in digits]))
    return tuple(sorted(prices))


def _nearest(wanted: float, prices: Sequence[float]) -> float:
    return min(prices, key=lambda price: abs(math.log(price / wanted)))
