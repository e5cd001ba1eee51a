"""Chooses a test from any state: the most information per price, if going on is worth it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Referral
from workup.predictors.counts import CountedInformation
from workup.predictors.interfaces import View
from workup.predictors.network import Network
from workup.predictors.referral_gains import referral_gains, separation_of, term_scale
from workup.predictors.uncertainty import doubt, impurity

# The best so many tests are judged together, since one alone may be unable to change a diagnosis.
_BUNDLES = np.array([1, 2, 4, 8])
# A bundle's rough gain is a power of the share of the Brier score that it removes. The power falls
# with doubt, since near a tie a little information is enough to change the diagnosis.
_POWER_WHEN_SURE, _POWER_FALL = 1.2, 0.7


@dataclass(frozen=True)
class InformationModel:
    """Predicts how far each test would move the probabilities. It serves every error price."""

    kind: ClassVar[str] = "scout"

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

    scout: AnyInformation  # the name is part of the file format
    onward: Floats  # (terms, 2): the gain of going on, and the chance of another diagnosis
    alone: Floats  # (terms,): the gain of one test, if no other follows it
    referral: Referral | None = None  # if trained for one, its terms follow the others
    # Only a budget's plans read these two. Tests' information adds up as this norm: 1 is a sum.
    norm: float | None = None
    corrections: Floats | None = None  # (T,): each test's measured gain over its predicted one

    def information(self, view: View) -> Floats:
        known = view.scores == view.scores
        return self.scout.information(np.where(known, view.scores, 0), known, view.probabilities)

    def propose(self, view: View, information: Floats) -> tuple[Ints, Floats]:
        """Each patient's best test, with its (n, 2) gain and chance of change.

        If that test has prerequisites, the first is proposed, with the gain of the whole chain.
        """
        chains, prices, within_reach = view.chains, view.prices, view.allowed
        if chains is not None:
            prices, within_reach = chains.prices, chains.fits & ~(view.done | view.lost)
        tests, offers = rank_tests(information, prices, within_reach)
        expected = (
            onward_terms(view.probabilities, view.losses, offers, self.referral) @ self.onward
        )
        if chains is None:
            return tests, expected
        rows = np.arange(len(tests))
        first = chains.first[rows, tests]
        expected[:, 0] -= prices[rows, tests] - view.prices[rows, first]
        return first, expected

    def gains_alone(self, view: View, information: Floats) -> Floats:
        """(n, T): the gain of each test, if no other followed it."""
        return self.gains_at(view.probabilities, view.losses, information)

    def gains_at(self, probabilities: Floats, losses: Floats, information: Floats) -> Floats:
        unsure, stake, _ = doubt(probabilities, losses)
        terms = alone_terms(unsure, 1 - np.exp(-information / impurity(probabilities)))
        gains: Floats = stake * (terms @ self.alone[: terms.shape[2]])
        if self.referral is not None:
            more = referral_terms(self.referral, probabilities, information)
            gains += more @ self.alone[terms.shape[2] :]
        return gains

    def worth(self, view: View) -> Floats:
        tests, expected = self.propose(view, self.information(view))
        rows = np.arange(len(tests))
        worth = np.full(view.prices.shape, -np.inf)
        worth[rows, tests] = expected[:, 0] - view.prices[rows, tests]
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
    """The best test, and (2, n, bundles): the information and price of the best few together."""
    merit = np.where(allowed, np.log(information) - np.log(prices + 1e-12), -np.inf)
    order = np.argsort(-merit.round(6), axis=1, kind="stable")[:, : _BUNDLES[-1]]
    rows = np.arange(len(order))[:, None]
    offers = np.array([information[rows, order], prices[rows, order]]) * allowed[rows, order]
    return order[:, 0], offers.cumsum(axis=2)[:, :, np.minimum(_BUNDLES, order.shape[1]) - 1]


def onward_terms(
    probabilities: Floats, losses: Floats, offers: Floats, referral: Referral | None
) -> Floats:
    """(n, terms) that predict the gain of a test and of those that would follow it."""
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
    """(n, tests, 2): the gain of each test as estimated, and if it were half as strong again."""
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
