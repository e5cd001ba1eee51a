"""Chooses the networks' weight decay by validation.

Where the findings leave much to chance, as they do of death in hospital, a network with the usual
decay learns its patients by heart. The cohort's size does not tell which case it is.
"""

import numpy as np

from workup.arrays import Bools, Floats, softmax
from workup.predictors import Scores
from workup_training.methods.classifier.members import Examples, fit_network

_FACTORS = (1.0, 4.0, 16.0, 64.0)  # of the usual decay
_ROWS, _CELLS = 12_000, 2_000_000  # the most held-out rows under masks, and scores in them
# The members are calibrated later, so each network is judged at the best of these weights.
_WEIGHTS = (0.4, 0.55, 0.7, 0.85, 1.0, 1.2)


def decay_factor(everyone: Examples, held_out: Bools, seed: int) -> float:
    """Raises the decay for as long as the held-out log loss falls."""
    rng, layout = np.random.default_rng([seed, 5]), everyone.layout
    training, size = everyone.take(~held_out, rng), min(_ROWS, _CELLS // len(layout.test))
    rows = np.resize(rng.permutation(np.flatnonzero(held_out)), size)
    known = everyone.known[rows] & layout.revealed(everyone.masks.draw(len(rows), rng))
    shown = Scores(everyone.scores[rows] * known, known, layout.common_mask_columns, layout.common)

    def loss(factor: float) -> float:
        # The networks share their start and their batches, so that only the decay differs.
        evidence = fit_network(training, np.random.default_rng([seed, 6]), factor).evidence(shown)
        stated: Floats = np.array([softmax(everyone.log_prior + w * evidence) for w in _WEIGHTS])
        right = stated[:, np.arange(len(rows)), everyone.labels[rows]]
        return float(-np.log(right + 1e-9).mean(axis=1).max())

    best, least = _FACTORS[0], loss(_FACTORS[0])
    for factor in _FACTORS[1:]:
        if (tried := loss(factor)) >= least:
            break
        best, least = factor, tried
    return best
