"""Trims a proposed round to the tests that may be ordered together."""

from dataclasses import replace

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, one_hot
from workup.catalogue import Rules
from workup.decision.decisions import Decisions, Reason
from workup.model import Model


def with_legal_round(model: Model, decisions: Decisions, budget: Floats | None) -> Decisions:
    """Keep the tests that may be ordered with the first, within `max_tests` and the `budget`."""
    rules, options = model.rules, decisions.options
    first = one_hot(decisions.test, len(rules.cost))
    wanted = decisions.round & ~(first | options.done | options.lost)
    # A catalogue without turnarounds is worked one test at a time.
    if not model.catalogue.has_rounds or not wanted.any():
        return replace(decisions, round=first)
    ordered, order = first.copy(), rules.in_working_order
    pending = np.zeros_like(first) if options.pending is None else options.pending
    for test in order[wanted[:, order].any(axis=0)]:
        joins = wanted[:, test] & rules.may_join(test, options.done, ordered, options.barred)
        committed = ordered | pending
        if model.max_tests is not None:
            room = rules.room(options.paid | committed, model.max_tests) > 0
            joins &= room | (_demanded(decisions) | pending)[:, test]
        if budget is not None:
            committed[:, test] = True
            joins &= _largest_bill(rules, options.bills, committed) <= budget + TIE
        ordered[:, test] |= joins
    # A client may read only the first test. So if that is already pending, name instead the
    # earliest test still to be ordered, with prerequisites first.
    unordered = ordered & ~pending
    meanwhile = (first & pending).any(axis=1) & unordered.any(axis=1)
    return replace(
        decisions,
        round=ordered,
        test=np.where(meanwhile, order[unordered[:, order].argmax(axis=1)], decisions.test),
        reason=np.where(meanwhile, Reason.SAME_ROUND.value, decisions.reason),
    )


def _demanded(decisions: Decisions) -> Bools:
    """(n, T): the tests that are free or required by a rule, and so exempt from `max_tests`."""
    options, rules = decisions.options, decisions.options.rules
    demanded = options.mandated | rules.root | rules.free
    if decisions.checks is not None:
        demanded |= decisions.checks.owed(rules, options.done, options.lost)
    return demanded


def _largest_bill(rules: Rules, prices: Floats, ordered: Bools) -> Floats:
    """(n,): the highest possible bill, since any test of a group may come first and pay in full."""
    least = np.minimum(prices, rules.discounted)
    bill: Floats = (least * ordered).sum(axis=1)
    premiums = (prices - least) * ordered
    first_of_group = rules.same_group.diagonal() & ~rules.earlier_in_group.any(axis=0)
    for group in rules.same_group[first_of_group]:
        bill += premiums[:, group].max(axis=1, initial=0)
    return bill


def reasons_in_round(decisions: Decisions) -> Ints:
    """(n, T): why each test would be in the round, since one round can serve several rules."""
    options, reasons = decisions.options, np.full(decisions.round.shape, Reason.WORTH_IT)
    if decisions.checks is not None:
        reasons[decisions.checks.required] = Reason.DIAGNOSIS_REQUIRES
        reasons[decisions.checks.for_flags] = Reason.RED_FLAG_CHECK
    reasons[options.mandated] = Reason.MUST_ORDER
    reasons[:, options.rules.free] = Reason.FREE
    return reasons
