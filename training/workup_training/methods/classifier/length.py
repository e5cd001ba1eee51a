"""Chooses how long the networks train, by validation.

Where the findings leave much to chance, a network that trains for long memorises its patients.
Where they hold a complex pattern, it needs every step. The cohort's size does not tell which.
"""

import numpy as np

from workup.arrays import Bools, Floats, softmax
from workup.intervals import standard_error
from workup.predictors import Scores
from workup_training.methods.classifier.members import Examples, fit_network

_SHORT, _MEDIUM, _FULL = 0.1, 0.3, 1.0  # shares of the full number of training steps
_LARGE_GAIN = 0.015  # train fully if medium beats short by this share of the log loss
_CAUTION = 1.0  # standard errors that are subtracted from the measured gain
_ROWS, _CELLS = 8000, 2_000_000  # limits on the masked held-out rows, and on rows × scores
# The members are calibrated later, so each network is judged at the best of these weights.
_WEIGHTS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)


def training_length(everyone: Examples, held_out: Bools, seed: int) -> float:
    """The share of the full training steps to take, chosen by two quick trials."""
    rng, layout = np.random.default_rng([seed, 5]), everyone.layout
    training, size = everyone.take(~held_out, rng), min(_ROWS, _CELLS // len(layout.test))
    rows = np.resize(rng.permutation(np.flatnonzero(held_out)), min(size, 40 * held_out.sum()))
    known = everyone.known[rows] & layout.revealed(everyone.masks.draw(len(rows), rng))
    shown = Scores(everyone.scores[rows] * known, known, layout.common_mask_columns, layout.common)

    def losses(length: float) -> Floats:
        # The networks share their start and their batches, so that only the length differs.
        evidence = fit_network(training, np.random.default_rng([seed, 6]), length).evidence(shown)
        stated: Floats = np.array([softmax(everyone.log_prior + w * evidence) for w in _WEIGHTS])
        surprise = -np.log(stated[:, np.arange(len(rows)), everyone.labels[rows]] + 1e-9)
        best: Floats = surprise[surprise.mean(axis=1).argmin()]
        return best

    short = losses(_SHORT)
    gains = short - losses(_MEDIUM)
    # Longer training takes three times as long, so its gain must exceed chance.
    gain = gains.mean() - _CAUTION * (standard_error(gains, rows) or 0.0)
    return _FULL if gain > _LARGE_GAIN * short.mean() else _MEDIUM if gain > 0 else _SHORT
