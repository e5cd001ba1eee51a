"""A classifier whose probabilities were corrected on another hospital's patients."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, softmax
from workup.predictors.interfaces import Classifier


@dataclass(frozen=True)
class Recalibrated:
    """Logistic recalibration (Cox 1958): a line through the original log-probabilities."""

    kind: ClassVar[str] = "recalibrated"

    original: Classifier
    slope: float  # below 1 if the original classifier was overconfident
    shifts: Floats  # (K,): above 0 for a diagnosis that is commoner here

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        return self.original.encode(values, unreported)

    def predict(self, scores: Floats) -> Floats:
        return softmax(self.slope * log_probabilities(self.original.predict(scores)) + self.shifts)


def log_probabilities(probabilities: Floats) -> Floats:
    # A probability that rounded to zero must stay finite, or no shift could move it.
    logs: Floats = np.log(np.maximum(probabilities, 1e-12))
    return logs
