"""The catalogue's rules, which override whatever a policy chose."""

import numpy as np

from workup.arrays import TIE, Bools
from workup.catalogue import FinalChecks, Rules
from workup.decision.state import (
    AWAITED,
    BUDGET,
    DIAGNOSIS_REQUIRES,
    ELIGIBILITY,
    FREE,
    IN_PLACE_OF_BARRED,
    INCOMPLETE,
    MUST_ORDER,
    RED_FLAG,
    RED_FLAG_CHECK,
    SAME_ROUND,
    UNAVAILABLE,
    Decisions,
    State,
)
from workup.model import Model
from workup.predictors import View


def override_by_rules(model: Model, state: State, decisions: Decisions) -> None:
    """Each rule overrides those before it."""
    rules, view, checks = model.rules, decisions.view, decisions.checks
    if rules.contraindications and rules.has_order and view.route is None:
        _try_what_a_barred_test_requires(rules, state, decisions)
    if checks is not None:
        _check_before_concluding(rules, decisions, checks)
    if state.pending is not None:
        unsure = (decisions.test < 0) & ~decisions.conclusive
        if view.route is not None:
            unsure &= ~view.route.ended  # no further result can change a protocol's referral
        _order(decisions, state.pending & view.allowed & unsure[:, None], AWAITED)
    if state.begun is not None:
        _finish_round(state.begun, decisions)
    if rules.must_order:
        # The policy has allowed for these tests, so its own choice can share their wait.
        _order(decisions, due_now(rules, state, view), MUST_ORDER, joins=rules.has_waiting)
        _withhold(decisions, rules.mandated(state.values, state.bounds) & ~view.done)
    if rules.must_order and decisions.together is not None:
        _order(decisions, rules.root & view.allowed & ~rules.free, MUST_ORDER)
    if rules.has_free:
        _order(decisions, rules.free & view.allowed, FREE)
    unfinished = None if state.incomplete is None else state.incomplete & ~decisions.barred
    if unfinished is not None:
        _order(decisions, unfinished, INCOMPLETE)
    if rules.eligibility:
        _check_eligibility(rules, state, decisions, unfinished)
    if checks is not None and checks.flags.any():
        _stop_at_red_flags(model, state, decisions, checks)


def due_now(rules: Rules, state: State, view: View) -> Bools:
    """(n, T): the tests that `must_order` calls for, or the next steps towards them."""
    called = rules.mandated(state.values, state.bounds)
    return rules.steps_towards(called, view.done | view.lost, view.allowed)


def _try_what_a_barred_test_requires(rules: Rules, state: State, decisions: Decisions) -> None:
    """Before giving up for want of a contraindicated test, do the tests that it `requires`.

    Without the contraindication the patient would have had them on the way, and they may be enough.
    """
    view = decisions.view
    hindered = (decisions.test < 0) & ~decisions.conclusive & (decisions.stop_reason == UNAVAILABLE)
    if not hindered.any():
        return
    missed = decisions.missed[:, None] == np.arange(view.done.shape[1])
    needed = missed & hindered[:, None] & decisions.barred & ~state.unavailable
    steps = rules.steps_towards(needed @ rules.requires.T, view.done | view.lost, view.allowed)
    _order(decisions, steps, IN_PLACE_OF_BARRED)


def _check_before_concluding(rules: Rules, decisions: Decisions, checks: FinalChecks) -> None:
    view, rows = decisions.view, np.arange(len(decisions.test))
    passed, stopped = view.done | view.lost, decisions.test < 0
    for_flags = rules.steps_towards(checks.for_flags, passed, view.allowed)
    steps = for_flags | rules.steps_towards(checks.required, passed, view.allowed)
    _order(decisions, steps & stopped[:, None], DIAGNOSIS_REQUIRES)
    # The policy sees these tests as free, so when it picks one, the rule is the true reason.
    demanded = (decisions.test >= 0) & steps[rows, decisions.test]
    reasons = np.where(for_flags[rows, decisions.test], RED_FLAG_CHECK, DIAGNOSIS_REQUIRES)
    decisions.reason[demanded] = reasons[demanded]
    _withhold(decisions, checks.required | checks.unchecked)


