"""Finds the round that one patient is in the middle of, by retracing the work-up.

Advice depends on what is known, and on no memory of earlier advice. So a session and a single
request get the same answer, and so does a client that orders a round's tests one by one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workup.arrays import Bools, Ints
from workup.decision.mends import Mend
from workup.decision.state import Decisions, State
from workup.decision.step import decide
from workup.model import Model, OperatingPoint


def decide_in_round(
    model: Model,
    point: OperatingPoint,
    state: State,
    order: Sequence[int],
    empty: Bools,
    without: frozenset[Mend] = frozenset(),
) -> Decisions:
    """As `decide`, for one patient whose paid tests came back in this `order`.

    `empty` (T,) marks the tests that were asked for and gave no result.
    """
    # Only a policy that weighs waiting puts tests together. Rules find their own rounds again.
    later = np.array([test for test in order if not model.rules.root[test]], int)
    unseen = empty & ~model.rules.root
    if not model.rules.has_waiting or not (len(later) or unseen.any()):
        return decide(model, point, state, without)
    start, past = 0, None
    while True:
        if past is None:
            past = decide(model, point, _earlier_states(model, state, later, unseen), without)
        advised = past.round[start]
        if start == len(later) and not (advised & unseen).any():
            break
        size, back = int((advised & ~unseen).sum()), later[start:]
        if len(back) < size and advised[back].all():
            now = decide(model, point, replace(state, begun=advised[None]), without)
            now.node[:] = past.node[start]
            return now
        if not advised.any() or not advised[back[:size]].all():
            start += 1  # this result was not the one advised
            continue
        start += size
        if (advised & unseen).any():
            unseen, past = unseen & ~advised, None
    return decide(model, point, state, without) if unseen.any() else past.take(np.array([start]))


def _earlier_states(model: Model, state: State, later: Ints, unseen: Bools) -> State:
    """The state before each of the `later` tests, then the present one.

    In all of them, the `unseen` tests are not yet known to give no result.
    """
    rules, count = model.rules, len(later) + 1
    states = state.take(np.zeros(count, int))
    undone = np.zeros_like(states.paid)
    undone[:, later] = np.triu(np.ones((count, len(later)), bool))
    states.values[undone[:, rules.test_of_column]] = np.nan
    states.paid &= ~undone
    states.unavailable &= ~unseen
    states.last[1:-1], states.last[: count > 1] = later[:-1], -1
    for marks in (states.settled, states.incomplete):
        if marks is not None:
            marks &= ~undone
    if states.pending is not None:
        states.pending[:-1] = False
    if states.budget is not None:
        bills = rules.prices(states.paid)[np.arange(len(later)), later]
        states.budget[:-1] += bills[::-1].cumsum()[::-1]
    return states
