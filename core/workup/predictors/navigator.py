"""Chooses the next tests from any state, by information per price, or decides to stop."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best, one_hot
from workup.catalogue import Referral
from workup.predictors.counts import CountedInformation
from workup.predictors.network import Network
from workup.predictors.options import Options
from workup.predictors.referral_gains import referral_gains, separation_of, term_scale
from workup.predictors.round_costs import RoundPrices
from workup.predictors.uncertainty import doubt, impurity

# The best 1, 2, 4 and 8 tests are valued as bundles, since one alone may not change a diagnosis.
_BUNDLES = np.array([1, 2, 4, 8])
# A bundle's gain is approximated by a power of the share of the Brier score that it removes. The
# exponent falls as doubt rises, since near a tie a little information can change the diagnosis.
_POWER_WHEN_SURE, _POWER_FALL = 1.2, 0.7
_LARGEST_ROUND = 12
# A test joins a round only if the waiting that this saves is worth this share of its price.
# Otherwise it is better ordered later, for those who still need it. Chosen by hand.
_WAIT_SAVED = 0.5


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A round for each of n patients, which is ordered if its worth is above zero."""

    tests: Bools  # (n, T)
    worth: Floats  # (n,): its gain less its price
    gain: Floats  # (n,): with the tests that would follow it, in error prices
    change: Floats  # (n,): the chance of ending with another answer


@dataclass(frozen=True)
class InformationModel:
    """Predicts how far each test would move the probabilities. It serves every error price."""

    kind: ClassVar[str] = "information_model"

    network: Network
    mask_columns: Ints

    def information(self, filled: Floats, known: Bools, probabilities: Floats) -> Floats:
        """(n, T): the expected fall in Brier score."""
        logits = self.network.forward(
            information_inputs(filled, known, probabilities, self.mask_columns)
        )
        fall: Floats = impurity(probabilities) / (
            1 + np.exp(-np.minimum(np.maximum(logits, -30), 30))
        )
        return fall


AnyInformation = InformationModel | CountedInformation


@dataclass(frozen=True)
class Navigator:
    """Two regressions that turn the information model's predictions into gains in error prices."""

    kind: ClassVar[str] = "navigator"

    information_model: AnyInformation
    onward: Floats  # (terms, 2): the gain of going on, and the chance of another diagnosis
    alone: Floats  # (terms,): the gain of one test, if no other follows it
    referral: Referral | None = None  # if set, the regressions end with terms for referral
    # Only budget planning reads these two. A set of tests' information is the p-norm of each test's
    # own, with p = `norm`, so 1 means a plain sum.
    norm: float | None = None
    corrections: Floats | None = None  # (T,): each test's measured gain over its predicted one

    def information(self, options: Options) -> Floats:
        known = options.scores == options.scores
        filled = np.where(known, options.scores, 0)
        return self.information_model.information(filled, known, options.probabilities)

    def propose(self, options: Options, information: Floats) -> tuple[Ints, Floats]:
        """Each patient's best test, with its (n, 2) gain and chance of change.

        If that test has prerequisites, the first is proposed, with the gain of the whole chain.
        """
        chains, prices, within_reach = options.chains, options.prices, options.allowed
        if chains is not None:
            prices, within_reach = chains.prices, chains.fits & ~(options.done | options.lost)
        tests, offers = rank_tests(information, prices, within_reach)
        expected = (
            onward_terms(options.probabilities, options.losses, offers, self.referral) @ self.onward
        )
        if chains is None:
            return tests, expected
        rows = np.arange(len(tests))
        first = chains.first[rows, tests]
        expected[:, 0] -= prices[rows, tests] - options.prices[rows, first]
        return first, expected

    def next_round(
        self, options: Options, information: Floats, prices: RoundPrices | None
    ) -> Proposal:
        """The best test and, given the `prices` of rounds, those that should share its wait."""
        first, expected = self.propose(options, information)
        gain, change = expected.T
        tests = one_hot(first, options.done.shape[1])
        worth = gain - options.prices[np.arange(len(first)), first]
        if prices is not None:
            tests, together = self._grown(options, information, prices, prices.due | tests)
            worth = np.maximum(worth, together - prices.beyond_owed(tests[:, None])[:, 0])
            worth, gain = np.where(tests.any(axis=1), worth, -np.inf), np.maximum(gain, together)
        return Proposal(tests=tests, worth=worth, gain=gain, change=change)

    def _grown(
        self, options: Options, information: Floats, prices: RoundPrices, start: Bools
    ) -> tuple[Bools, Floats]:
        """Grow each round greedily from `start`. Returns the rounds and their (n,) gains."""
        ordered = start & options.allowed
        for size in range(_LARGEST_ROUND):
            learnt = (information * ordered).sum(axis=1, keepdims=True)
            gains = self.gains_alone(options, np.hstack([learnt, learnt + information]))
            wait = (ordered * prices.waits).max(axis=1, keepdims=True)
            shares_sample = ordered @ (prices.earlier | prices.earlier.T)
            price = (prices.prices - prices.savings * shares_sample) * ~prices.owed
            added = gains[:, 1:] - gains[:, :1] - price - np.maximum(prices.waits - wait, 0)
            joins = options.allowed & ~ordered & (added > TIE)
            joins &= np.minimum(prices.waits, wait) >= np.maximum(_WAIT_SAVED * price, TIE)
            growing = np.flatnonzero(joins.any(axis=1))
            if not len(growing) or size == _LARGEST_ROUND - 1:
                break
            ordered[growing, first_best(np.where(joins, added, -np.inf))[growing]] = True
        return ordered, gains[:, 0]

    def gains_alone(self, options: Options, information: Floats) -> Floats:
        """(n, T): the gain of each test, if no other followed it."""
        return self.gains_at(options.probabilities, options.losses, information)

    def gains_at(self, probabilities: Floats, losses: Floats, information: Floats) -> Floats:
        unsure, stake, _ = doubt(probabilities, losses)
        terms = alone_terms(unsure, 1 - np.exp(-information / impurity(probabilities)))
        gains: Floats = stake * (terms @ self.alone[: terms.shape[2]])
        if self.referral is not None:
            more = referral_terms(self.referral, probabilities, information)
            gains += more @ self.alone[terms.shape[2] :]
        return gains

    def worth(self, options: Options) -> Floats:
        tests, expected = self.propose(options, self.information(options))
        rows = np.arange(len(tests))
        worth = np.full(options.prices.shape, -np.inf)
        worth[rows, tests] = expected[:, 0] - options.prices[rows, tests]
        return worth


