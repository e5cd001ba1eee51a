"""The third stage of a decision: the catalogue's rules ("demands") override the policy's plan.

Each demand takes the decisions so far, and replaces them for the patients whom it concerns.
`DEMANDS`, at the end of this file, gives their order.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from workup.arrays import TIE, Bools, one_hot
from workup.decision.decisions import Decisions, Reason
from workup.decision.options import due_now, steps_towards
from workup.decision.state import State
from workup.predictors import Stop


def _try_prerequisites_of_a_contraindicated_test(state: State, so_far: Decisions) -> Decisions:
    """Order a contraindicated test's prerequisites anyway, since they may settle the diagnosis."""
    options, rules = so_far.options, so_far.options.rules
    if not (rules.contraindications and rules.has_order):
        return so_far
    hindered = (so_far.test < 0) & ~so_far.conclusive & (so_far.stop_reason == Stop.UNAVAILABLE)
    if not hindered.any():
        return so_far
    missed = one_hot(so_far.missed, len(rules.cost)) & (hindered & ~so_far.plan.final)[:, None]
    required = (missed & options.barred & ~options.unavailable) @ rules.requires.T
    return _order(so_far, steps_towards(options, required), Reason.IN_PLACE_OF_BARRED)


def _check_before_concluding(state: State, so_far: Decisions) -> Decisions:
    """Before an answer, order the tests that exclude red flags or that the diagnosis requires."""
    if (checks := so_far.checks) is None:
        return so_far
    for_flags = steps_towards(so_far.options, checks.for_flags)
    steps = for_flags | steps_towards(so_far.options, checks.required)
    if steps.any():
        so_far = _order(so_far, steps & (so_far.test < 0)[:, None], Reason.DIAGNOSIS_REQUIRES)
        # The policy sees these tests as free, so if it picks one, report the rule as the reason.
        first = np.arange(len(steps)), so_far.test
        reason = np.where(for_flags[first], Reason.RED_FLAG_CHECK, Reason.DIAGNOSIS_REQUIRES)
        demanded = (so_far.test >= 0) & steps[first]
        so_far = replace(so_far, reason=np.where(demanded, reason, so_far.reason))
    return _withhold(so_far, checks.required | checks.unchecked)


def _await_results_while_unsure(state: State, so_far: Decisions) -> Decisions:
    if state.pending is None:
        return so_far
    unsure = (so_far.test < 0) & ~so_far.conclusive & ~so_far.plan.final
    return _order(so_far, state.pending & so_far.options.allowed & unsure[:, None], Reason.AWAITED)


def _finish_the_open_round(state: State, so_far: Decisions) -> Decisions:
    """Finish a round that is partly back, unless its remaining tests are now pointless.

    They are if the answer is conclusive, and its expected error cost is no more than the price of
    the cheapest of them.
    """
    if state.open_round is None:
        return so_far
    options = so_far.options
    rest = state.open_round & ~options.done & ~options.lost
    risk = (options.probabilities * options.losses.T[so_far.diagnosis]).sum(axis=1)
    prices = options.prices if options.rounds is None else options.rounds.prices
    cheapest = np.where(rest, prices, np.inf).min(axis=1)
    pointless = (so_far.test < 0) & so_far.conclusive & (risk <= cheapest + TIE)
    rest &= ~pointless[:, None]
    return _order(so_far, rest & options.allowed, Reason.SAME_ROUND, beside=rest)


def _order_mandated_tests(state: State, so_far: Decisions) -> Decisions:
    options, rules = so_far.options, so_far.options.rules
    if not rules.must_order:
        return so_far
    # If waiting has a price, the policy planned around these tests, so order its round with them.
    beside = so_far.round if rules.has_waiting else None
    so_far = _order(so_far, due_now(options), Reason.MUST_ORDER, beside=beside)
    so_far = _withhold(so_far, options.mandated & ~options.done)
    if not options.catalogue.has_rounds:
        return so_far
    # The paid tests that everyone must have at the start form a round of their own.
    return _order(so_far, rules.root & options.allowed & ~rules.free, Reason.MUST_ORDER)


def _ask_free_tests_first(state: State, so_far: Decisions) -> Decisions:
    return _order(so_far, so_far.options.rules.free & so_far.options.allowed, Reason.FREE)


def _complete_partly_reported_tests(state: State, so_far: Decisions) -> Decisions:
    if state.incomplete is None:
        return so_far
    return _order(so_far, state.incomplete & ~so_far.options.barred, Reason.INCOMPLETE)


