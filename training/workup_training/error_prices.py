"""Error prices that suit a catalogue, in round figures, for when none is given."""

import math
from collections.abc import Sequence

import numpy as np

from workup.catalogue import Catalogue, loss_matrix
from workup_training.fitting import Cohort, positive_of

_LEADING_DIGITS = (1, 2, 3, 5, 10)
_FINER_DIGITS = (1, 1.5, 2, 3, 5, 7, 10)
# The usual prices suit a cohort in which the best answer without tests costs about this much, in
# error prices: a little less than a guess at even odds. Chosen by hand.
_USUAL_STAKE = 0.3
# With `--match-present`, a false alarm costs this many referrals, so a rule-in needs 90%.
_REFERRALS_PER_ERROR = 10


def usual_prices(catalogue: Catalogue) -> tuple[float, ...]:
    """Four error prices, from one that buys few tests to one that buys most."""
    return _spaced_prices(*_span(catalogue), 4, _LEADING_DIGITS)


def dense_prices(catalogue: Catalogue) -> tuple[float, ...]:
    """Eight error prices, starting lower, so that one is likely to land near a limit on spend."""
    low, high = _span(catalogue)
    return _spaced_prices(low / 4, high, 8, _FINER_DIGITS)


def higher_prices(cohort: Cohort) -> tuple[float, ...]:
    """Up to two prices above the usual ones, if too little is at stake for those to buy tests.

    A test can save no more than the cost of the best answer without it. With 1% positives that is
    0.01 error prices, so the same test needs an error price 30 times as high.
    """
    catalogue, top = cohort.catalogue, usual_prices(cohort.catalogue)[-1]
    losses = loss_matrix(catalogue)
    shares = cohort.counts / cohort.counts.sum()
    stake = (shares @ losses).min() - shares @ losses.diagonal()
    factor = _USUAL_STAKE / max(stake, _USUAL_STAKE / 1000)
    if factor < 2:
        return ()
    prices = _spaced_prices(top, top * factor, 2 if factor < 5 else 3, _LEADING_DIGITS)
    return tuple(price for price in prices if price > top)


def matching_price(catalogue: Catalogue) -> float:
    """The error price for `--match-present`, whose search then finds the price of a miss."""
    if not (referral := catalogue.referral_cost):
        return default_among(usual_prices(catalogue), catalogue)
    if catalogue.thresholds is None or not catalogue.thresholds.rule_out:
        return _REFERRALS_PER_ERROR * referral
    # At this price, a referral and a rule-out cost the same at the catalogue's threshold.
    miss = max(float(loss_matrix(catalogue)[positive_of(catalogue)].max()), 1.0)
    even = float(f"{referral / catalogue.thresholds.rule_out / miss:.2g}")
    return max(even, _REFERRALS_PER_ERROR * referral)


def default_among(prices: Sequence[float], catalogue: Catalogue) -> float:
    """The default error price: the one in `prices` nearest to the third of the `usual_prices`."""
    return _nearest(usual_prices(catalogue)[-2], prices)


def _span(catalogue: Catalogue) -> tuple[float, float]:
    costs = [cost for test in catalogue.tests if (cost := test.cost + test.burden) > 0] or [1.0]
    # The multiples were chosen by hand. One very dear test must not make all the others look
    # free at every price.
    low = max(20 * min(costs), min(max(costs), 20 * float(np.median(costs))))
    return low, max(10 * low, 30 * max(costs))


def _spaced_prices(
    low: float, high: float, count: int, digits: Sequence[float]
) -> tuple[float, ...]:
    prices = set()
    for exact in np.geomspace(low, high, count):
        power = math.floor(math.log10(exact))
        prices.add(_nearest(exact, [float(f"{digit}e{power}") for digit in digits]))
    return tuple(sorted(prices))


def _nearest(wanted: float, prices: Sequence[float]) -> float:
    return min(prices, key=lambda price: abs(math.log(price / wanted)))
