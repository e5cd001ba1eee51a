"""What stands between a patient and a test, and which test could settle an open answer."""

from collections.abc import Iterator

import numpy as np

from workup.advice.answer import Obstacle
from workup.advice.words import condition_words, money_words, price_words, title_at
from workup.arrays import TIE, Ints
from workup.decision import Decisions, State, Stop
from workup.model import Model


def settling_test(model: Model, state: State, decisions: Decisions) -> Obstacle | None:
    """The test that was called for and could not be had, or else the most useful one left."""
    if decisions.conclusive[0] or decisions.stop_reason[0] == Stop.RED_FLAG:
        return None
    options, missed = decisions.options, decisions.missed[0]
    among, outlook = ~options.done[0], decisions.plan.outlook
    gains = np.zeros(len(among)) if outlook is None else np.nan_to_num(outlook.gain[0])
    if missed >= 0 and (options.lost[0, missed] or not among[missed] or _at_limit(decisions)):
        return _obstacle_to(model, state, decisions, missed, gains[missed])
    if missed >= 0:
        # The policy wanted this test only on the way to one that is lost.
        behind = options.lost[0] & model.rules.leads[missed]
        among = behind if behind.any() else options.lost[0]
    if not among.any() or (missed < 0 and gains[among].max() <= TIE):
        return None
    best = int(np.where(among, gains, -np.inf).argmax())
    return _obstacle_to(model, state, decisions, best, gains[best])


def _obstacle_to(
    model: Model, state: State, decisions: Decisions, test: int, gain: float
) -> Obstacle:
    """Why this test is not advised for the one patient of `state`."""
    catalogue, options = model.catalogue, decisions.options
    if reasons := [why for _, why in contraindications(model, state, test)]:
        kind, words = "contraindicated", f"it is contraindicated: {' and '.join(reasons)}"
    elif options.done[0, test]:
        kind, words = "unavailable", "its result leaves the question open"
    elif state.unavailable[0, test]:
        kind, words = "unavailable", "it is unavailable"
    elif options.barred[0, test]:
        first = (model.rules.requires[:, test] & options.barred[0] & ~options.done[0]).argmax()
        kind = "prerequisite"
        words = f"it requires {title_at(catalogue, first)}, which cannot be had"
    elif options.lost[0, test] and options.budget is not None:
        left, kind = options.budget.left[0], "budget"
        chain = " with the tests before it" if options.budget.affords[0, test] else ""
        words = f"it does not fit the budget{chain}: {money_words(catalogue, left)} left"
    elif _at_limit(decisions):
        kind, words = "max_tests", f"the limit on tests, {model.max_tests}, is reached"
    elif gain > options.prices[0, test]:
        # The runners-up show this gain, so the words must not deny it.
        kind = "price"
        words = "it did not reliably pay for such patients, though by a rougher estimate it would"
    else:
        kind, words = "price", "it is not expected to be worth its price"
    title, price = title_at(catalogue, test), price_words(catalogue, decisions, test)
    named = title if options.done[0, test] else f"{title}, at {price},"
    return Obstacle.model_validate(
        {
            "test": catalogue.tests[test].name,
            "title": title,
            "cost": decisions.options.bills[0, test],
            "obstacle": kind,
            "message": f"{named} could settle it, but {words}.",
        }
    )


def contraindications(model: Model, state: State, test: int) -> Iterator[tuple[str, str]]:
    """Each finding that rules the test out, with the condition in words."""
    checks = (check for index, check in model.rules.contraindications if index == test)
    conditions = model.catalogue.tests[test].contraindicated_if
    for criterion, check in zip(conditions, checks, strict=True):
        for condition, each in zip(criterion.alternatives, check.comparisons, strict=True):
            if each.suspected(state.values, state.bounds)[0]:
                words = condition_words(model.catalogue, condition)
                if not each.judge(state.values, state.bounds)[0][0]:
                    cause = "a bound leaves" if each.formula is None else "the results leave"
                    words = f"{cause} open whether {words}"
                yield condition.finding, words


def awaited_tests(model: Model, state: State) -> Ints:
    """The tests on order, except those that must not be done."""
    if state.pending is None:
        return np.zeros(0, int)
    return np.flatnonzero(
        (state.pending & ~model.rules.contraindicated(state.values, state.bounds))[0]
    )


def _at_limit(decisions: Decisions) -> bool:
    return bool(decisions.test[0] < 0 and decisions.stop_reason[0] == Stop.MAX_TESTS)