def information_inputs(filled: Floats, known: Bools, probabilities: Floats, mask: Ints) -> Floats:
    root = np.sqrt(probabilities)
    # The constants bring every input to about the range of a score.
    parts = [
        filled,
        known.take(mask, axis=1),
        3 * root - 1.5,
        np.log(impurity(probabilities) + 1e-3) / 2,
    ]
    return np.concatenate(parts, axis=1, dtype=filled.dtype)


def rank_tests(information: Floats, prices: Floats, allowed: Bools) -> tuple[Ints, Floats]:
    """Rank the allowed tests by information per price.

    Returns the best test, and a (2, n, bundles) array: the total information and total price of the
    best 1, 2, 4 and 8 tests.
    """
    merit = np.where(allowed, np.log(information) - np.log(prices + 1e-12), -np.inf)
    order = np.argsort(-merit.round(6), axis=1, kind="stable")[:, : _BUNDLES[-1]]
    rows = np.arange(len(order))[:, None]
    offers = np.array([information[rows, order], prices[rows, order]]) * allowed[rows, order]
    return order[:, 0], offers.cumsum(axis=2)[:, :, np.minimum(_BUNDLES, order.shape[1]) - 1]


def onward_terms(
    probabilities: Floats, losses: Floats, offers: Floats, referral: Referral | None
) -> Floats:
    """(n, terms): regression features for the gain of a test and of the tests that would follow."""
    unsure, stake, _ = doubt(probabilities, losses)
    information, prices = offers
    most = impurity(probabilities)
    share = 1 - np.exp(-information / most)
    rough = stake * unsure * share ** (_POWER_WHEN_SURE - _POWER_FALL * np.minimum(unsure, 1)) / 2
    # The caller takes off the first test's price, so only the other tests' prices come off here.
    net = np.maximum(rough[:, 1:] - (prices[:, 1:] - prices[:, :1]), 0)
    first = share[:, :1]
    terms = [
        alone_terms(unsure, first)[:, 0] * stake,
        stake * unsure * share[:, 1:] / 2,
        net,
        np.maximum(net.max(axis=1, keepdims=True), rough[:, :1]),
    ]
    if referral is not None:
        gains = referral_terms(referral, probabilities, information)
        best = (gains[..., 0] - term_scale(referral) * (prices - prices[:, :1])).max(axis=1)
        terms += [gains.reshape(len(gains), -1), best[:, None]]
    return np.concatenate(terms, axis=1)


def referral_terms(referral: Referral, probabilities: Floats, information: Floats) -> Floats:
    """(n, tests, 2): each test's gain at its estimated separation, and at 1.5 times that."""
    separation = separation_of(np.minimum(information / impurity(probabilities), 1))
    gains = referral_gains(referral, probabilities, np.hstack([separation, 1.5 * separation]))
    return gains.reshape(len(gains), 2, -1).transpose(0, 2, 1)


def alone_terms(unsure: Floats, share: Floats) -> Floats:
    """(n, tests, terms) for tests that would each remove `share` of the Brier score."""
    share, squared = share[..., None], unsure[..., None] ** 2
    weak = np.sqrt(share) * squared / 2
    return np.concatenate(
        [share * unsure[..., None], share * squared, weak, weak * squared], axis=2
    )
