"""Plans how to spend a tight budget, so that cheap tests do not crowd out better ones.

A plan is a set of tests that fits the budget. Its worth is the navigator's gain for the
information of its tests together, less their prices. Plans are made afresh after every result.
"""

from dataclasses import dataclass

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.predictors.navigator import Navigator
from workup.predictors.options import Options, RemainingBudget

_PLAN_LENGTH = 8  # how many tests a plan looks ahead
# Plans rank tests by information / price**power: 1 favours value for money, and 0 ignores price.
_PRICE_POWERS = (1.0, 0.0)
_USUAL_NORM = 1.5  # the default for `Navigator.norm`, if training did not measure it
# A plan's worth is noisy, so it must beat the policy's choice by this factor. The smaller factor
# applies if training measured `Navigator.corrections`.
_MARGIN, _MARGIN_IF_CORRECTED = 1.2, 1.03


@dataclass(frozen=True)
class BudgetPlans:
    """Test plans for the patients in `rows`, whose budgets cannot buy all that the policy wants."""

    rows: Ints
    tests: Bools  # (rows, T): the plan
    replaced: Bools  # (rows,): the plan leaves out the test that the policy chose
    first: Ints  # (rows,): the test to begin with
    worth: Floats  # (rows,)


def plan_budgets(
    navigator: Navigator,
    options: Options,
    budget: RemainingBudget,
    information: Floats,
    chosen: Ints,
    ahead: Bools,
) -> BudgetPlans:
    """Keeps each `chosen` test unless a plan without it is clearly better than one with it.

    `ahead` marks the tests that the policy may go on to.
    """
    rows = np.flatnonzero(
        (chosen >= 0) & ((budget.bills * (ahead & ~options.done)).sum(axis=1) > budget.left + TIE)
    )
    if not len(rows):
        return BudgetPlans(rows, options.done[:0], options.done[:0, 0], rows, np.zeros(0))
    options, budget = options.take(rows), budget.take(rows)
    information, chosen = information[rows], chosen[rows]
    (kept, kept_worth), (other, other_worth) = (
        _best_plan(navigator, options, budget, information, start) for start in (chosen, None)
    )
    everyone = np.arange(len(rows))
    margin = _MARGIN if navigator.corrections is None else _MARGIN_IF_CORRECTED
    replaced = other_worth > margin * np.maximum(kept_worth, 0) + TIE
    replaced &= ~other[everyone, chosen]
    tests = np.where(replaced[:, None], other, kept)
    merit = np.where(tests & options.allowed, information / (options.prices + 1e-12), -np.inf)
    first = np.where(replaced, first_best(merit), chosen)
    return BudgetPlans(rows, tests, replaced, first, np.where(replaced, other_worth, kept_worth))


def _best_plan(
    navigator: Navigator,
    options: Options,
    budget: RemainingBudget,
    information: Floats,
    start: Ints | None,
) -> tuple[Bools, Floats]:
    """The best (n, T) plan among those built greedily from the test `start`, and its worth."""
    rows = np.arange(len(information))
    plans = [
        plan
        for power in _PRICE_POWERS
        for plan in _grown(options, budget, information, start, power)
    ]
    stacked = np.stack(plans, axis=1)
    norm = navigator.norm or _USUAL_NORM
    learnt = (stacked @ (information**norm)[..., None])[..., 0] ** (1 / norm)
    prices = (
        (stacked @ options.prices[..., None])[..., 0]
        if options.rounds is None
        else options.rounds.of(stacked)
    )
    gains = navigator.gains_alone(options, learnt)
    if navigator.corrections is not None:
        shares = stacked * information[:, None] ** 2
        gains *= shares @ navigator.corrections / (shares.sum(axis=2) + 1e-30)
    worth = gains - prices
    best = first_best(worth)
    return stacked[rows, best], worth[rows, best]


def _grown(
    options: Options, budget: RemainingBudget, information: Floats, start: Ints | None, power: float
) -> list[Bools]:
    """The successive plans, as tests are added one by one with their prerequisites."""
    rows, passed = np.arange(len(information)), options.done | options.lost
    plan, plans = np.zeros_like(passed), []
    left, bills = budget.left, budget.bills
    for step in range(_PLAN_LENGTH):
        open_ = ~(passed | plan)
        bill, price = bills, options.prices
        if options.chains is not None:
            bill, price = (each + (each * open_) @ options.chains.leads for each in (bill, price))
        fits = open_ & (bill <= left[:, None] + TIE)
        if step and not fits.any():
            break
        merit = np.log(information) - power * np.log(price + 1e-12)
        test = np.where(fits, merit.round(6), -np.inf).argmax(axis=1)
        if step == 0 and start is not None:
            test = start
        added = test[:, None] == np.arange(plan.shape[1])
        if options.chains is not None:
            added |= options.chains.leads.T[test] & open_
        taken = fits[rows, test]
        plan = plan | added & taken[:, None]
        left = left - bill[rows, test] * taken
        bills = np.minimum(bills, options.rules.discounts[test])
        plans.append(plan)
    return plans
