"""The bands of a score: its items that divide one number, such as age, into ranges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Catalogue, Condition, Criterion
from workup.protocol.schema import ScoreItem


@dataclass(frozen=True)
class Band:
    """A range from `first` to `last`, both included.

    An excluded limit is replaced by the nearest float inside the band.
    """

    finding: str
    row: int  # the band's position among the score's items
    points: float
    low: float  # the limits as they are written, or infinite
    high: float
    first: float
    last: float

    @property
    def has_two_ends(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


@dataclass(frozen=True)
class Gap:
    """Values that lie between two bands only because of how the bands were printed."""

    below: Band
    above: Band

    def holds(self, values: Floats) -> Bools:
        return (self.below.last < values) & (values < self.above.first)

    def can_hold(self, decimals: int | None) -> bool:
        """Whether a value rounded to this many decimals can fall into the gap."""
        if decimals is None:
            return True
        near = round(self.below.high, decimals), round(self.below.high + 10**-decimals, decimals)
        return bool(self.holds(np.array(near)).any())


def bands_of(items: Sequence[ScoreItem], catalogue: Catalogue) -> list[list[Band]]:
    """Group a score's items into sets of two or more bands, in rising order.

    The items of one set have all their other conditions in common.
    """
    found: dict[tuple[str, frozenset[Criterion]], list[Band]] = {}
    for row, item in enumerate(items):
        limits: dict[str, list[Condition]] = {}
        for each in item.when:
            if isinstance(each, Condition) and _is_limit(each, catalogue):
                limits.setdefault(each.finding, []).append(each)
        for finding, own in limits.items():
            others = frozenset(each for each in item.when if each not in own)
            found.setdefault((finding, others), []).append(_band(row, item, own))
    sets = (bands for bands in found.values() if len(bands) > 1)
    return [sorted(bands, key=lambda band: (band.first, band.last)) for bands in sets]


def overlaps(bands: list[Band]) -> Iterator[tuple[Band, Band]]:
    """Bands that share a limit or run into each other.

    Items that add up on purpose, such as "50 or more" and "65 or more", do neither.
    """
    for lower, upper in combinations(bands, 2):
        crossing = lower.first < upper.first <= lower.last < upper.last
        if lower.last == upper.first or (crossing and (lower.has_two_ends or upper.has_two_ends)):
            yield lower, upper


def gaps(bands: list[Band]) -> Iterator[Gap]:
    """Gaps such as that between "35 or less" and "35.1 to 36".

    A wider one is a normal range that scores nothing, unless the score lists a band of 0 points.
    """
    complete, below = any(band.points == 0 for band in bands), bands[0]
    for above in bands[1:]:
        apart = math.nextafter(below.last, math.inf) < above.first
        if apart and (complete or _printed_as_neighbours(below, above)):
            yield Gap(below, above)
        below = max(below, above, key=lambda band: band.last)


def _is_limit(condition: Condition, catalogue: Catalogue) -> bool:
    return condition.op not in ("!=", "in") and not catalogue.is_category(condition.finding)


def _printed_as_neighbours(below: Band, above: Band) -> bool:
    end, start = (Decimal(repr(limit)).normalize() for limit in (below.high, above.low))
    decimals = max(0, *(-int(limit.as_tuple().exponent) for limit in (end, start)))
    both_included = (below.last, above.first) == (below.high, above.low)
    return start == end or (both_included and start - end == Decimal(1).scaleb(-decimals))


def _band(row: int, item: ScoreItem, limits: list[Condition]) -> Band:
    starts, ends = [(-math.inf, -math.inf)], [(math.inf, math.inf)]
    for condition in limits:
        limit = float(condition.value[0])
        if condition.op in (">", ">=", "=="):
            starts.append(
                (math.nextafter(limit, math.inf) if condition.op == ">" else limit, limit)
            )
        if condition.op in ("<", "<=", "=="):
            ends.append((math.nextafter(limit, -math.inf) if condition.op == "<" else limit, limit))
    (first, low), (last, high) = max(starts), min(ends)
    return Band(limits[0].finding, row, item.points, low=low, high=high, first=first, last=last)
