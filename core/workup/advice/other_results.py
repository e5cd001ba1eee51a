"""Results that the model does not read. They still raise red flags, and can stop a rule-out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from workup.advice.answer import Case, Caution, red_flag_name
from workup.advice.cases import case_state
from workup.advice.words import reading_words, result_words
from workup.catalogue import Catalogue, Check, Condition, Criterion, Reading, all_of
from workup.decision import Decisions, State, Stop, decide
from workup.model import Model, OperatingPoint
from workup.wording import diagnosis_name, listed

_Rule = tuple[Criterion, Check]  # as written, and as compiled


@dataclass(frozen=True)
class _Substitute:
    """Another standing result, put in the place of a finding."""

    finding: str
    reading: Reading
    repeat: str | None = None  # the repeat that it fills, if any

    def into(self, case: Case) -> Case:
        return replace(case, readings={**case.readings, self.finding: self.reading})


@dataclass(frozen=True)
class RaisedFlag:
    number: int  # in the catalogue's `red_flags`
    conditions: tuple[Condition, ...]  # those of its conditions that hold
    results: tuple[str, ...]  # in words, each result by which one does
    by_results_in_use: bool


def raised_flags(model: Model, case: Case, state: State) -> list[RaisedFlag]:
    """The red flags that any standing results raise.

    One that the results in use do not raise is left out once a clinician has acknowledged it.
    """
    if not model.rules.red_flags:
        return []
    repeats = _repeats_as_first_results(model, case)
    substitutes = [*_other_results(case), *repeats]
    cases = [case, *(each.into(case) for each in substitutes)]
    states, found = case_state(model, *cases) if substitutes else state, []
    for number, checks in enumerate(model.rules.red_flags):
        # A flag that names a repeat tells the samples apart itself, so they keep their places.
        named = {model.catalogue.columns[column] for check in checks for column in _columns(check)}
        rows = [0, *(row for row, each in enumerate(substitutes, 1) if each.repeat not in named)]
        tried = states.take(np.array(rows)) if substitutes else state
        flag = _raised(model, number, [cases[row] for row in rows], tried)
        if flag and (flag.by_results_in_use or not _names(model, flag) <= case.acknowledged):
            found.append(flag)
    return found


def _raised(model: Model, number: int, cases: list[Case], states: State) -> RaisedFlag | None:
    """Conditions on one finding must hold for one result. Others may hold for any samples."""
    catalogue, groups = model.catalogue, defaultdict[frozenset[int], list[_Rule]](list)
    for rule in zip(catalogue.red_flags[number].when, model.rules.red_flags[number], strict=True):
        groups[_columns(rule[1])].append(rule)
    conditions, results, in_use = [], [], True
    for rules in groups.values():
        held, _ = all_of([check.judge(states.values, states.bounds) for _, check in rules])
        if not held.any():
            return None
        in_use &= bool(held[0])
        for criterion, check in rules:
            for condition, each in zip(criterion.alternatives, check.comparisons, strict=True):
                for row in np.flatnonzero(held & each.judge(states.values, states.bounds)[0]):
                    conditions.append(condition)
                    results += _results_behind(catalogue, condition, cases[row])
    conditions, results = list(dict.fromkeys(conditions)), list(dict.fromkeys(results))
    return RaisedFlag(number, tuple(conditions), tuple(results), in_use)


def _results_behind(catalogue: Catalogue, condition: Condition, case: Case) -> list[str]:
    readings = {name: case.readings.get(name) for name in catalogue.inputs(condition.finding)}
    return [result_words(catalogue, name, each) for name, each in readings.items() if each]


def _columns(check: Check) -> frozenset[int]:
    return frozenset(column for each in check.comparisons for column in each.columns)


def _names(model: Model, flag: RaisedFlag) -> set[str]:
    message = model.catalogue.red_flags[flag.number].message
    return {red_flag_name(message, each) for each in flag.results}


def objections_to(
    model: Model, point: OperatingPoint, case: Case, decisions: Decisions
) -> tuple[Stop, list[Caution]] | None:
    """Why the answer in `decisions` cannot stand beside the work-up's other results, if so."""
    if decisions.test[0] >= 0 or not decisions.conclusive[0]:
        return None
    catalogue = model.catalogue
    rules_out = decisions.diagnosis[0] != model.rules.positive
    unreadable = [
        Caution(
            code="unreadable_result",
            finding=name,
            message=f"A newer result for {catalogue.finding_title(name)} could not be read. "
            "Look it up and enter it, or retract it.",
        )
        for name in catalogue.columns
        if rules_out and name in case.unreadable
    ]
    if (rules_out or not catalogue.has_dispositions) and (
        disagreeing := list(_disagreements(model, point, case, decisions))
    ):
        return Stop.RESULTS_DISAGREE, [*disagreeing, *unreadable]
    return (Stop.UNREADABLE_RESULT, unreadable) if unreadable else None


def _disagreements(
    model: Model, point: OperatingPoint, case: Case, decisions: Decisions
) -> Iterator[Caution]:
    catalogue = model.catalogue
    substitutes = [*_other_results(case), *_repeats_passed_over(model, point, case, decisions)]
    if not substitutes:
        return
    instead = decide(model, point, case_state(model, *(each.into(case) for each in substitutes)))
    agrees = instead.diagnosis == decisions.diagnosis[0]
    outcome = "would give another diagnosis"
    if catalogue.has_dispositions:
        outcome = "would not allow this diagnosis"
        if catalogue.positive is not None:
            agrees = instead.diagnosis != model.rules.positive
            outcome = f"would not rule out {diagnosis_name(catalogue, catalogue.positive)}"
        agrees &= (instead.test < 0) & instead.conclusive
    values = defaultdict[str, list[str]](list)
    for each, agreed in zip(substitutes, agrees, strict=True):
        if not agreed:
            values[each.finding].append(reading_words(catalogue, each.finding, each.reading))
    for name, others in values.items():
        reading = case.readings.get(name)
        used = reading_words(catalogue, name, reading) if reading else "missing"
        yield Caution(
            code="results_disagree",
            finding=name,
            message=f"{catalogue.finding_title(name)} is {used} in the result in use, but was "
            f"also {listed(others)} in this work-up, which {outcome}.",
        )


def _other_results(case: Case) -> Iterator[_Substitute]:
    for name, readings in case.others.items():
        for reading in dict.fromkeys(readings):
            if reading != case.readings.get(name):
                yield _Substitute(name, reading)


def _repeats_as_first_results(model: Model, case: Case) -> list[_Substitute]:
    """A rule on a finding is also a rule on each later sample of it."""
    return [
        _Substitute(repeat.original, reading, name)
        for name, repeat in model.catalogue.repeats.items()
        for reading in (case.readings.get(name), *case.others.get(name, ()))
        if reading is not None
    ]


def _repeats_passed_over(
    model: Model, point: OperatingPoint, case: Case, decisions: Decisions
) -> list[_Substitute]:
    """The probabilities read every repeat, but a protocol may have ended before it asks for one."""
    catalogue, route = model.catalogue, decisions.plan.route
    if route is None or (protocol := model.protocol(point)) is None:
        return []
    steps = (step for step, way in zip(protocol.steps, route.taken[0], strict=True) if way >= 0)
    asked = {name for step in steps for name in step.order}
    return [
        each
        for each in _repeats_as_first_results(model, case)
        if catalogue.test_of[str(each.repeat)].name not in asked
    ]
