"""What stands between a patient and a test, and which test could settle an open answer."""

from collections.abc import Iterator

import numpy as np

from workup.advice.answer import Case, Obstacle, ObstacleKind
from workup.advice.samples import samples_for
from workup.advice.settling import Settling
from workup.advice.words import condition_words, money_words, price_words, share_words, title_at
from workup.arrays import Floats, Ints
from workup.decision import Decisions, State, Stop
from workup.model import Model
from workup.wording import listed


def settling_test(
    model: Model,
    case: Case,
    state: State,
    decisions: Decisions,
    gains: Floats,
    settling: Settling | None,
) -> Obstacle | None:
    """The test that was wanted but unobtainable, or else the most useful remaining test.

    For a doubtful patient, a test is named only if one of its results would allow a diagnosis.
    """
    if decisions.conclusive[0]:
        return None
    gains, test = np.nan_to_num(gains), _missed_test(decisions)
    if settling is not None and (test is None or not settling.can_settle[test]):
        ranks = np.where(settling.can_settle, settling.gain, -np.inf)
        test = int(ranks.argmax()) if settling.can_settle.any() else None
    if test is None:
        return None
    kind, words = _in_the_way(model, case, state, decisions, test, gains[test])
    # A patient beyond a threshold is not in doubt, so the missed test could change the answer but
    # is not needed to settle it.
    beyond = model.catalogue.thresholds and not decisions.doubtful[0]
    effect = "change" if beyond and decisions.missed[0] == decisions.plan.missed[0] else "settle"
    return Obstacle(
        test=model.catalogue.tests[test].name,
        title=title_at(model.catalogue, test),
        cost=decisions.options.bills.item(0, test),
        obstacle=kind,
        message=f"{_named(decisions, test)} could {effect} it, but {words}.",
    )


def missed_words(
    model: Model, case: Case, state: State, decisions: Decisions, named: Obstacle | None
) -> str:
    """A sentence about the unobtainable test that stopped the work-up, unless `named` covers it."""
    if (test := _missed_test(decisions)) is None:
        return ""
    words, change = "", decisions.plan.missed_change.item(0)
    if named is None or named.test != model.catalogue.tests[test].name:
        _, why = _in_the_way(model, case, state, decisions, test, 0.0)
        words = f" {_named(decisions, test)} is called for, but {why}."
    if decisions.missed[0] == decisions.plan.missed[0] and not np.isnan(change):
        words += (
            f" With no budget, further tests change the answer for {share_words(change)} of "
            "similar patients."
        )
    return words


def _missed_test(decisions: Decisions) -> int | None:
    options, missed = decisions.options, decisions.missed.item(0)
    if missed < 0:
        return None
    if options.lost[0, missed] or options.done[0, missed] or _at_limit(decisions):
        return int(missed)
    # The policy wanted this test only as a step towards another test, which is unobtainable.
    behind = options.lost[0] & options.rules.leads[missed]
    among = behind if behind.any() else options.lost[0]
    gains = 0.0 if decisions.plan.outlook is None else np.nan_to_num(decisions.plan.outlook.gain[0])
    return int(np.where(among, gains, -np.inf).argmax()) if among.any() else None


def _named(decisions: Decisions, test: int) -> str:
    catalogue = decisions.options.catalogue
    title, price = title_at(catalogue, test), price_words(catalogue, decisions, test)
    return title if decisions.options.done[0, test] else f"{title}, at {price},"


def _in_the_way(
    model: Model, case: Case, state: State, decisions: Decisions, test: int, gain: float
) -> tuple[ObstacleKind, str]:
    """Why this test is not advised."""
    catalogue, options = model.catalogue, decisions.options
    if reasons := [why for _, why in contraindications(model, case, state, test)]:
        return "contraindicated", f"it is contraindicated: {' and '.join(reasons)}"
    if options.done[0, test]:
        return "unavailable", "its result leaves the question open"
    if state.unavailable[0, test]:
        return "unavailable", "it is unavailable"
    if options.barred[0, test]:
        first = (model.rules.requires[:, test] & options.barred[0] & ~options.done[0]).argmax()
        return "prerequisite", f"it requires {title_at(catalogue, first)}, which cannot be had"
    if options.lost[0, test] and options.budget is not None and case.budget is not None:
        whole, left = (money_words(catalogue, x) for x in (case.budget, options.budget.left[0]))
        chain = " with the tests before it" if options.budget.affords[0, test] else ""
        return "budget", f"it does not fit the budget of {whole}{chain}: {left} left"
    if _at_limit(decisions):
        return "max_tests", f"the limit on tests, {model.max_tests}, is reached"
    if gain > options.prices[0, test]:
        # The list of alternatives shows this gain, so the message must not contradict it.
        words = "it did not reliably pay for such patients, though by a rougher estimate it would"
        return "price", words
    return "price", "it is not expected to be worth its price"


def contraindications(
    model: Model, case: Case, state: State, test: int
) -> Iterator[tuple[str, str]]:
    """Each finding that rules the test out, with the condition in words."""
    catalogue = model.catalogue
    checks = (check for index, check in model.rules.contraindications if index == test)
    for criterion, check in zip(catalogue.tests[test].contraindicated_if, checks, strict=True):
        samples = samples_for(model, case, state, [check])
        values, bounds = samples.states.values, samples.states.bounds
        for condition, each in zip(criterion.alternatives, check.comparisons, strict=True):
            if not (suspected := each.suspected(values, bounds)).any():
                continue
            row, words = int(suspected.argmax()), condition_words(catalogue, condition)
            if not each.judge(values, bounds)[0][row]:
                cause = "a bound leaves" if each.formula is None else "the results leave"
                words = f"{cause} open whether {words}"
            if row:
                results = listed(samples.results_behind(catalogue, condition, row))
                words += f", by another sample of this work-up ({results})"
            yield condition.finding, words


def awaited_tests(decisions: Decisions) -> Ints:
    """The tests on order, except those that must not be done."""
    options = decisions.options
    if options.pending is None:
        return np.zeros(0, int)
    return np.flatnonzero((options.pending & ~options.contraindicated)[0])


def _at_limit(decisions: Decisions) -> bool:
    return bool(decisions.test[0] < 0 and decisions.stop_reason[0] == Stop.MAX_TESTS)
