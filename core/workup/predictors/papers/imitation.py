"""The policy of He, Daumé and Eisner 2012: a linear score for each test, and one for stopping."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints, first_best
from workup.predictors.network import Network
from workup.predictors.options import Options
from workup.predictors.papers.kernel import Modes, averaged, encode_modes
from workup.predictors.scoring_policy import Choice, Unexplained


@dataclass(frozen=True)
class Tariff:
    """Price and burden of a whole set of tests, as if ordered in the catalogue's order."""

    kind: ClassVar[str] = "tariff"

    least: Floats  # (T,): after any discount
    premium: Floats  # (T,): paid by the first test of a group
    earlier: Bools  # [a, b] is true if a is listed before b in the same group

    def total(self, sets: Bools) -> Floats:
        total: Floats = sets @ self.least
        if self.premium.any():
            total += (sets & ~(sets @ self.earlier)) @ self.premium
        return total

    def share(self, sets: Bools) -> Floats:
        """Each set's cost, as a share of the cost of ordering everything."""
        everything = self.total(np.ones((1, len(self.least)), bool))[0]
        share: Floats = self.total(sets) / (everything or 1.0)
        return share


def progress_features(now: Floats, before: Floats, cost: Floats, cost_before: Floats) -> Floats:
    """He et al.'s features of the probabilities and cost, after and before the last test.

    In order: probabilities, their change, whether the guess changed, cost, its change,
    probabilities over cost, and the guess. The guess's own probability is added last, since a
    linear score could not otherwise say "stop when sure of anything".
    """
    guess = first_best(now)
    per_cost = np.divide(now, cost[:, None], out=np.zeros_like(now), where=cost[:, None] > 0)
    changed = guess != first_best(before)
    one_hot = np.eye(now.shape[1])[guess]
    return np.column_stack(
        [now, now - before, changed, cost, cost - cost_before, per_cost, one_hot, now.max(axis=1)]
    )


def state_features(
    tariff: Tariff, modes: Floats, paid: Bools, last: Ints, now: Floats, before: Floats
) -> Floats:
    earlier = paid & (np.arange(paid.shape[1]) != last[:, None])
    progress = progress_features(now, before, tariff.share(paid), tariff.share(earlier))
    return np.hstack([modes, paid, progress])


@dataclass(frozen=True)
class ImitationPolicy(Unexplained):
    kind: ClassVar[str] = "imitation"

    modes: tuple[Modes, ...]
    tariff: Tariff
    test_of_column: Ints
    centre: Floats
    spread: Floats
    network: Network  # scores each test, then stopping

    def choose(self, options: Options) -> Choice:
        earlier = np.where(self.test_of_column == options.last[:, None], np.nan, options.values)
        before = options.classifier.predict(options.classifier.encode(earlier))
        modes = averaged(encode_modes(self.modes, options.values))
        # Results known in advance move the probabilities, but are not steps that the policy took.
        features = state_features(
            self.tariff, modes, options.paid, options.last, options.probabilities, before
        )
        scores = self.network.forward((features - self.centre) / self.spread)
        return Choice(scores[:, :-1] - scores[:, -1:], np.full(len(scores), -1))
