"""Finds the round that each patient is in the middle of, by retracing the work-up.

Advice depends on what is known, and on no memory of earlier advice. So a session and a single
request get the same answer, and so does a client that orders a round's tests one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from workup.arrays import Bools, Ints
from workup.decision.decisions import Decisions
from workup.decision.state import State
from workup.decision.step import decide
from workup.model import Model, OperatingPoint


def decide_in_round(
    model: Model,
    point: OperatingPoint,
    state: State,
    orders: Sequence[Sequence[int]],
    empty: Bools,
) -> Decisions:
    """As `decide` with `explain`, for patients whose paid tests came back in these `orders`.

    `empty` (n, T) marks the tests that were asked for and gave no result.
    """
    # Rounds that rules demand are recomputed at each call, so only the policy's need retracing.
    # A policy puts tests together only where waiting has a price.
    root = model.rules.root
    later = [[test for test in order if not root[test]] for order in orders]
    unseen = empty & ~root
    if not model.rules.has_waiting or not (any(later) or unseen.any()):
        return decide(model, point, state, explain=True)

    def retrace(patients: slice, unseen: Bools) -> Decisions:
        earlier = _earlier_states(model, state.take(patients), later[patients], unseen)
        return decide(model, point, earlier, explain=True)

    past = retrace(slice(None), unseen)
    rounds, ends = past.round, np.cumsum([len(tests) + 1 for tests in later])
    opened, nodes = np.zeros_like(unseen), np.full(len(later), -1)
    for row, (tests, end) in enumerate(zip(later, ends.tolist(), strict=True)):
        steps, hidden = slice(end - len(tests) - 1, end), unseen[row : row + 1]
        if tests or hidden.any():
            again = partial(retrace, slice(row, row + 1))
            if found := _open_round(rounds[steps], past.node[steps], tests, hidden, again):
                opened[row], nodes[row] = found
    if not (opened.any() or unseen.any()):
        return past.take(ends - 1)
    now = decide(model, point, replace(state, open_round=opened), explain=True)
    return replace(now, plan=replace(now.plan, node=np.where(opened.any(axis=1), nodes, now.node)))


def _open_round(
    rounds: Bools,
    nodes: Ints,
    later: list[int],
    unseen: Bools,
    retrace: Callable[[Bools], Decisions],
) -> tuple[Bools, int] | None:
    """One patient's round of which only a part is back, with the node that ordered it.

    `rounds` and `nodes` are the advice before each of the `later` tests, and after the last.
    """
    start = 0
    while True:
        advised = rounds[start]
        gave_nothing = (advised & unseen).any()
        if start == len(later) and not gave_nothing:
            return None
        size, back = int((advised & ~unseen).sum()), advised[later[start:]]
        if len(back) < size and back.all():
            return advised, nodes[start]
        if not advised.any() or not back[:size].all():
            start += 1  # this result was not the one advised
            continue
        start += size
        if gave_nothing:
            unseen = unseen & ~advised
            past = retrace(unseen)
            rounds, nodes = past.round, past.node


def _earlier_states(model: Model, state: State, later: list[list[int]], unseen: Bools) -> State:
    """For each patient, the state before each of their `later` tests, then the present one.

    In all of them, the `unseen` tests are not yet known to give no result.
    """
    rules = model.rules
    patients = np.repeat(np.arange(len(later)), [len(tests) + 1 for tests in later])
    states = state.take(patients)
    undone, following, row = np.zeros_like(states.paid), np.full(len(patients), -1), 0
    for tests in later:
        for step, test in enumerate(tests):
            undone[row : row + step + 1, test], following[row + step] = True, test
            states.last[row + step] = tests[step - 1] if step else -1
        row += len(tests) + 1
    earlier = following >= 0
    states.values[undone[:, rules.test_of_column]] = np.nan
    states.paid &= ~undone
    states.unavailable &= ~unseen[patients]
    for marks in (states.settled, states.incomplete):
        if marks is not None:
            marks &= ~undone
    if states.pending is not None:
        states.pending[earlier] = False
    if states.budget is not None:
        bills = rules.prices(states.paid)[np.arange(len(patients)), following]
        for row in np.flatnonzero(earlier)[::-1]:
            states.budget[row] = states.budget[row + 1] + bills[row]
    return states
