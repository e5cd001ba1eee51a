"""What a flowchart's step can branch on: a finding or a score, cut into ordered ranges (bands)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Ranges, spelling
from workup.protocol import Clause, ScoreItem
from workup_training.fitting import Cohort


@dataclass(frozen=True, eq=False)
class Scale:
    """An ordered set of bands: `cuts` for a number or a score, or `levels` for a category."""

    tests: Bools  # (T,): those that it reads
    low: Ints  # (n,): the lowest and highest band that each patient can be in
    high: Ints
    untested: Bools  # (n,): patients who lack a whole test
    finding: str | None = None
    cuts: tuple[float, ...] = ()  # the least value of each band but the first
    levels: tuple[str, ...] = ()
    items: tuple[ScoreItem, ...] = ()

    @property
    def size(self) -> int:
        return len(self.levels) or len(self.cuts) + 1

    @cached_property
    def band(self) -> Ints:
        """(n,): each patient's band. Two extra bands stand for a blank and for no test."""
        blank = (self.low == 0) & (self.high == self.size - 1)
        middle = np.where(blank, self.size, (self.low + self.high) // 2)
        return np.where(self.untested, self.size + 1, middle)

    @cached_property
    def by_band(self) -> sparse.csr_array:
        """(size + 2, n): multiplying by it adds up each band's patients."""
        count = len(self.band)
        ones = np.ones(count), (self.band, np.arange(count))
        return sparse.csr_array(ones, shape=(self.size + 2, count))

    def run_totals(self, amounts: Floats) -> Floats:
        """[start, stop]: the sum of (n, m) `amounts` over patients certainly in those bands."""
        totals = np.zeros((self.size + 1, self.size + 1, amounts.shape[1]))
        if not self._has_ranges:
            np.cumsum((self.by_band @ amounts)[: self.size], axis=0, out=totals[0, 1:])
            return np.asarray(totals[0] - totals[0, :, None])
        by_range = (self._by_range @ amounts).reshape(self.size, self.size, -1)
        totals[:-1, 1:] = by_range[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
        return totals

    @cached_property
    def _has_ranges(self) -> bool:
        """Whether a patient can be in several bands without the finding being blank."""
        return bool(self.items) or bool(((self.low < self.high) & (self.band < self.size)).any())

    @cached_property
    def _by_range(self) -> sparse.csr_array:
        """(size × size, n): adds up the patients with each lowest and highest possible band."""
        count = len(self.low)
        ones = np.ones(count), (self.low * self.size + self.high, np.arange(count))
        return sparse.csr_array(ones, shape=(self.size**2, count))

    def clause(self, start: int, stop: int, score: str | None) -> Clause:
        """The condition for bands `start` to `stop` - 1, which must include the first or last."""
        if self.levels:
            chosen = self.levels[start:stop]
            return Clause(finding=self.finding, op="in" if chosen[1:] else "==", value=chosen)
        if start:
            cut = spelling(self.cuts[start - 1])
            return Clause(finding=self.finding, score=score, op=">=", value=(cut,))
        if self.items:
            return Clause(score=score, op="<=", value=(spelling(self.cuts[stop - 1] - 1),))
        return Clause(finding=self.finding, op="<", value=(spelling(self.cuts[stop - 1]),))


def finding_scales(cohort: Cohort, truth: Floats) -> Iterator[Scale]:
    """A scale for each finding that varies. `truth` (n, K) puts a category's levels in order."""
    rules, commonest = cohort.rules, truth[:, truth.sum(axis=0).argmax()]
    untested = ~rules.tests_with(~np.isnan(cohort.values))
    behind = rules.tests_behind(cohort.catalogue.programs)
    # More patients can place a cut-off more finely.
    shares = np.linspace(0, 1, 2 + int(1.5 * np.sqrt(len(cohort))))[1:-1]
    for column, (name, (values, highest)) in enumerate(finding_ranges(cohort).items()):
        known, band = ~np.isnan(values), np.zeros(len(cohort), int)
        cuts: tuple[float, ...] = ()
        levels: tuple[str, ...] = ()
        if names := cohort.catalogue.finding(name).level_names:
            level = values[known].astype(int)
            # Add one average patient to each level, so that a level that nobody has can be ranked
            # too.
            hits = np.bincount(level, commonest[known], len(names)) + commonest.mean()
            order = np.argsort(hits / (np.bincount(level, minlength=len(names)) + 1), kind="stable")
            levels, band[known] = tuple(names[place] for place in order), np.argsort(order)[level]
        else:
            cuts = round_cuts(values[values == highest], shares)
            band[known] = np.searchsorted(cuts, values[known], side="right")
        if band[known].size and np.ptp(band[known]):
            high = band if levels else np.searchsorted(cuts, highest, side="right")
            high = np.where(known, high, len(cuts) or len(levels) - 1)
            yield Scale(behind[column], band, high, untested @ behind[column], name, cuts, levels)


def finding_ranges(cohort: Cohort) -> dict[str, Ranges]:
    """The range of each measured and derived finding, by name.

    A measured "<5" counts as exactly 5, but a finding derived from it keeps a range.
    """
    catalogue = cohort.catalogue
    measured = zip(catalogue.columns, cohort.values.T, strict=True)
    return {name: Ranges(values, values) for name, values in measured} | {
        name: formula.ranges(cohort.values, cohort.bounds)
        for name, formula in catalogue.formulas.items()
    }


def round_cuts(values: Floats, shares: Floats) -> tuple[float, ...]:
    """Round numbers near these quantiles, each with some values below it and some not.

    They have two significant digits, or more where the values lie close together, as 37.5 does.
    """
    distinct = np.unique(values)
    if len(distinct) < 2:
        return ()
    few = len(distinct) <= len(shares)
    near = distinct[1:] if few else np.quantile(values, shares, method="higher")
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or values.std()
    finest = np.minimum(np.where(near == 0, np.inf, np.abs(near) / 10), spread / 2)
    decimals = -np.floor(np.log10(finest)).astype(int)
    if (distinct == distinct.round()).all():
        decimals = np.minimum(decimals, 0)
    cuts = {
        round(cut, places) for cut, places in zip(near.tolist(), decimals.tolist(), strict=True)
    }
    return tuple(sorted(cut + 0.0 for cut in cuts if distinct[0] < cut <= distinct[-1]))
