"""Finds the round that a patient is in the middle of, by retracing the work-up.

Advice depends on what is known, and on no memory of earlier advice. So a session and a single
request get the same answer, and so does a client that orders a round's tests one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from workup.arrays import Bools
from workup.decision.decisions import Decisions
from workup.decision.state import State
from workup.decision.step import decide
from workup.model import Model, OperatingPoint


def decide_in_round(
    model: Model, point: OperatingPoint, state: State, order: Sequence[int], empty: Bools
) -> Decisions:
    """Like `decide` with `explain`, for one patient whose paid tests came back in this `order`.

    `empty` (T,) marks the tests that were asked for and gave no result.
    """
    # Only the policy's rounds need retracing, since the rules' rounds are recomputed at each call.
    # A policy orders several tests together only if waiting has a price.
    root = model.rules.root
    later, unseen = [test for test in order if not root[test]], empty & ~root
    if not model.rules.has_waiting or not (later or unseen.any()):
        return decide(model, point, state, explain=True)

    def retrace(unseen: Bools) -> Decisions:
        return decide(model, point, _earlier_states(model, state, later, unseen), explain=True)

    past = retrace(unseen)
    if found := _open_round(past, later, unseen, retrace):
        tests, node = found
        now = decide(model, point, replace(state, open_round=tests[None]), explain=True)
        return replace(now, plan=replace(now.plan, node=np.array([node])))
    return decide(model, point, state, explain=True) if unseen.any() else past.take(slice(-1, None))


def _open_round(
    past: Decisions, later: list[int], unseen: Bools, retrace: Callable[[Bools], Decisions]
) -> tuple[Bools, int] | None:
    """The round that is only partly back, and the node that ordered it, or None.

    `past` is the advice before each of the `later` tests, and after the last.
    """
    start = 0
    while True:
        advised = past.round[start]
        gave_nothing = (advised & unseen).any()
        if start == len(later) and not gave_nothing:
            return None
        size, back = int((advised & ~unseen).sum()), advised[later[start:]]
        if len(back) < size and back.all():
            return advised, past.node[start]
        if not advised.any() or not back[:size].all():
            start += 1  # this result was not the one advised
            continue
        start += size
        if gave_nothing:
            unseen = unseen & ~advised
            past = retrace(unseen)


def _earlier_states(model: Model, state: State, later: list[int], unseen: Bools) -> State:
    """The state before each of the `later` tests, then the present one.

    In all of them, the `unseen` tests are not yet known to give no result.
    """
    rules, states = model.rules, state.take(np.zeros(len(later) + 1, int))
    undone = np.zeros_like(states.paid)
    for step, test in enumerate(later):
        undone[: step + 1, test] = True
        states.last[step] = later[step - 1] if step else -1
    states.values[undone[:, rules.test_of_column]] = np.nan
    states.paid &= ~undone
    states.unavailable &= ~unseen
    for marks in (states.settled, states.incomplete):
        if marks is not None:
            marks &= ~undone
    for marks in (states.pending, states.flagged, states.contraindicated, states.mandated):
        if marks is not None:
            marks[:-1] = False
    if states.budget is not None:
        bills = rules.prices(states.paid)
        for step, test in reversed(list(enumerate(later))):
            states.budget[step] = states.budget[step + 1] + bills[step, test]
    return states
