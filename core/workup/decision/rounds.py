"""Cuts the round that a policy or a rule asked for down to what may be ordered together."""

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints
from workup.catalogue import Rules
from workup.decision.state import (
    DIAGNOSIS_REQUIRES,
    FREE,
    MUST_ORDER,
    RED_FLAG_CHECK,
    SAME_ROUND,
    WORTH_IT,
    Decisions,
    State,
)
from workup.model import Model


def complete_rounds(model: Model, state: State, decisions: Decisions) -> None:
    """Keep in `together` the tests that are legal beside the first, and fit the budget."""
    if decisions.together is None:
        return
    rules, view = model.rules, decisions.view
    wanted, decisions.together = decisions.together, None
    ordered = decisions.round
    first = ordered.copy()
    wanted &= (decisions.test >= 0)[:, None] & ~(ordered | view.done | view.lost)
    pending = np.zeros_like(ordered) if state.pending is None else state.pending
    for test in rules.in_working_order[wanted[:, rules.in_working_order].any(axis=0)]:
        joins = wanted[:, test] & rules.may_join(test, view.done, ordered, decisions.barred)
        committed = ordered | pending
        if model.max_tests is not None:
            room = rules.room(state.paid | committed, model.max_tests) > 0
            # Tests that a rule demands are not held to the limit.
            demanded = rules.mandated(state.values, state.bounds) | rules.root | pending
            if decisions.checks is not None:
                demanded |= decisions.checks.owed(rules, view.done, view.lost)
            joins &= room | demanded[:, test] | rules.free[test]
        if state.budget is not None:
            committed[:, test] = True
            joins &= _largest_bill(rules, decisions.prices, committed) <= state.budget + TIE
        ordered[:, test] |= joins
    # A client may read only the first test, so that is one still to be ordered, if there is any,
    # and never one whose prerequisite is still to be ordered too.
    unordered = ordered & ~pending
    meanwhile = (first & pending).any(axis=1) & unordered.any(axis=1)
    order = rules.in_working_order
    decisions.test[meanwhile] = order[unordered[meanwhile][:, order].argmax(axis=1)]
    decisions.reason[meanwhile] = SAME_ROUND
    decisions.together = ordered & ~decisions.round


def _largest_bill(rules: Rules, prices: Floats, ordered: Bools) -> Floats:
    """(n,): whichever test of a group comes back first pays in full, so the worst case counts."""
    least = np.minimum(prices, rules.discounted)
    bill: Floats = (least * ordered).sum(axis=1)
    premiums = (prices - least) * ordered
    first_of_group = rules.same_group.diagonal() & ~rules.earlier_in_group.any(axis=0)
    for group in rules.same_group[first_of_group]:
        bill += premiums[:, group].max(axis=1, initial=0)
    return bill


def reasons_in_round(rules: Rules, state: State, decisions: Decisions) -> Ints:
    """(n, T): why each test would be in the round, since one round can serve several rules."""
    reasons = np.full(decisions.prices.shape, WORTH_IT)
    if decisions.checks is not None:
        reasons[decisions.checks.required] = DIAGNOSIS_REQUIRES
        reasons[decisions.checks.for_flags] = RED_FLAG_CHECK
    reasons[rules.mandated(state.values, state.bounds)] = MUST_ORDER
    reasons[:, rules.free] = FREE
    return reasons
