"""Array types and the few numeric helpers that inference and training share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Rows = Ints | slice  # a slice copies nothing, and shares its memory with the whole

# Differences below this are ties, so that rounding in a batch cannot change an answer.
TIE = 1e-9


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis."""
    odds: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def first_best(scores: Floats) -> Ints:
    """Per row, the first column that ties with the largest."""
    best: Ints = (scores >= scores.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
    return best


def group_rows(mask: Bools, at_least: int = 1) -> list[Ints]:
    """The row numbers of each distinct row of `mask` that occurs `at_least` so many times."""
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    cuts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    return [order[cuts[i] : cuts[i + 1]] for i in np.flatnonzero(np.diff(cuts) >= at_least)]
