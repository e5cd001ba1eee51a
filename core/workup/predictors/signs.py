"""Rare signs that settle a diagnosis, whatever the other findings say."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import Floats
from workup.predictors.counts import Answers


@dataclass(frozen=True)
class Signs:
    """Answers, such as a perforation, that only the training patients of one diagnosis gave.

    Those patients mostly had other signs too, so the members learn little from this one. The sign
    sets a minimum for the diagnosis's probability, so that no evidence is counted twice.
    """

    kind: ClassVar[str] = "signs"

    answers: Answers
    floors: Floats  # (A, K), zero but for the sign's own diagnosis

    def applied(self, probabilities: Floats, filled: Floats) -> Floats:
        given = self.answers.given(filled)
        if not len(rows := np.flatnonzero(given.any(axis=1))):
            return probabilities
        before, floors = probabilities[rows], (given[rows, :, None] * self.floors).max(axis=1)
        # The share of the total probability to move to each diagnosis. Conflicting signs split it.
        moved = np.maximum(floors - before, 0) / np.maximum(1 - before, 1e-12)
        moved /= np.maximum(moved.sum(axis=1, keepdims=True), 1)
        probabilities[rows] = before * (1 - moved.sum(axis=1, keepdims=True)) + moved
        return probabilities
