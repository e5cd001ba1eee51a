"""The first stage: works out each patient's options from what is known of them."""

from dataclasses import replace

import numpy as np

from workup.arrays import TIE, Bools, Floats
from workup.catalogue import FinalChecks
from workup.decision.state import State
from workup.model import Model, OperatingPoint
from workup.predictors import (
    Options,
    PrerequisiteChains,
    RemainingBudget,
    prerequisite_chains,
    round_prices,
)


def options_for(model: Model, point: OperatingPoint, state: State, *, explain: bool) -> Options:
    rules, done = model.rules, model.rules.tests_with(~np.isnan(state.values))
    bills = rules.prices(state.paid)
    if state.settled is not None:
        bills[state.settled] = 0.0
    contraindicated = _either(
        rules.contraindicated(state.values, state.bounds), state.contraindicated
    )
    barred = rules.with_dependants(state.unavailable | contraindicated, done)
    room = None if model.max_tests is None else rules.room(state.paid, model.max_tests).astype(int)
    chains = None
    if rules.has_order:
        passed = done | barred
        chains = prerequisite_chains(rules, passed, bills, state.pending, room, point.error_price)
    lost, budget = barred & ~done, None
    if state.budget is not None:
        reserved = bills * (False if state.pending is None else state.pending)
        spare = state.budget - reserved.sum(axis=1)
        budget = RemainingBudget(left=np.maximum(spare, 0.0), bills=bills - reserved)
        lost |= _over_budget(spare[:, None], reserved, bills, chains) & ~done
    scores = model.classifier.encode(state.values, state.unreported)
    return Options(
        catalogue=model.catalogue,
        rules=rules,
        classifier=model.classifier,
        losses=point.losses,
        error_price=point.error_price,
        explain=explain,
        values=state.values,
        bounds=state.bounds,
        scores=scores,
        probabilities=model.classifier.predict(scores),
        last=state.last,
        done=done,
        incomplete=state.incomplete,
        paid=state.paid,
        pending=state.pending,
        unavailable=state.unavailable,
        mandated=_either(rules.mandated(state.values, state.bounds), state.mandated),
        contraindicated=contraindicated,
        barred=barred,
        lost=lost,
        allowed=rules.ready(done, barred) & ~lost,
        bills=bills,
        prices=(bills + rules.burden + rules.waiting) / point.error_price,
        room=room,
        chains=chains,
        budget=budget,
        rounds=None,
    )


def with_owed_tests(options: Options, checks: FinalChecks | None) -> Options:
    """Price at zero the tests that a rule requires before stopping, which are paid for anyway."""
    rules, owed, rounds = options.rules, np.zeros_like(options.done), None
    if checks is None and not rules.has_waiting:
        return options
    if checks is not None:
        owed = checks.owed(rules, options.done, options.lost)
    if rules.has_waiting:
        due = due_now(options) & ~rules.root
        rounds = round_prices(rules, options.bills, due, owed, options.error_price)
    return replace(options, prices=np.where(owed, 0.0, options.prices), rounds=rounds)


def due_now(options: Options) -> Bools:
    """(n, T): the tests that `must_order` calls for, or the next steps towards them."""
    return steps_towards(options, options.mandated)


def steps_towards(options: Options, wanted: Bools) -> Bools:
    """(n, T): those of the `wanted` tests, and of their prerequisites, that may be ordered now."""
    if not wanted.any():
        return np.zeros_like(wanted)
    return options.rules.steps_towards(wanted, options.done | options.lost, options.allowed)


def _either(by_results_in_use: Bools, by_others: Bools | None) -> Bools:
    return by_results_in_use if by_others is None else by_results_in_use | by_others


def _over_budget(
    spare: Floats, reserved: Floats, bills: Floats, chains: PrerequisiteChains | None
) -> Bools:
    """Tests that exceed the budget, alone or with prerequisites.

    Pending ones are already funded.
    """
    too_dear: Bools = bills > np.maximum(spare + reserved, 0.0) + TIE
    if chains is not None:
        too_dear |= chains.unordered > np.maximum(spare, 0.0) + TIE
    return too_dear
