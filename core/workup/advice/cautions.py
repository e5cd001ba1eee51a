"""Warnings that go with an answer: whatever should make a reader trust it less."""

from collections.abc import Iterator

import numpy as np

from workup.advice.answer import Case, Caution
from workup.advice.obstacles import awaited_tests, contraindications
from workup.advice.other_results import RaisedFlag
from workup.advice.words import (
    alternatives_where,
    condition_words,
    round_of,
    title_at,
)
from workup.catalogue import as_number, judge_red_flags
from workup.decision import Decisions, State, Stop, play
from workup.model import Model, OperatingPoint


def urgent_cautions(
    model: Model, case: Case, state: State, decisions: Decisions, flags: list[RaisedFlag]
) -> list[Caution]:
    """Red flags, and contraindicated tests. They are given whether or not the model applies."""
    catalogue, found = model.catalogue, []
    if flags:
        found += [
            Caution(
                code="red_flag",
                finding=flag.conditions[0].finding,
                message=catalogue.red_flags[flag.number].message,
                raised_by=list(flag.results),
            )
            for flag in flags
        ]
        owed = decisions.options.mandated & ~decisions.options.done
        found += [
            Caution(
                code="must_order_owed",
                test=catalogue.tests[test].name,
                message=f"{title_at(catalogue, test)} is still owed, by a clinical rule.",
            )
            for test in np.flatnonzero(owed[0]).tolist()
        ]
    for index in dict.fromkeys(test for test, _ in model.rules.contraindications):
        name, title = catalogue.tests[index].name, title_at(catalogue, index)
        if decisions.options.done[0, index] and name in case.paid:
            fault, action = "is contraindicated for this patient", "It was kept and charged"
        elif name in case.pending:
            fault, action = "is ordered, and must not be done", "Cancel the order"
        else:
            continue
        for finding, why in contraindications(model, case, state, index):
            message = f"{title} {fault}: {why}. {action}."
            found.append(
                Caution(code="contraindicated", finding=finding, test=name, message=message)
            )
    return found


def cautions(
    model: Model, point: OperatingPoint, case: Case, state: State, decisions: Decisions
) -> list[Caution]:
    found = list(_about_values(model, case))
    if decisions.test[0] >= 0:
        for test in round_of(decisions):
            found += _unchecked_contraindications(model, case, test)
    else:
        found += _still_pending(model, decisions)
        found += _unchecked_red_flags(model, state, decisions)
    if model.floor is not None and not _floor_covers(model, point, state, decisions):
        found.append(
            Caution(
                code="floor_not_covered",
                message="This patient is off the pathway or held back by the budget, so the "
                "model's promised sensitivity and specificity do not cover this answer.",
            )
        )
    return found


def _about_values(model: Model, case: Case) -> Iterator[Caution]:
    catalogue, ranges = model.catalogue, model.reference.get("findings", {})
    for name, reading in case.readings.items():
        if reading is None:
            continue
        title, seen = catalogue.finding_title(name), ranges.get(name)
        level = int(as_number(catalogue, name, reading)) if seen and "levels" in seen else None
        unseen_level = seen and level is not None and seen["shares"][level] == 0
        if unseen_level or (seen and seen.get("patients") == 0):
            yield Caution(
                code="outside_training_range",
                finding=name,
                message=f"No patient that the model learned from had such a result for {title}, "
                "so the model does not know what it means.",
            )
        if reading.comparator is not None:
            yield Caution(
                code="bound",
                finding=name,
                message=f"{title} is a bound, not an exact value. It is scored at its limit.",
            )
        if seen and "low" in seen and not seen["low"] <= float(reading.value) <= seen["high"]:
            yield Caution(
                code="outside_training_range",
                finding=name,
                message=f"{title} is outside the range that the model learned from "
                f"({seen['low']:g} to {seen['high']:g}), so the answer is less reliable. "
                "Check the value and its unit.",
            )


def _unchecked_contraindications(model: Model, case: Case, index: int) -> Iterator[Caution]:
    test = model.catalogue.tests[index]
    for condition in (each for rule in test.contraindicated_if for each in rule.alternatives):
        inputs = model.catalogue.inputs(condition.finding)
        if not all(case.readings.get(name) and name not in case.unreadable for name in inputs):
            yield Caution(
                code="contraindication_unchecked",
                finding=condition.finding,
                test=test.name,
                message=f"{test.title or test.name} must not be done if "
                f"{condition_words(model.catalogue, condition)}, and that is not known.",
            )


def _still_pending(model: Model, decisions: Decisions) -> Iterator[Caution]:
    for test in awaited_tests(decisions):
        yield Caution(
            code="result_pending",
            test=model.catalogue.tests[test].name,
            message=f"The result of {title_at(model.catalogue, test)} is still to come, "
            "and may change this answer.",
        )


def _unchecked_red_flags(model: Model, state: State, decisions: Decisions) -> Iterator[Caution]:
    if not model.rules.red_flags or decisions.stop_reason[0] == Stop.RED_FLAG:
        return
    _, undecided = judge_red_flags(model.rules, state.values, state.bounds)
    for index in np.flatnonzero(undecided[0]):
        flag = model.catalogue.red_flags[index]
        words = " and ".join(condition_words(model.catalogue, each) for each in flag.when)
        checks = zip(flag.when, model.rules.red_flags[index], strict=True)
        unknown = [
            condition
            for criterion, check in checks
            if not check.judge(state.values, state.bounds)[0]
            for condition in alternatives_where(criterion, check, state, holds=None)
        ]
        yield Caution(
            code="red_flag_unchecked",
            finding=unknown[0].finding,
            message=f"A red flag was not checked: it is not known whether {words}.",
        )


def _floor_covers(model: Model, point: OperatingPoint, state: State, decisions: Decisions) -> bool:
    """Whether the safety floor applies: the tests done are those the model would order."""
    if decisions.test[0] < 0 and decisions.stop_reason[0] == Stop.BUDGET:
        return False
    if point.policy.graph is not None and decisions.node[0] < 0:
        return False
    done, test = decisions.options.done[0], decisions.test[0]
    played = play(model, point, state.values, state.bounds, unreported=state.unreported)
    asked, rounds = (part[0, played.asked[0] >= 0] for part in (played.asked, played.round))
    # `current` is the first replayed round that has a test which this patient has not had.
    current = rounds[~done[asked]].min(initial=len(done))
    within = done.sum() == done[asked[rounds <= current]].sum()
    following = asked[rounds == current]
    as_advised = not len(following) if test < 0 else done[test] or test in following
    return bool(within and as_advised)
