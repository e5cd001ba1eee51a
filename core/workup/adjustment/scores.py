"""Puts a table's findings on one scale, so that patients can be compared."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue

_Z = np.linspace(-3, 3, 61)
_RANKS = np.array([NormalDist().cdf(z) for z in _Z])
_MOST_LEVELS = 8  # of a category; rarer levels say little about who is alike


@dataclass(frozen=True)
class Scores:
    """A number becomes its normal score, and a category one column for each level."""

    table: Floats  # (n, D), zero where a finding is missing
    finding: Ints  # (D,)
    is_number: Bools  # (D,)

    @classmethod
    def of(cls, catalogue: Catalogue, values: Floats) -> Self:
        columns: list[tuple[int, bool, Floats]] = []
        for finding, name in enumerate(catalogue.columns):
            known = ~np.isnan(values[:, finding])
            levels, level, counts = np.unique(
                values[known, finding], return_inverse=True, return_counts=True
            )
            if len(levels) < 2:
                continue
            if is_number := not catalogue.is_category(name):
                ranks = (counts.cumsum() - counts / 2) / known.sum()
                scored = [np.interp(ranks, _RANKS, _Z)[level]]
            else:
                common = np.argsort(-counts, kind="stable")[int(len(levels) == 2) : _MOST_LEVELS]
                scored = [2.0 * (level == each) for each in common]
            for scores in scored:
                column = np.zeros(len(values))
                column[known] = scores - scores.mean()
                columns.append((finding, is_number, column))
        return cls(
            np.array([column for *_, column in columns]).reshape(-1, len(values)).T.copy(),
            np.array([finding for finding, *_ in columns], int),
            np.array([is_number for _, is_number, _ in columns], bool),
        )
