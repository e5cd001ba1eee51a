"""A work-up's other results, which the model does not read.

Clinical rules and rule-outs are still checked against them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from workup.advice.answer import Case, Caution, red_flag_name
from workup.advice.cases import case_state
from workup.advice.samples import Substitute, other_results, repeats_as_first_results, samples_for
from workup.advice.words import reading_words, result_words
from workup.catalogue import Catalogue, Condition, Reading
from workup.decision import Decisions, State, Stop, decide
from workup.model import Model, OperatingPoint
from workup.wording import diagnosis_name, listed


@dataclass(frozen=True)
class RaisedFlag:
    number: int  # the flag's index in the catalogue's `red_flags`
    conditions: tuple[Condition, ...]  # the flag's conditions that hold
    results: tuple[str, ...]  # in words, each result that meets one of those conditions
    by_results_in_use: bool


def raised_flags(model: Model, case: Case, state: State) -> list[RaisedFlag]:
    """The red flags that any valid result raises.

    A flag raised only by results that the model does not read is dropped once a clinician has
    acknowledged it.
    """
    if case.aged_out:
        others = {name: (*case.others.get(name, ()), *old) for name, old in case.aged_out.items()}
        case = replace(case, others={**case.others, **others})
    flags = (_raised(model, case, state, number) for number in range(len(model.rules.red_flags)))
    return [
        flag
        for flag in flags
        if flag and (flag.by_results_in_use or not _names(model, flag) <= case.acknowledged)
    ]


def heeding_every_result(model: Model, case: Case, state: State, flags: list[RaisedFlag]) -> State:
    """The state, updated by applying the clinical rules to every valid result of the work-up."""
    rules = model.rules
    if flags:
        raised = np.isin(np.arange(len(rules.red_flags)), [flag.number for flag in flags])
        state = replace(state, flagged=raised[None])
    if not (case.others or rules.has_repeats):
        return state
    contraindicated, mandated = np.zeros_like(state.paid), np.zeros_like(state.paid)
    for test, check in rules.contraindications:
        states = samples_for(model, case, state, [check]).states
        contraindicated[0, test] |= check.suspected(states.values, states.bounds).any()
    for test, checks in rules.must_order:
        mandated[0, test] |= samples_for(model, case, state, checks).meeting(checks) is not None
    return replace(state, contraindicated=contraindicated, mandated=mandated)


def _raised(model: Model, case: Case, state: State, number: int) -> RaisedFlag | None:
    catalogue, checks = model.catalogue, model.rules.red_flags[number]
    samples, conditions, results = samples_for(model, case, state, checks), [], []
    if (held := samples.meeting(checks)) is None:
        return None
    values, bounds = samples.states.values, samples.states.bounds
    for criterion, check, rows in zip(catalogue.red_flags[number].when, checks, held, strict=True):
        for condition, each in zip(criterion.alternatives, check.comparisons, strict=True):
            for row in np.flatnonzero(rows & each.judge(values, bounds)[0]).tolist():
                conditions.append(condition)
                results += samples.results_behind(catalogue, condition, row)
    conditions, results = list(dict.fromkeys(conditions)), list(dict.fromkeys(results))
    return RaisedFlag(number, tuple(conditions), tuple(results), all(rows[0] for rows in held))


def _names(model: Model, flag: RaisedFlag) -> set[str]:
    message = model.catalogue.red_flags[flag.number].message
    return {red_flag_name(message, each) for each in flag.results}


def still_acknowledged(
    catalogue: Catalogue, acknowledged: Iterable[str], new: Iterable[tuple[str, Reading]]
) -> tuple[str, ...]:
    """The acknowledgements that still apply.

    A new sample raises its flag again, even if it has the value that was acknowledged.
    """
    raised_anew = {
        red_flag_name(flag.message, result_words(catalogue, name, reading))
        for finding, reading in new
        for name in (finding, catalogue.original(finding))
        for flag in catalogue.red_flags
    }
    return tuple(name for name in acknowledged if name not in raised_anew)


def objections_to(
    model: Model, point: OperatingPoint, case: Case, decisions: Decisions
) -> tuple[Stop, list[Caution]] | None:
    """Warnings for the work-up's other results that contradict the answer in `decisions`."""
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
    substitutes = [
        *other_results(case),
        *_strays_as_repeats(catalogue, case),
        *_repeats_passed_over(model, point, case, decisions),
    ]
    if not substitutes:
        return
    states = case_state(model, *(each.into(case) for each in substitutes))
    # Whichever result is read, the same tests are contraindicated.
    barred = np.repeat(decisions.options.contraindicated, len(substitutes), axis=0)
    instead = decide(model, point, replace(states, contraindicated=barred))
    agrees = instead.diagnosis == decisions.diagnosis[0]
    outcome = "would give another diagnosis"
    if catalogue.has_dispositions:
        outcome = "would not allow this diagnosis"
        if catalogue.positive is not None:
            agrees = instead.diagnosis != model.rules.positive
            outcome = f"would not rule out {diagnosis_name(catalogue, catalogue.positive)}"
        agrees &= (instead.test < 0) & instead.conclusive
    values = defaultdict[str, list[str]](list)
    shown = set[tuple[str, Reading]]()
    for each, agreed in zip(substitutes, agrees, strict=True):
        if not agreed and (sample := (catalogue.original(each.finding), each.reading)) not in shown:
            shown.add(sample)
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


def _strays_as_repeats(catalogue: Catalogue, case: Case) -> list[Substitute]:
    """Substitute each sample taken outside every window for the repeat, as it may show a rise."""
    return [
        Substitute(name, reading)
        for name, repeat in catalogue.repeats.items()
        if case.readings.get(name) is not None
        for reading in dict.fromkeys(case.others.get(repeat.original, ()))
        if reading not in (case.readings[name], *case.others.get(name, ()))
    ]


def _repeats_passed_over(
    model: Model, point: OperatingPoint, case: Case, decisions: Decisions
) -> list[Substitute]:
    """Substitute for the first result each known repeat that the protocol never ordered.

    The classifier reads every repeat, so this is needed only for protocols.
    """
    catalogue, route = model.catalogue, decisions.plan.route
    if route is None or (protocol := model.protocol(point)) is None:
        return []
    steps = (step for step, way in zip(protocol.steps, route.taken[0], strict=True) if way >= 0)
    asked = {name for step in steps for name in step.order}
    return [
        each
        for each in repeats_as_first_results(model, case)
        if catalogue.test_of[str(each.repeat)].name not in asked
    ]
