"""Why a patient stops: no test is worth its price, or one is and cannot be had."""

import numpy as np

from workup.arrays import TIE, Bools, Ints
from workup.decision.access import chains_to_tests, room_left
from workup.decision.state import (
    BUDGET,
    EXHAUSTED,
    MAX_TESTS,
    PROTOCOL,
    UNAVAILABLE,
    Decisions,
    State,
)
from workup.model import Model, OperatingPoint
from workup.predictors import View
from workup.protocol import Route


def find_stop_reasons(
    model: Model,
    point: OperatingPoint,
    state: State,
    decisions: Decisions,
) -> None:
    """Apply `max_tests`. Then lift each obstacle in turn, and see who would have gone on."""
    view, rules = decisions.view, model.rules
    at_limit = _stop_at_limit(model, point, state, decisions)
    stopped = decisions.test < 0
    if not stopped.any():
        return
    decisions.stop_reason[view.done.all(axis=1)] = EXHAUSTED
    if view.route is not None:
        _end_by_protocol(decisions, view.route)
        stopped &= ~view.route.ended
    rows = np.flatnonzero(stopped & ~at_limit & view.lost.any(axis=1))
    if not len(rows):
        return

    def lifted(rows: Ints, barred: Bools) -> View:
        """The rows with no budget, and only the `barred` tests in the way."""
        free = view.take(rows)
        free.lost, free.budget = barred & ~free.done, None
        free.allowed = rules.ready(free.done, barred) & ~free.lost
        if free.chains is not None:
            passed, prices = free.done | barred, decisions.prices[rows]
            free.chains = chains_to_tests(model, point, state.take(rows), passed, prices)
        return free

    if state.budget is not None:
        rows = _mark(point, decisions, rows, lifted(rows, decisions.barred[rows]), BUDGET)
    if not len(rows):
        return
    by_rule = np.zeros_like(view.done[rows])
    if rules.contraindications:
        part = state.take(rows)
        by_rule = rules.barred(part.values, part.bounds, view.done[rows], by_rule)
    rows = _mark(point, decisions, rows, lifted(rows, by_rule), UNAVAILABLE)
    # What a rule bars, training barred too, so the policy never plans for it: it is asked apart.
    ruled_out = decisions.barred & ~state.unavailable & ~view.done
    if not len(rows := rows[ruled_out[rows].any(axis=1)]):
        return
    route = rules.with_prerequisites(ruled_out[rows], view.done[rows])
    asked = lifted(rows, ~route)
    asked.what_if = "not_barred"
    _ask_of_the_test_itself(asked, ruled_out[rows], route)
    _mark(point, decisions, rows, asked, UNAVAILABLE)


def _end_by_protocol(decisions: Decisions, route: Route) -> None:
    decisions.stop_reason[route.ended] = PROTOCOL
    referred_for_want = (route.answer < 0) & (route.lacking >= 0)
    decisions.stop_reason[referred_for_want] = UNAVAILABLE
    decisions.missed[referred_for_want] = route.lacking[referred_for_want]


def _stop_at_limit(
    model: Model,
    point: OperatingPoint,
    state: State,
    decisions: Decisions,
) -> Bools:
    """Who has had as many tests as `max_tests` allows."""
    if (room := room_left(model, state)) is None:
        return np.zeros(len(decisions.test), bool)
    at_limit, wanted = room <= 0, decisions.test.copy()
    if len(rows := np.flatnonzero(at_limit)):
        view = decisions.view.take(rows)
        view.what_if = "no_limit"
        wanted[rows] = point.policy.choose(view).tests(view.allowed)
    if state.pending is not None:
        # Tests on order take up room too, unless the advice is to wait for one of them.
        waiting = (decisions.test >= 0) & state.pending[np.arange(len(room)), decisions.test]
        at_limit |= ~waiting & (room <= (state.pending & ~model.rules.free).sum(axis=1))
    decisions.missed[at_limit] = wanted[at_limit]
    decisions.conclusive[at_limit & (wanted >= 0)] = False
    decisions.test[at_limit] = -1
    decisions.stop_reason[at_limit] = MAX_TESTS
    return at_limit


def _ask_of_the_test_itself(view: View, ruled_out: Bools, route: Bools) -> None:
    """Offer only the barred tests, at the price of the whole route to each.

    A wish for a cheap prerequisite says nothing of the test behind it. Nor can a test be needed if
    it costs more than all the errors that are left.
    """
    if view.chains is not None:
        view.prices, view.chains = view.chains.prices, None
    view.done = view.done | route & ~ruled_out
    risk = (view.probabilities @ view.losses).min(axis=1, keepdims=True)
    view.allowed = ruled_out & (risk > view.prices + TIE)


def _mark(point: OperatingPoint, decisions: Decisions, rows: Ints, view: View, reason: int) -> Ints:
    """The rows that would get a test in `view` are inconclusive. Returns the others."""
    tests = point.policy.choose(view).tests(view.allowed)
    hindered = rows[tests >= 0]
    decisions.stop_reason[hindered] = reason
    decisions.conclusive[hindered] = False
    decisions.missed[hindered] = tests[tests >= 0]
    return rows[tests < 0]
