"""The default classifier: calibrated probabilities from any subset of the findings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints, softmax
from workup.predictors.encoder import Blanks, Encoder
from workup.predictors.members import Member, Scores
from workup.predictors.signs import Signs


@dataclass(frozen=True)
class Ensemble:
    """Adds its members' evidence to the prior, by weights that depend on how much is known."""

    kind: ClassVar[str] = "ensemble"

    encoder: Encoder
    log_prior: Floats
    members: tuple[Member, ...]
    mask_columns: Ints  # one score per finding, which shows whether that finding is known
    weights: Floats  # (D + 1, members): by the number of known scores
    common: Ints | None = None  # the scores that networks and mixtures read, if not all
    blanks: Blanks | None = None
    signs: Signs | None = None

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        scores = self.encoder.encode(values)
        return scores if self.blanks is None else self.blanks.added(scores, values, unreported)

    def predict(self, scores: Floats) -> Floats:
        known = ~np.isnan(scores)
        shown = Scores(np.where(known, scores, 0), known, self.mask_columns, self.common)
        evidence = (member.evidence(shown) for member in self.members)
        weighed = self.combine(evidence, known.sum(axis=1))
        return weighed if self.signs is None else self.signs.applied(weighed, shown.filled)

    def combine(self, evidence: Iterable[Floats], counts: Ints) -> Floats:
        """Probabilities from each member's (n, K) evidence and the numbers of known scores."""
        logits = self.log_prior
        for weight, part in zip(self.weights[counts].T, evidence, strict=True):
            logits = logits + weight[:, None] * part
        return softmax(logits)