def _establish_eligibility(state: State, so_far: Decisions) -> Decisions:
    options, rules = so_far.options, so_far.options.rules
    if not rules.eligibility or rules.eligible(state.values, state.bounds).all():
        return so_far
    steps, eligible = np.zeros_like(options.done), so_far.eligible.copy()
    for check in rules.eligibility:
        met, _ = check.judge(state.values, state.bounds)
        wanted = rules.tests_wanted(check, state.values, state.bounds)
        towards = steps_towards(options, wanted)
        if state.incomplete is not None:
            towards |= wanted & state.incomplete & ~options.barred
        eligible &= met | towards.any(axis=1)
        steps |= towards
    # No money is spent on a patient who may be ineligible, except at the same visit.
    beside = rules.root & (rules.free | steps @ rules.same_visit)
    so_far = _stop(_order(so_far, steps, Reason.ELIGIBILITY, beside=beside), ~eligible)
    return replace(so_far, eligible=eligible, conclusive=so_far.conclusive & eligible)


def _yield_to_other_results(state: State, so_far: Decisions) -> Decisions:
    """Withhold an answer that another result contradicts, or that an unreadable result may."""
    if state.objection is None:
        return so_far
    withheld = (state.objection >= 0) & (so_far.test < 0)
    return replace(
        so_far,
        conclusive=so_far.conclusive & ~withheld,
        stop_reason=np.where(withheld, state.objection, so_far.stop_reason),
        missed=np.where(withheld, -1, so_far.missed),
    )


def _stop_at_red_flags(state: State, so_far: Decisions) -> Decisions:
    """Stop at a red flag, and refer the patient unless they are already ruled in.

    A rule-in needs a threshold or a protocol, every required test, and an eligible patient.
    """
    if so_far.checks is None or not so_far.checks.flags.any():
        return so_far
    options, flagged = so_far.options, np.asarray(so_far.checks.flags.any(axis=1))
    ruled_in = (so_far.diagnosis == options.rules.positive) & ~so_far.doubtful
    ruled_in &= so_far.plan.final | (options.catalogue.thresholds is not None)
    ruled_in &= ~so_far.checks.required.any(axis=1)
    ruled_in &= options.rules.eligible(state.values, state.bounds)
    return replace(
        _stop(so_far, flagged),
        stop_reason=np.where(flagged, Stop.RED_FLAG, so_far.stop_reason),
        conclusive=np.where(flagged, ruled_in, so_far.conclusive),
        missed=np.where(flagged, -1, so_far.missed),
    )


def _order(
    so_far: Decisions, tests: Bools, reason: Reason, *, beside: Bools | None = None
) -> Decisions:
    """Make `tests` and `beside` the round, for each patient who has any of `tests` marked."""
    if not tests.any():
        return so_far
    rows = np.asarray(tests.any(axis=1))
    return replace(
        so_far,
        round=np.where(rows[:, None], tests if beside is None else tests | beside, so_far.round),
        test=np.where(rows, tests.argmax(axis=1), so_far.test),
        reason=np.where(rows, reason.value, so_far.reason),
    )


def _stop(so_far: Decisions, rows: Bools) -> Decisions:
    test = np.where(rows, -1, so_far.test)
    return replace(so_far, round=so_far.round & ~rows[:, None], test=test)


def _withhold(so_far: Decisions, owed: Bools) -> Decisions:
    """Make the answer inconclusive for a patient who stops without a test that a rule requires."""
    if not owed.any() or not (unmet := (so_far.test < 0) & owed.any(axis=1)).any():
        return so_far
    # A test that is done can still leave a red flag undecided, if its result is a blank or a bound
    # such as "<5". Such a test counts as unobtainable.
    unobtainable = owed & (so_far.options.barred | so_far.options.done)
    only_budget = ~unobtainable.any(axis=1)
    # An unobtainable test is named ahead of one that is too dear, since more money would not help.
    named = np.where(only_budget, owed.argmax(axis=1), unobtainable.argmax(axis=1))
    reason = np.where(only_budget, Stop.BUDGET, Stop.UNAVAILABLE)
    return replace(
        so_far,
        conclusive=so_far.conclusive & ~unmet,
        stop_reason=np.where(unmet, reason, so_far.stop_reason),
        missed=np.where(unmet, named, so_far.missed),
    )


# In rising priority: each demand may override the plan, and every demand listed before it.
DEMANDS: tuple[Callable[[State, Decisions], Decisions], ...] = (
    _try_prerequisites_of_a_contraindicated_test,
    _check_before_concluding,
    _await_results_while_unsure,
    _finish_the_open_round,
    _order_mandated_tests,
    _ask_free_tests_first,
    _complete_partly_reported_tests,
    _establish_eligibility,
    _yield_to_other_results,
    _stop_at_red_flags,
)
