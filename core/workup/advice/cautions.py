"""Warnings that go with an answer: whatever should make a reader trust it less."""

from collections.abc import Iterator

import numpy as np

from workup.advice.answer import Case, Caution
from workup.advice.explanation import condition_words
from workup.catalogue import as_number
from workup.decision import BUDGET, Decisions, State, play
from workup.model import Model, OperatingPoint


def cautions(
    model: Model, point: OperatingPoint, case: Case, state: State, decisions: Decisions
) -> list[Caution]:
    found = list(_about_values(model, case))
    if decisions.test[0] >= 0:
        found += _unchecked_contraindications(model, case, decisions.test[0])
    else:
        found += _still_pending(model, case, decisions)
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
        if seen and (seen["patients"] == 0 or (level is not None and seen["shares"][level] == 0)):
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
    for condition in test.contraindicated_if:
        if case.readings.get(condition.finding) is None:
            yield Caution(
                code="contraindication_unchecked",
                finding=condition.finding,
                test=test.name,
                message=f"{test.title or test.name} must not be done if "
                f"{condition_words(model.catalogue, condition)}, and that is not known.",
            )


def _still_pending(model: Model, case: Case, decisions: Decisions) -> Iterator[Caution]:
    for test, done in zip(model.catalogue.tests, decisions.view.done[0], strict=True):
        if test.name in case.pending and not done:
            yield Caution(
                code="result_pending",
                test=test.name,
                message=f"The result of {test.title or test.name} is still to come, "
                "and may change this answer.",
            )


def _floor_covers(model: Model, point: OperatingPoint, state: State, decisions: Decisions) -> bool:
    """Whether the tests done are just those that the model would have asked for from the start."""
    if decisions.test[0] < 0 and decisions.stop_reason[0] == BUDGET:
        return False
    if point.policy.graph is not None and decisions.node[0] < 0:
        return False
    done = np.flatnonzero(decisions.view.done[0])
    asked = play(model, point, state.values, state.bounds).asked[0]
    following = asked[len(done)] if len(done) < len(asked) else -1
    unfinished = decisions.test[0] in done
    return set(asked[: len(done)]) == set(done) and (unfinished or following == decisions.test[0])
