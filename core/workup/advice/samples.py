"""A patient as they would look with each of the work-up's other results in use."""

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
    """Another standing result, put in the place of a finding."""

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
        """For each of a rule's conditions, the rows by which it holds. None if one does not.

        Conditions on one finding must hold for one result. Others may hold for any samples.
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
    """Every standing result that bears on a rule with these conditions."""
    named = {model.catalogue.columns[column] for check in checks for column in _columns(check)}
    cases = [
        each.into(case)
        for each in (*other_results(case), *repeats_as_first_results(model, case))
        # A rule that names a repeat tells the samples apart itself, so they keep their places.
        if each.finding in named and each.repeat not in named
    ]
    return Samples([case, *cases], case_state(model, case, *cases) if cases else state)


def other_results(case: Case) -> Iterator[Substitute]:
    for name, readings in case.others.items():
        for reading in dict.fromkeys(readings):
            if reading != case.readings.get(name):
                yield Substitute(name, reading)


def repeats_as_first_results(model: Model, case: Case) -> list[Substitute]:
    """A rule on a finding is also a rule on each later sample of it."""
    return [
        Substitute(repeat.original, reading, name)
        for name, repeat in model.catalogue.repeats.items()
        for reading in (case.readings.get(name), *case.others.get(name, ()))
        if reading is not None
    ]


def _columns(check: Check) -> frozenset[int]:
    return frozenset(column for each in check.comparisons for column in each.columns)
