"""Which tests each patient can still have, given the budget and the limit on tests."""

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints
from workup.catalogue import Rules
from workup.decision.state import State
from workup.model import Model, OperatingPoint
from workup.predictors import PrerequisiteChains, RemainingBudget, prerequisite_chains


def room_left(model: Model, state: State) -> Ints | None:
    """How many more priced tests each patient may have."""
    if model.max_tests is None:
        return None
    return model.rules.room(state.paid, model.max_tests).astype(int)


def chains_to_tests(
    model: Model, point: OperatingPoint, state: State, passed: Bools, prices: Floats
) -> PrerequisiteChains | None:
    if not model.rules.has_order:
        return None
    room = room_left(model, state)
    return prerequisite_chains(model.rules, passed, prices, state.pending, room, point.error_price)


def remaining_budget(rules: Rules, state: State, prices: Floats) -> RemainingBudget | None:
    if state.budget is None:
        return None
    reserved = prices * (False if state.pending is None else state.pending)
    left = np.maximum(state.budget - reserved.sum(axis=1), 0.0)
    return RemainingBudget(left, prices - reserved, rules.discounts)


def unaffordable(state: State, prices: Floats, chains: PrerequisiteChains | None) -> Bools | None:
    """Tests that do not fit the budget, alone or with their prerequisites."""
    if state.budget is None:
        return None
    left = spare = state.budget[:, None]
    if state.pending is not None:
        reserved = prices * state.pending
        spare = left - reserved.sum(axis=1, keepdims=True)
        left = spare + reserved
    too_dear: Bools = prices > np.maximum(left, 0.0) + TIE
    if chains is not None:
        too_dear |= chains.unordered > np.maximum(spare, 0.0) + TIE
    return too_dear
