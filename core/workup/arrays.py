"""Array types and the few numeric helpers that inference and training share.

In the array shapes that comments give, n counts patients, F findings, D scores (encoded findings),
T tests and K diagnoses.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Rows = Ints | slice  # indexing by a slice gives a view, and copies nothing

# Differences below this are ties, so that rounding in a batch cannot change an answer.
TIE = 1e-9


_Batch = TypeVar("_Batch")


def take_rows(batch: _Batch, rows: Rows, shared: tuple[str, ...] = ()) -> _Batch:
    """Select `rows` from each per-patient array of a dataclass. `shared` fields are kept whole."""
    parts = vars(batch).copy()
    for name, part in parts.items():
        if name in shared:
            continue
        if isinstance(part, np.ndarray):
            parts[name] = part[rows]
        elif hasattr(part, "take"):
            parts[name] = part.take(rows)
    return type(batch)(**parts)


def one_hot(columns: Ints, width: int) -> Bools:
    """(n, width): each row's column is marked, or none where it is -1."""
    marks: Bools = columns[:, None] == np.arange(width)
    return marks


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
    """The indices of identical rows of `mask`, for each group of `at_least` rows or more."""
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    cuts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    return [order[cuts[i] : cuts[i + 1]] for i in np.flatnonzero(np.diff(cuts) >= at_least)]
