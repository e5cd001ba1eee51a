"""The one decision step. The service, replay and every evaluation call `decide`.

It works out which tests may be ordered, lets the policy choose among them, finds out why each
patient who stops has stopped, and then overrides the policy with the catalogue's rules.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Literal, Self, get_args

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.catalogue import Rules
from workup.model import Model, OperatingPoint
from workup.predictors import PrerequisiteChains, RemainingBudget, View, prerequisite_chains

StopReason = Literal["not_worth_cost", "budget", "unavailable", "max_tests", "exhausted"]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)
NOT_WORTH_COST, BUDGET, UNAVAILABLE, MAX_TESTS, EXHAUSTED = range(5)

# Why a test is asked for. The first is the policy's choice. The others are rules, strongest first.
WORTH_IT, ELIGIBILITY, INCOMPLETE, FREE, MUST_ORDER, AWAITED = range(6)


@dataclass(slots=True)
class State:
    """What is known of n patients, over F findings and T tests."""

    values: Floats  # (n, F): NaN where not known
    unavailable: Bools  # (n, T)
    paid: Bools  # (n, T): charged in this work-up; earns discounts and counts towards max_tests
    last: Ints  # (n,): the test done most recently, or -1
    bounds: Ints | None = None  # (n, F): see BOUND_CODES
    incomplete: Bools | None = None  # (n, T): started, with findings still to report
    settled: Bools | None = None  # (n, T): costs nothing more, though it was never paid for
    pending: Bools | None = None  # (n, T): ordered, so its price is set aside from the budget
    budget: Floats | None = None  # (n,): what is left to spend

    def take(self, rows: Ints) -> Self:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: v[rows] for k, v in arrays.items() if v is not None})


@dataclass(slots=True)
class Decisions:
    """One answer per patient. `stop_reason` and `conclusive` apply where `test` is -1."""

    view: View
    eligible: Bools  # false for a patient who fails `eligibility`, or cannot be shown to meet it
    test: Ints
    reason: Ints  # why that test
    node: Ints  # the place on the pathway, or -1
    prices: Floats  # (n, T), in the catalogue's currency
    diagnosis: Ints
    stop_reason: Ints
    conclusive: Bools


def decide(model: Model, point: OperatingPoint, state: State) -> Decisions:
    """For each patient, the next test or the diagnosis."""
    rules, count = model.rules, len(state.values)
    done = rules.tests_with(~np.isnan(state.values))
    prices = rules.prices(state.paid)
    if state.settled is not None:
        prices[state.settled] = 0.0
    barred = rules.barred(state.values, state.bounds, done, state.unavailable)
    chains = _chains(model, point, state, done | barred, prices)
    unaffordable = _unaffordable(state, prices, chains)
    lost = (barred if unaffordable is None else barred | unaffordable) & ~done
    allowed = rules.ready(done, barred) & ~lost
    scores = model.classifier.encode(state.values)
    probabilities = model.classifier.predict(scores)
    view = View(
        model.classifier,
        point.losses,
        state.values,
        scores,
        probabilities,
        done,
        state.paid,
        allowed,
        lost,
        (prices + rules.burden) / point.error_price,
        state.last,
        chains,
        _remaining_budget(rules, state, prices),
    )
    choice = point.policy.choose(view)
    decisions = Decisions(
        view,
        eligible=np.ones(count, bool),
        test=choice.tests(allowed),
        reason=np.zeros(count, int),
        node=choice.node,
        prices=prices,
        diagnosis=first_best(-probabilities @ point.losses),
        stop_reason=np.zeros(count, int),
        conclusive=np.ones(count, bool),
    )
    _find_stop_reasons(model, point, state, decisions, barred)
    if (confidence := model.catalogue.min_confidence) is not None:
        stated = probabilities[np.arange(count), decisions.diagnosis]
        decisions.conclusive &= stated >= confidence - TIE
    _override_by_rules(rules, state, decisions, barred)
    return decisions


def _chains(
    model: Model, point: OperatingPoint, state: State, passed: Bools, prices: Floats
) -> PrerequisiteChains | None:
    if not model.rules.has_order:
        return None
    room = _room(model, state)
    return prerequisite_chains(model.rules, passed, prices, state.pending, room, point.error_price)


def _room(model: Model, state: State) -> Ints | None:
    if model.max_tests is None:
        return None
    return model.rules.room(state.paid, model.max_tests).astype(int)


def _remaining_budget(rules: Rules, state: State, prices: Floats) -> RemainingBudget | None:
    if state.budget is None:
        return None
    reserved = prices * (False if state.pending is None else state.pending)
    left = np.maximum(state.budget - reserved.sum(axis=1), 0.0)
    return RemainingBudget(left, prices - reserved, rules.discounts)


def _unaffordable(state: State, prices: Floats, chains: PrerequisiteChains | None) -> Bools | None:
    """Tests that do not fit the budget, alone or with their prerequisites."""
    if state.budget is None:
        return None
    left = spare = state.budget[:, None]
    if state.pending is not None:
        reserved = prices * state.pending
        spare = left - reserved.sum(axis=1, keepdims=True)
        left = spare + reserved
    unaffordable: Bools = prices > np.maximum(left, 0.0) + TIE
    if chains is not None:
        unaffordable |= chains.unordered > np.maximum(spare, 0.0) + TIE
    return unaffordable


def _find_stop_reasons(
    model: Model, point: OperatingPoint, state: State, decisions: Decisions, barred: Bools
) -> None:
    """Apply `max_tests`. Then lift each obstacle in turn, and see who would have gone on."""
    view, capped = decisions.view, None
    if (room := _room(model, state)) is not None:
        capped = room <= 0
        if state.pending is not None:
            # Tests on order take up room too, unless the advice is to wait for one of them.
            waiting = (decisions.test >= 0) & state.pending[np.arange(len(room)), decisions.test]
            capped |= ~waiting & (room <= (state.pending & ~model.rules.free).sum(axis=1))
        decisions.conclusive[capped & (decisions.test >= 0)] = False
        decisions.test[capped] = -1
        decisions.stop_reason[capped] = MAX_TESTS
    stopped = decisions.test < 0
    if not stopped.any():
        return
    decisions.stop_reason[view.done.all(axis=1)] = EXHAUSTED
    hindered = stopped & view.lost.any(axis=1)
    rows = np.flatnonzero(hindered if capped is None else hindered & ~capped)
    mark = partial(_mark_hindered, model, point, state, decisions)
    if state.budget is not None:
        rows = mark(rows, barred[rows], BUDGET)
    rows = mark(rows, np.zeros_like(barred[rows]), UNAVAILABLE)
    if len(rows) and (model.rules.has_order or model.rules.contraindications):
        ruled_out = (barred & ~state.unavailable & ~view.done)[rows]
        some = ruled_out.any(axis=1)
        others = ~model.rules.with_prerequisites(ruled_out[some], view.done[rows[some]])
        mark(rows[some], others, UNAVAILABLE, hypothetical=True)


def _mark_hindered(
    model: Model,
    point: OperatingPoint,
    state: State,
    decisions: Decisions,
    rows: Ints,
    barred: Bools,
    reason: int,
    hypothetical: bool = False,
) -> Ints:
    """Ask the policy again with no budget, and only the `barred` tests in the way.

    Rows that then get a test are inconclusive, for `reason`. Returns the other rows.
    """
    if not len(rows):
        return rows
    view = decisions.view.take(rows)
    view.lost, view.budget, view.hypothetical = barred & ~view.done, None, hypothetical
    view.allowed = model.rules.ready(view.done, barred) & ~view.lost
    if view.chains is not None:
        prices = decisions.prices[rows]
        view.chains = _chains(model, point, state.take(rows), view.done | barred, prices)
    wanting = point.policy.choose(view).tests(view.allowed) >= 0
    decisions.stop_reason[rows[wanting]] = reason
    decisions.conclusive[rows[wanting]] = False
    return rows[~wanting]


def _override_by_rules(rules: Rules, state: State, decisions: Decisions, barred: Bools) -> None:
    """Override the policy with the catalogue's rules, the most binding last."""
    view = decisions.view
    if state.pending is not None:
        unsure = (decisions.test < 0) & ~decisions.conclusive
        _order_first_of(decisions, state.pending & view.allowed & unsure[:, None], AWAITED)
    if rules.must_order:
        owed = rules.mandated(state.values, state.bounds) & ~view.done
        _order_first_of(
            decisions, rules.steps_towards(owed, view.done | view.lost, view.allowed), MUST_ORDER
        )
        unmet = (decisions.test < 0) & owed.any(axis=1)
        decisions.conclusive[unmet] = False
        decisions.stop_reason[unmet] = np.where((owed & barred)[unmet].any(1), UNAVAILABLE, BUDGET)
    if rules.has_free:
        _order_first_of(decisions, rules.free & view.allowed, FREE)
    unfinished = None if state.incomplete is None else state.incomplete & ~barred
    if unfinished is not None:
        _order_first_of(decisions, unfinished, INCOMPLETE)
    if rules.eligibility:
        _check_eligibility(rules, state, decisions, unfinished)


def _check_eligibility(
    rules: Rules, state: State, decisions: Decisions, unfinished: Bools | None
) -> None:
    view = decisions.view
    steps = np.zeros_like(view.done)
    for check in rules.eligibility:
        met, _ = check.judge(state.values, state.bounds)
        if met.all():
            continue
        unknown = np.isnan(state.values[:, check.column])
        wanted = np.zeros_like(view.done)
        wanted[:, check.test] = unknown
        towards = rules.steps_towards(wanted, view.done | view.lost, view.allowed)
        if unfinished is not None:
            towards |= wanted & unfinished
        decisions.eligible &= met | towards.any(axis=1)
        steps |= towards
    _order_first_of(decisions, steps, ELIGIBILITY)
    decisions.test[~decisions.eligible] = -1
    decisions.conclusive &= decisions.eligible


def _order_first_of(decisions: Decisions, tests: Bools, reason: int) -> None:
    rows = tests.any(axis=1)
    if rows.any():
        decisions.test[rows] = tests[rows].argmax(axis=1)
        decisions.reason[rows] = reason
