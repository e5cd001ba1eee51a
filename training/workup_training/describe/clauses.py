"""Fits a few "if … then" clauses to the actions that patients got at one step.

An action is a whole number. The limits here were chosen by hand, by reading the rules of the
benchmark's models.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.wording import listed

MOST_LINES = 5
# An extra line must correct this share of the step's patients, and more than two of them.
_LINE_SHARE, _LINE_PATIENTS = 0.02, 2.5
# A line for a rare action need only correct this share of the patients who got that action.
_RARE_SHARE = 1 / 3
# No later clause can correct a patient whom a clause gets wrong, so that error has this weight.
_WRONG_WEIGHT = 10


@dataclass(frozen=True)
class Wording:
    clauses: list[tuple[str, int]]  # condition and action; an empty condition catches the rest
    said: Ints  # (n,): the action that the clauses give each patient


class Criterion(NamedTuple):
    words: str
    holds: Bools  # (n,)


class Taken:
    """The actions that the patients really got, and the clauses that fit them."""

    def __init__(self, actions: Ints) -> None:
        self.actions = actions
        self.kinds, self._kind, self.counts = np.unique(
            actions, return_inverse=True, return_counts=True
        )
        usual = max(_LINE_PATIENTS, _LINE_SHARE * len(actions))
        self._line_prices: Floats = np.minimum(usual, _RARE_SHARE * self.counts)

    def agreed(self, wording: Wording) -> Ints:
        """For each kind of action, how many of its patients the wording gets right."""
        return np.bincount(self._kind[wording.said == self.actions], minlength=len(self.kinds))

    def merit(self, wording: Wording) -> float:
        """The number of patients whom a wording gets right, less a penalty for each line."""
        price = sum(self._line_price(action) for _, action in wording.clauses)
        return float(self.agreed(wording).sum() - price)

    def alike_for_all(self) -> Wording:
        usual = _commonest(self.actions)
        return Wording([("", usual)], np.full(len(self.actions), usual))

    def by_category(self, subject: str, levels: Ints, names: Sequence[str]) -> Wording:
        usual = _commonest(self.actions)
        taken = {one: _commonest(self.actions[levels == one]) for one in np.unique(levels).tolist()}
        members = {
            action: [level for level in taken if taken[level] == action]
            for action in sorted(set(taken.values()) - {usual})
        }

        def gain(action: int) -> float:
            among = self.actions[np.isin(levels, members[action])]
            return float((among == action).sum() - (among == usual).sum())

        kept = sorted((a for a in members if gain(a) > self._line_price(a)), key=gain, reverse=True)
        clauses, said = [], np.full(len(levels), usual)
        for action in kept[: MOST_LINES - 1]:
            shown = listed([names[level] for level in members[action]], "or")
            clauses.append((f"{subject} is {shown}", action))
            said[np.isin(levels, members[action])] = action
        return Wording([*clauses, ("", usual)], said)

    def by_bands(
        self,
        subject: str,
        values: Floats,
        cuts: Floats,
        show: Callable[[float], str],
        answer_cut: float | None = None,
    ) -> Wording:
        """The best split of `values` into bands at some of the `cuts`, with one action per band.

        Two stops, which are negative actions, meet at `answer_cut` if no other cut fits better.
        """
        bins = np.searchsorted(cuts, values, side="right")
        counts = np.zeros((len(cuts) + 1, len(self.kinds)), int)
        np.add.at(counts, (bins, self._kind), 1)
        used = np.flatnonzero(counts.any(axis=1))
        ends = _best_ends(counts[used], self._line_prices)
        actions = [
            int(self.kinds[counts[used[start:end]].sum(axis=0).argmax()])
            for start, end in pairwise([0, *ends])
        ]
        inner = []
        for end, pair in zip(ends, pairwise(actions), strict=False):
            gap = cuts[used[end - 1] : used[end]]
            meet = answer_cut is not None and max(pair) < 0 and answer_cut in gap
            inner.append(answer_cut if answer_cut and meet else _roundest(gap))
        shown = [show(cut) for cut in inner]
        ranges = [
            *(f"below {cut}" for cut in shown[:1]),
            *(f"between {low} and {high}" for low, high in pairwise(shown)),
            *(f"{cut} or more" for cut in shown[-1:]),
        ]
        conditions = [f"{'it' if i else subject} is {span}" for i, span in enumerate(ranges)]
        said = np.array(actions)[np.searchsorted(inner, values, side="right")]
        return Wording(list(zip(conditions or [""], actions, strict=True)), said)

    def by_list(self, criteria: Sequence[Criterion]) -> Wording:
        """A decision list: each clause takes the largest nearly pure group of those still left."""
        best = self.alike_for_all()
        holds = np.array([each.holds for each in criteria], np.float32)
        got = (self.actions[:, None] == self.kinds).astype(np.float32)
        clauses, said, left = [], best.said.copy(), np.ones(len(self.actions), bool)
        for _ in range(MOST_LINES - 1):
            hits = holds @ (got * left[:, None])
            worth = hits - _WRONG_WEIGHT * (hits.sum(axis=1, keepdims=True) - hits)
            number, kind = np.unravel_index(worth.argmax(), worth.shape)
            group = criteria[number].holds & left
            left = left & ~group
            if worth.max() <= 0 or not left.any():
                break
            clauses.append((criteria[number].words, int(self.kinds[kind])))
            said[group], said[left] = self.kinds[kind], (rest := _commonest(self.actions[left]))
            best = max(best, Wording([*clauses, ("", rest)], said.copy()), key=self.merit)
        return best

    def _line_price(self, action: int) -> float:
        return float(self._line_prices[self.kinds == action].sum())


def _best_ends(counts: Ints, line_prices: Floats) -> list[int]:
    """Where each band ends, by dynamic programming over the (bin, action) counts."""
    totals = np.vstack([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    within = totals[None] - totals[:, None]  # [start, end, action]
    agreed = within.max(axis=2) - line_prices[within.argmax(axis=2)]
    agreed[np.tril_indices(len(totals))] = -np.inf
    best, starts = [agreed[0]], []
    for _ in range(MOST_LINES - 1):
        extended = best[-1][:, None] + agreed
        starts.append(extended.argmax(axis=0))
        best.append(extended.max(axis=0))
    ends = [len(counts)]
    for start in reversed(starts[: int(np.argmax([scores[-1] for scores in best]))]):
        ends.insert(0, int(start[ends[0]]))
    return ends


def _roundest(cuts: Floats) -> float:
    """Among cuts that split the patients identically, a round one near the middle."""
    middle = (cuts[0] + cuts[-1]) / 2
    return float(
        min(cuts, key=lambda cut: (*(cut % step > 0 for step in (50, 10, 5, 1)), abs(cut - middle)))
    )


def _commonest(actions: Ints) -> int:
    kinds, counts = np.unique_counts(actions)
    return int(kinds[counts.argmax()])