def _finish_round(begun: Bools, decisions: Decisions) -> None:
    """Keep to a round that is partly back, unless its results have made the rest pointless.

    That is so when the answer stands, and all the errors that are left cost less than the rest.
    """
    view = decisions.view
    rest = begun & ~view.done & ~view.lost
    risk = (view.probabilities * view.losses.T[decisions.diagnosis]).sum(axis=1)
    prices = view.prices if view.rounds is None else view.rounds.prices
    cheapest = np.where(rest, prices, np.inf).min(axis=1)
    pointless = (decisions.test < 0) & decisions.conclusive & (risk <= cheapest + TIE)
    rest &= ~pointless[:, None]
    _order(decisions, rest & view.allowed, SAME_ROUND, beside=rest)


def _check_eligibility(
    rules: Rules, state: State, decisions: Decisions, unfinished: Bools | None
) -> None:
    view = decisions.view
    steps = np.zeros_like(view.done)
    for check in rules.eligibility:
        met, _ = check.judge(state.values, state.bounds)
        if met.all():
            continue
        wanted = np.zeros_like(view.done)
        wanted[:, check.test] = np.isnan(state.values[:, check.column])
        towards = rules.steps_towards(wanted, view.done | view.lost, view.allowed)
        if unfinished is not None:
            towards |= wanted & unfinished
        decisions.eligible &= met | towards.any(axis=1)
        steps |= towards
    # No money is spent on a patient who may be ineligible, except at the same visit.
    beside = None
    if decisions.together is not None and steps.any():
        beside = rules.root & (rules.free | steps @ rules.same_visit)
    _order(decisions, steps, ELIGIBILITY, beside=beside)
    decisions.test[~decisions.eligible] = -1
    decisions.conclusive &= decisions.eligible


def _stop_at_red_flags(
    model: Model, state: State, decisions: Decisions, checks: FinalChecks
) -> None:
    """A flagged patient is referred, unless a threshold or protocol and every rule rule them in."""
    flagged = checks.flags.any(axis=1)
    ruled_in = ~decisions.doubtful & ~checks.required.any(axis=1)
    ruled_in &= model.rules.eligible(state.values, state.bounds)
    can_rule_in = bool(model.catalogue.thresholds) or decisions.view.route is not None
    ruled_in &= (decisions.diagnosis == model.rules.positive) & can_rule_in
    decisions.test[flagged] = decisions.missed[flagged] = -1
    decisions.stop_reason[flagged] = RED_FLAG
    decisions.conclusive[flagged] = ruled_in[flagged]


def _order(
    decisions: Decisions,
    tests: Bools,
    reason: int,
    *,
    beside: Bools | None = None,
    joins: bool = False,
) -> None:
    """Ask for the first of each patient's `tests`. In rounds, the others and `beside` go with it.

    They replace the round that was chosen so far or, with `joins`, are added to it.
    """
    rows = tests.any(axis=1)
    if not rows.any():
        return
    if decisions.together is not None:
        kept = decisions.round & (decisions.test >= 0)[:, None] & joins
        decisions.together[rows] = (tests | kept | (False if beside is None else beside))[rows]
    decisions.test[rows] = tests[rows].argmax(axis=1)
    decisions.reason[rows] = reason


def _withhold(decisions: Decisions, owed: Bools) -> None:
    """No diagnosis for a patient who stops with a test still owed."""
    unmet = (decisions.test < 0) & owed.any(axis=1)
    if not unmet.any():
        return
    # A test that is done is still owed if a blank or a bound in it leaves a red flag open.
    unobtainable = owed & (decisions.barred | decisions.view.done)
    only_budget = ~unobtainable.any(axis=1)
    # An unobtainable test is named ahead of one that is too dear, since more money would not help.
    named = np.where(only_budget, owed.argmax(axis=1), unobtainable.argmax(axis=1))
    decisions.conclusive[unmet] = False
    decisions.stop_reason[unmet] = np.where(only_budget, BUDGET, UNAVAILABLE)[unmet]
    decisions.missed[unmet] = named[unmet]
