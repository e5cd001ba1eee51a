"""How a budget was spent before `Mend.BUDGET_PLAN`. Only an audit of older advice comes here."""

from dataclasses import replace

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints
from workup.predictors.interfaces import RemainingBudget, View
from workup.predictors.navigator import Navigator

_PLAN_LENGTH = 6  # tests looked ahead
_MARGIN = 1.2  # a plan's worth is a rough estimate, so a rival must be better by this factor


def better_first_tests(
    navigator: Navigator, view: View, budget: RemainingBudget, tests: Ints, rivals: Bools
) -> tuple[Ints, Ints, Floats]:
    """The patients who should have another test than `tests`, that test, and its (gain, change).

    Of the `rivals` that the intended test would make unaffordable, the most informative is tried.
    It wins if a plan that starts with it is worth more than one that starts with the intended.
    """
    priced_out = rivals & view.allowed & ~budget.after(tests).affords & (tests >= 0)[:, None]
    priced_out[np.arange(len(tests)), tests] = False
    if view.chains is not None:
        # Never replace a prerequisite: the plans do not value the tests that it opens.
        priced_out[(view.chains.leads[tests] & ~(view.done | view.lost)).any(axis=1)] = False
    if not len(rows := np.flatnonzero(priced_out.any(axis=1))):
        return rows, rows, np.zeros((0, 2))
    view, budget = view.take(rows), budget.take(rows)
    information = navigator.information(view)
    rival = np.where(priced_out[rows], information, -1).round(9).argmax(axis=1)
    intended, other = (
        _plan_worth(navigator, view, budget, information, first) for first in (tests[rows], rival)
    )
    only = rival[:, None] == np.arange(priced_out.shape[1])
    _, expected = navigator.propose(replace(view, allowed=only, chains=None), information)
    wins = (other > _MARGIN * np.maximum(intended, 0)) & (expected[:, 0] > view.prices[only] + TIE)
    return rows[wins], rival[wins], expected[wins]


def _plan_worth(
    navigator: Navigator, view: View, budget: RemainingBudget, information: Floats, test: Ints
) -> Floats:
    """The best gain less price of `test` and then affordable tests, by information per price."""
    rows, open_ = np.arange(len(test)), view.allowed.copy()
    merit = (np.log(information) - np.log(view.prices + 1e-12)).round(6)
    steps, fits = [], open_.any(axis=1)
    for _ in range(_PLAN_LENGTH):
        steps.append(np.array([information[rows, test], view.prices[rows, test]]) * fits)
        budget = budget.after(test)
        open_[rows, test] = False
        open_ &= budget.affords
        test, fits = np.where(open_, merit, -np.inf).argmax(axis=1), open_.any(axis=1)
    learnt, prices = np.stack(steps, axis=2).cumsum(axis=2)
    worth: Floats = (navigator.gains_alone(view, learnt) - prices).max(axis=1)
    return worth
