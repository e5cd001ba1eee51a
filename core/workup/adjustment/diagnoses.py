"""Imputes a diagnosis for each patient who has no confirmed one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from workup.adjustment.regression import expit, logistic, most_related, with_bends
from workup.adjustment.selection import FEWEST_RECORDS, never_selected, propensity
from workup.arrays import Bools, Floats, Ints

# Ridge penalties, chosen by hand: for the shift, for the splines and the context, and for findings.
_SHIFT, _SPLINE, _FINDING = 0.1, 0.5, 20.0


@dataclass(frozen=True)
class MissingDiagnoses:
    """Imputes diagnoses from a classifier's probabilities, corrected on the confirmed patients.

    The correction includes a spline of the chance of being confirmed, so it can also mend an error
    that the findings' own terms miss (Little and An 2004).
    """

    labels: Ints  # -1 if unconfirmed
    odds: Floats  # (n, K): the classifier's log odds of each diagnosis
    shared: Floats  # the inputs that every diagnosis's regression has
    penalties: Floats
    never_confirmed: Bools

    @classmethod
    def of(cls, findings: Floats, context: Floats, labels: Ints, probabilities: Floats) -> Self:
        """`findings` also says which tests each patient had. For `context`, see `Gaps`."""
        confirmed, chances = labels >= 0, probabilities.clip(1e-4, 1 - 1e-4)
        odds = np.log(chances / (1 - chances))
        risk = -odds[:, chances.mean(axis=0).argmax()]
        selection = propensity(np.hstack([findings, context]), risk, confirmed)
        surprise = (np.eye(odds.shape[1])[labels] - chances) * confirmed[:, None]
        related = findings[:, most_related(findings, surprise)]
        terms = np.hstack([with_bends(selection), context])
        never = never_selected(np.column_stack([findings, context, risk, selection]), confirmed)
        # If a common diagnosis was never confirmed, the records say nothing of who has it.
        unseen = np.bincount(labels[confirmed], minlength=odds.shape[1]) == 0
        if (chances[:, unseen].mean(axis=0) * confirmed.sum() >= FEWEST_RECORDS).any():
            never = ~confirmed
        return cls(
            labels,
            odds,
            np.column_stack([np.ones(len(risk)), terms, related]),
            np.r_[_SHIFT, np.full(terms.shape[1], _SPLINE), np.full(related.shape[1], _FINDING)],
            never,
        )

    def draw(self, weights: Floats, rng: np.random.Generator) -> Ints:
        """The confirmed or imputed diagnoses. `weights` are the patients' bootstrap weights."""
        confirmed, penalties = self.labels >= 0, np.r_[self.penalties, np.full(4, _SPLINE)]

        def corrected(label: int) -> Floats:
            odds, has = self.odds[:, label], 1.0 * (self.labels == label)
            inputs = np.hstack([self.shared, with_bends(odds)])
            return expit(logistic(inputs, has, weights * confirmed, penalties, offset=odds))

        if (diagnoses := self.odds.shape[1]) == 2:
            drawn = (rng.random(len(confirmed)) < corrected(1)).astype(int)
        else:
            totals = np.cumsum([corrected(label) for label in range(diagnoses)], axis=0)
            drawn = (totals < rng.random(len(confirmed)) * totals[-1]).sum(axis=0)
        return np.where(confirmed, self.labels, drawn)
