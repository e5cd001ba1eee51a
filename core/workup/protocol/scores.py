"""Adds up a score's points for arrays of patients. Undecided items make the total a range."""

from collections.abc import Mapping, Sequence

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import (
    Catalogue,
    Criterion,
    Ranges,
    all_of,
    any_of,
    compare,
    compile_comparison,
)
from workup.protocol.bands import bands_of, gaps
from workup.protocol.schema import ScoreItem

_DECIMALS = 9  # so that 0.1 + 0.2 points make 0.3


class CompiledScore:
    def __init__(self, items: Sequence[ScoreItem], catalogue: Catalogue) -> None:
        self._items, self._catalogue = items, catalogue
        self._comparisons = {
            each: compile_comparison(catalogue, each) for item in items for each in item.conditions
        }
        self._by_findings: dict[frozenset[str], list[ScoreItem]] = {}
        for item in items:
            findings = frozenset(each.finding for each in item.conditions)
            self._by_findings.setdefault(findings, []).append(item)
        self._gaps = [gap for bands in bands_of(items, catalogue) for gap in gaps(bands)]

    def total(self, values: Floats, bounds: Ints | None) -> Ranges:
        """The fewest and the most points that each patient can have."""
        findings, total = self._findings(values, bounds), np.zeros((2, len(values)))
        for (name, *others), items in self._by_findings.items():
            ends = self._points(items, findings)
            if not others and len(items) > 1 and len(rows := np.flatnonzero(ends[0] < ends[1])):
                allowed = Ranges(findings[name].low[rows], findings[name].high[rows])
                ends[:, rows] = self._points_of_bands(items, name, allowed)
            total += ends
        return Ranges(*total.round(_DECIMALS))

    def open_findings(self, values: Floats, bounds: Ints | None) -> dict[str, Bools]:
        """For each finding, the (n,) patients for whom it leaves a comparison undecided."""
        findings, found = self._findings(values, bounds), dict[str, Bools]()
        for each in self._comparisons.values():
            met, unmet = compare(findings[each.finding], each.op, each.limits)
            found[each.finding] = ~(met | unmet) | found.get(each.finding, False)
        return found

    def _findings(self, values: Floats, bounds: Ints | None) -> dict[str, Ranges]:
        """Each finding's range. A value between two bands is widened to reach both."""
        readers = {each.finding: each for each in self._comparisons.values()}
        findings = {name: each.ranges(values, bounds) for name, each in readers.items()}
        for gap in self._gaps:
            low, high = findings[gap.below.finding]
            findings[gap.below.finding] = Ranges(
                np.where(gap.holds(low), gap.below.last, low),
                np.where(gap.holds(high), gap.above.first, high),
            )
        return findings

    def _points(self, items: list[ScoreItem], findings: Mapping[str, Ranges]) -> Floats:
        """(2, n): the fewest and the most points, treating undecided items as independent."""
        ends = []
        for item in items:
            met, unmet = all_of([self._judge(criterion, findings) for criterion in item.when])
            least, most = (met, ~unmet) if item.points > 0 else (~unmet, met)
            ends.append(item.points * np.array([least, most]))
        return np.asarray(np.sum(ends, axis=0))

    def _judge(self, criterion: Criterion, findings: Mapping[str, Ranges]) -> tuple[Bools, Bools]:
        compared = (self._comparisons[condition] for condition in criterion.alternatives)
        return any_of([compare(findings[each.finding], each.op, each.limits) for each in compared])

    def _points_of_bands(self, items: list[ScoreItem], name: str, allowed: Ranges) -> Floats:
        """Like `_points`, for items on one finding, which may exclude each other as age bands do.

        The items are added up at each limit that they name, and just either side of it.
        """
        compared = (self._comparisons[each] for item in items for each in item.conditions)
        limits = np.concatenate([each.limits for each in compared])
        tried = np.concatenate([np.nextafter(limits, end) for end in (limits, -np.inf, np.inf)])
        if levels := self._catalogue.finding(name).levels:
            tried = np.arange(len(levels), dtype=float)
        for gap in self._gaps:
            if gap.below.finding == name and self._items[gap.below.row] in items:
                tried = tried[~gap.holds(tried)]
        points = self._points(items, {name: Ranges(tried, tried)})[0]
        excluded = np.array([compare(allowed, "==", (value,))[1] for value in tried])
        possible = np.where(excluded, np.nan, points[:, None])
        return np.array([np.nanmin(possible, axis=0), np.nanmax(possible, axis=0)])
