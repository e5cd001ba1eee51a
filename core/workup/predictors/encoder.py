"""Turns findings into the scores that a classifier reads. An unknown finding stays NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Program, with_derived

# Outliers are clipped to this many standard deviations.
_WIDEST_VALUE, _WIDEST_MODE = 6, 4


@dataclass(frozen=True)
class Curve:
    """The principal components (modes) of a recording. Half of its points must be known."""

    kind: ClassVar[str] = "curve"

    columns: Ints
    centre: Floats  # per finding
    spread: Floats
    offset: Floats  # per mode
    modes: Floats  # (views, modes)

    def encode(self, values: Floats) -> Floats:
        standard = (values[:, self.columns] - self.centre) / self.spread
        rows = np.flatnonzero(np.isnan(standard).mean(axis=1) <= 0.5)
        scores = np.full((len(values), len(self.offset)), np.nan)
        if len(rows):
            scores[rows] = curve_views(standard[rows]) @ self.modes - self.offset
        return scores.clip(-_WIDEST_MODE, _WIDEST_MODE)


def curve_views(standard: Floats) -> Floats:
    """The values, then their spectrum, which does not depend on when the recording began."""
    filled = np.clip(np.nan_to_num(standard), -_WIDEST_VALUE, _WIDEST_VALUE)
    return np.hstack([filled, np.log1p(np.abs(np.fft.rfft(filled, axis=1)))])


@dataclass(frozen=True)
class Encoder:
    """Each score is a piecewise-linear function of one finding; the curves' modes come last.

    Score d maps its finding onto [2d, 2d + 1], so that one interpolation serves them all.
    """

    kind: ClassVar[str] = "encoder"

    source: Ints  # the finding that each score reads
    low: Floats
    high: Floats
    knots: Floats
    heights: Floats
    curves: tuple[Curve, ...]
    # Formulas for derived findings, which follow the columns.
    derived: tuple[Program, ...] | None = None

    @cached_property
    def _stretch(self) -> tuple[Floats, Floats]:
        return 1 / (self.high - self.low), 2.0 * np.arange(len(self.source))

    def encode(self, values: Floats) -> Floats:
        scale, start = self._stretch
        findings = with_derived(values, self.derived or ())
        read = np.minimum(np.maximum(findings.take(self.source, axis=1), self.low), self.high)
        scores: Floats = np.interp((read - self.low) * scale + start, self.knots, self.heights)
        if self.curves:
            return np.hstack([scores, *(curve.encode(values) for curve in self.curves)])
        return scores


@dataclass(frozen=True)
class Blanks:
    """Scores for the B findings whose blank, in a test that was done, is a result.

    Each gets one more score, which says whether it is blank. If so, its other scores are zero.
    """

    kind: ClassVar[str] = "blanks"

    columns: Ints  # (B,)
    same_test: Bools  # (F, B)
    own_scores: Bools  # (B, the encoder's scores)
    heights: Floats  # (2, B): the extra score when there is a value, and when it is blank

    def added(self, scores: Floats, values: Floats, unreported: Bools | None) -> Floats:
        known = ~np.isnan(values)
        blank = ~known[:, self.columns] & (known @ self.same_test)
        if unreported is not None:
            blank &= ~unreported[:, self.columns]
        marks = np.select([known[:, self.columns], blank], list(self.heights), np.nan)
        return np.hstack([np.where(blank @ self.own_scores, 0.0, scores), marks])
