"""Variants of a patient, each with one result replaced by another result of the work-up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from workup.advice.answer import Case
from workup.advice.cases import case_state
from workup.advice.words import result_words
from workup.arrays import Bools
from workup.catalogue import Catalogue, Check, Condition, Reading, all_of
from workup.decision import State
from workup.model import Model


@dataclass(frozen=True)
class Substitute:
    """Another valid result, used in place of a finding's current one."""

    finding: str
    reading: Reading
    repeat: str | None = None  # the repeat that it fills, if any

    def into(self, case: Case) -> Case:
        return replace(case, readings={**case.readings, self.finding: self.reading})


@dataclass(frozen=True)
class Samples:
    """Row 0 holds the results in use, and each later row has one of them replaced."""

    cases: list[Case]
    states: State

    def meeting(self, checks: list[Check]) -> list[Bools] | None:
        """For each of a rule's conditions, the rows in which it holds, or None if any never holds.

        Conditions on the same finding must hold for the same result. Conditions on different
        findings may hold in different rows.
        """
        groups = defaultdict[frozenset[int], list[tuple[Bools, Bools]]](list)
        for check in checks:
            groups[_columns(check)].append(check.judge(self.states.values, self.states.bounds))
        held = [all_of(groups[_columns(check)])[0] for check in checks]
        return held if all(rows.any() for rows in held) else None

    def results_behind(self, catalogue: Catalogue, condition: Condition, row: int) -> list[str]:
        readings = self.cases[row].readings
        found = {name: readings.get(name) for name in catalogue.inputs(condition.finding)}
        return [result_words(catalogue, name, each) for name, each in found.items() if each]


def samples_for(model: Model, case: Case, state: State, checks: Iterable[Check]) -> Samples:
    """A variant of the patient for each valid result that these conditions could read."""
    named = {model.catalogue.columns[column] for check in checks for column in _columns(check)}
    cases = [
        each.into(case)
        for each in (*other_results(case), *repeats_as_first_results(model, case))
        # If the rule names a repeat, it already distinguishes the samples, so they are not swapped.
        if each.finding in named and each.repeat not in named
    ]
    return Samples([case, *cases], case_state(model, case, *cases) if cases else state)


def other_results(case: Case) -> Iterator[Substitute]:
    for name, readings in case.others.items():
        for reading in dict.fromkeys(readings):
            if reading != case.readings.get(name):
                yield Substitute(name, reading)


def repeats_as_first_results(model: Model, case: Case) -> list[Substitute]:
    """Each repeat as a substitute for its first result, since a rule also covers later samples."""
    return [
        Substitute(repeat.original, reading, name)
        for name, repeat in model.catalogue.repeats.items()
        for reading in (case.readings.get(name), *case.others.get(name, ()))
        if reading is not None
    ]


def _columns(check: Check) -> frozenset[int]:
    return frozenset(column for each in check.comparisons for column in each.columns)
