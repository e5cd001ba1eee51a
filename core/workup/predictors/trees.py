"""The member made of boosted trees, for sharp cut-offs and rare signs that settle a diagnosis."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from workup.arrays import Bools, Floats, Ints
from workup.predictors.members import Scores

MOST_LEAVES = 16  # so that a set of one tree's leaves fits in a uint16 bitmask
Leaves = NDArray[np.uint16]

# Each column is offset by _STRETCH, so that one sorted array holds the cuts of all columns. Real
# scores stay far below _TOP, and an unknown score is coded as _UNKNOWN.
_STRETCH, _TOP, _UNKNOWN = 4096.0, 1000.0, 2000.0
_CELLS_AT_ONCE = 500_000  # stays in the processor's cache


@dataclass(frozen=True)
class Trees:
    """The S splits of B trees. Each split also says which way an unknown score goes.

    No tree is walked. A table says which leaves each range of a score still allows, and one leaf
    of each tree is allowed by all of a patient's scores (Lucchese et al. 2015, QuickScorer).
    """

    kind: ClassVar[str] = "trees"

    tree: Ints  # (S,)
    column: Ints  # (S,): the score that it reads
    cut: Floats  # (S,): scores up to this go left
    unknown_left: Bools  # (S,)
    left: Leaves  # (S,): the leaves below its left branch
    right: Leaves
    values: Floats  # (B, MOST_LEAVES)
    diagnosis: Ints  # (B,): whose evidence the tree adds to
    diagnoses: int

    def evidence(self, scores: Scores) -> Floats:
        columns, starts, keys, table = self._table
        first, adds_to, possible = self._outputs
        if len(scores.known) > 1:
            # In a batch, the scores that nobody has are looked up once for all.
            some = scores.anyone_has[columns]
            nobody = table[keys.searchsorted(starts[~some] + _UNKNOWN)]
            possible = possible & np.bitwise_and.reduce(nobody, axis=0)
            columns, starts = columns[some], starts[some]
        # Rounded as in training, or a value that many patients share could fall across a cut.
        filled = scores.filled.take(columns, axis=1).astype(np.float32, copy=False)
        read = np.where(scores.known.take(columns, axis=1), filled, _UNKNOWN)
        rows = keys.searchsorted((read + starts).T)
        leaves = np.empty((len(read), len(first)), np.uint16)
        batch = 1 + _CELLS_AT_ONCE // (1 + len(rows) * len(first))
        for start in range(0, len(read), batch):
            allowed = table.take(rows[:, start : start + batch], axis=0)
            np.bitwise_and.reduce(allowed, axis=0, out=leaves[start : start + batch])
        values = self.values.take(np.bitwise_count((leaves & possible) - 1) + first)
        evidence: Floats = values.astype(scores.filled.dtype, copy=False) @ adds_to
        return evidence

    @cached_property
    def _outputs(self) -> tuple[Ints, Floats, Leaves]:
        """Each tree's offset in `values`, one-hot diagnosis, and bitmask of leaves."""
        existing = np.ones(len(self.values), np.uint16)
        np.bitwise_or.at(existing, self.tree, self.left | self.right)
        first = MOST_LEAVES * np.arange(len(self.values))
        return first, np.eye(self.diagnoses, dtype=np.float32)[self.diagnosis], existing

    @cached_property
    def _table(self) -> tuple[Ints, Floats, Floats, Leaves]:
        """The columns read, their offsets, each range's upper end, and its possible leaves."""
        columns = np.unique(self.column)
        cuts = np.minimum(self.cut, _TOP) + _STRETCH * self.column
        ends = (_STRETCH * columns[:, None] + [_TOP, _UNKNOWN]).ravel()
        keys = np.unique(np.r_[cuts, ends])
        table = np.full((len(self.values), len(keys)), 2**MOST_LEAVES - 1, np.uint16)
        first = np.searchsorted(keys, _STRETCH * self.column - _TOP)
        middle = np.searchsorted(keys, cuts, "right")
        last = np.searchsorted(keys, _STRETCH * self.column + _UNKNOWN)
        for split, tree in enumerate(self.tree):
            not_right, not_left = ~self.right[split], ~self.left[split]
            table[tree, first[split] : middle[split]] &= not_right
            table[tree, middle[split] : last[split]] &= not_left
            table[tree, last[split]] &= not_right if self.unknown_left[split] else not_left
        return columns, _STRETCH * columns, keys, table.T.copy()
