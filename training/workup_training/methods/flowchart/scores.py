"""Point scores: a logistic regression on a few yes-or-no items, rounded to small whole numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Condition, spelling
from workup.protocol import ScoreItem
from workup_training.fitting import Cohort
from workup_training.methods.flowchart.scales import Scale, finding_ranges, round_cuts

MOST_ITEMS, MOST_POINTS = 10, 5
_CUT_SHARES = np.linspace(0.1, 0.9, 9)
_LEAST_GAIN = 1.0  # in log likelihood, for one more item
_RIDGE, _NEWTON_STEPS = 1.0, 8
# A finding that is blank more often, in a test that was done, would leave too many scores open.
_MOST_BLANK = 0.1
_OPPOSITE = {">=": "<", "==": "!="}


@dataclass(frozen=True)
class Items:
    """Every yes-or-no item that a score can be made of. C is their number."""

    cohort: Cohort
    conditions: list[Condition]
    column: Ints  # (C,): among `all_findings`
    known: Bools  # (n, all findings)
    tests: Bools  # (all findings, T): those that each needs
    met: Floats  # (n, C): 1 or 0; where the finding is missing, the share of patients who meet it

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        rules, ranges, found = cohort.rules, finding_ranges(cohort), []
        known = np.column_stack([each.exact for each in ranges.values()])
        untested = ~rules.tests_with(~np.isnan(cohort.values))
        tests = rules.tests_behind(cohort.catalogue.programs)
        tested = (~(untested @ tests.T)).sum(axis=0)
        for column in np.flatnonzero(known.sum(axis=0) > (1 - _MOST_BLANK) * tested):
            name = cohort.catalogue.all_findings[column]
            values = ranges[name].low[known[:, column]]
            if levels := cohort.catalogue.finding(name).level_names:
                items = [
                    (Condition(finding=name, op="==", value=(level,)), values == place)
                    for place, level in enumerate(levels)
                ][len(levels) == 2 :]
            else:
                items = [
                    (Condition(finding=name, op=">=", value=(spelling(cut),)), values >= cut)
                    for cut in round_cuts(values, _CUT_SHARES)
                ]
            found += [(condition, column, hits) for condition, hits in items if 0 < hits.mean() < 1]
        met = np.empty((len(cohort), len(found)))
        for place, (_, column, hits) in enumerate(found):
            met[:, place] = hits.mean()
            met[known[:, column], place] = hits
        columns = np.array([each[1] for each in found], int)
        return cls(cohort, [each[0] for each in found], columns, known, tests, met)

    def score(self, truth: Floats, per_price: float) -> Scale | None:
        """A score for `truth` (n,), or None if fewer than two items are of use.

        A new test must gain `per_price` in log likelihood, per patient and unit of its price.
        """
        chosen, weights = self._select(truth, per_price)
        if len(chosen) < 2:
            return None
        points = _whole_points(self.met[:, chosen], weights)
        return self._as_scale(np.array(chosen)[points != 0], points[points != 0])

    def _select(self, truth: Floats, per_price: float) -> tuple[list[int], Floats]:
        """Forward selection by Rao's score test, less the price of the tests that an item adds."""
        rules, count = self.cohort.rules, len(truth)
        had = rules.root
        chosen: list[int] = []
        while True:
            design = np.column_stack([np.ones(count), self.met[:, chosen]])
            weights, chance, inverse = _logistic(design, truth)
            if len(chosen) == min(MOST_ITEMS, len(self.conditions)):
                return chosen, weights[1:]
            weighted = self.met * (chance * (1 - chance))[:, None]
            shared = design.T @ weighted
            spread = np.einsum("nc,nc->c", self.met, weighted) - (inverse @ shared * shared).sum(0)
            gain = ((truth - chance) @ self.met) ** 2 / (2 * (spread + _RIDGE))
            added = rules.with_prerequisites(self.tests & ~had, had)
            prices = added @ (rules.prices(had[None])[0] + rules.burden)
            gain -= per_price * count * prices[self.column]
            gain[chosen] = -np.inf
            if gain.max() < _LEAST_GAIN:
                return chosen, weights[1:]
            chosen.append(int(gain.argmax()))
            had = had | added[self.column[chosen[-1]]]

    def _as_scale(self, chosen: Ints, points: Ints) -> Scale | None:
        """The score as a scale. An item against the diagnosis is negated, so points only add."""
        if len(chosen) < 2:
            return None
        order = np.argsort(chosen)
        chosen, points, rules = chosen[order], points[order], self.cohort.rules
        holds = np.where(points > 0, self.met[:, chosen], 1 - self.met[:, chosen]) == 1
        low = holds @ np.abs(points)
        high = low + ~self.known[:, self.column[chosen]] @ np.abs(points)
        tests = np.asarray(self.tests[self.column[chosen]].any(axis=0))
        items = tuple(
            ScoreItem(when=(self._worded(place, worth > 0),), points=float(abs(worth)))
            for place, worth in zip(chosen, points, strict=True)
        )
        cuts = tuple(map(float, range(1, np.abs(points).sum() + 1)))
        untested: Bools = ~rules.tests_with(~np.isnan(self.cohort.values)) @ tests
        return Scale(tests, low, high, untested, cuts=cuts, items=items)

    def _worded(self, place: int, holds: bool) -> Condition:
        condition = self.conditions[place]
        if holds:
            return condition
        if len(levels := self.cohort.catalogue.finding(condition.finding).level_names) == 2:
            return condition.model_copy(update={"value": levels[:1]})
        return condition.model_copy(update={"op": _OPPOSITE[condition.op]})


def _logistic(design: Floats, truth: Floats) -> tuple[Floats, Floats, Floats]:
    """The weights, each patient's fitted chance, and the inverse of the curvature.

    It takes shares as outcomes, which scikit-learn does not.
    """
    ridge = np.diag([1e-6, *[_RIDGE] * (design.shape[1] - 1)])
    share = np.clip(truth.mean(), 1e-6, 1 - 1e-6)
    weights = np.zeros(design.shape[1])
    weights[0] = np.log(share / (1 - share))
    # The first step uses the largest curvature that there can be, so that it cannot overshoot.
    variance = np.full(len(truth), 0.25)
    chance = expit(design @ weights)
    for _ in range(_NEWTON_STEPS):
        inverse = np.linalg.inv((design.T * variance) @ design + ridge)
        weights += np.clip(inverse @ (design.T @ (truth - chance) - ridge @ weights), -1.5, 1.5)
        chance = expit(design @ weights)
        variance = chance * (1 - chance)
    return weights, chance, inverse


def _whole_points(met: Floats, weights: Floats) -> Ints:
    """The rounding that keeps the total closest to the regression's, up to its scale."""
    exact = met @ weights
    options: list[Ints] = [
        np.rint(weights * top / np.abs(weights).max()).astype(int)
        for top in np.arange(2, MOST_POINTS + 0.5, 0.25)
    ]
    return max(options, key=lambda points: np.corrcoef(met @ points, exact)[0, 1])
