"""Takes arrays of patients through a protocol, as far as their results allow.

A condition holds, fails, or is open because a finding is missing or is only a bound. An open
condition is never taken for false: if it could change where a patient goes, `if_missing` applies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue import Catalogue, Ranges, Rules, all_of, any_of, compare, compile_comparison
from workup.protocol.checks import tests_ordered
from workup.protocol.schema import AnyClause, Clause, Protocol, Step
from workup.protocol.scores import CompiledScore


class Doubt(StrEnum):
    """Why a finding leaves a condition open. Each value completes a sentence about it."""

    MISSING = "is missing"
    BOUND = "is only a bound"
    NO_RESULT = "cannot be worked out from these results"
    BETWEEN_BANDS = "lies between two bands of the score"


@dataclass(frozen=True)
class Route:
    """How far each of n patients has come. Steps are numbered as they are written."""

    step: Ints  # (n,): where the patient waits or has ended
    taken: Ints  # (n, steps): the index in `Step.exits` of the exit taken, or -1
    wanted: Bools  # (n, T): the tests that the step waits for; none once the protocol has ended
    prerequisites: Bools  # (n, T): the outstanding prerequisites of the wanted tests
    on_order: Bools  # (n, T)
    answer: Ints  # (n,): the diagnosis, or -1 for a patient who waits or is referred
    lacking: Ints  # (n,): if `if_missing` ended the route, a test that could have avoided that

    @property
    def ended(self) -> Bools:
        return np.asarray(~self.wanted.any(axis=1))

    def take(self, rows: Rows) -> Self:
        return replace(self, **{name: part[rows] for name, part in vars(self).items()})


class CompiledProtocol:
    """A faultless protocol, with its names resolved in a completed catalogue."""

    def __init__(self, protocol: Protocol, catalogue: Catalogue) -> None:
        self.written, self.catalogue, self.rules = protocol, catalogue, Rules(catalogue)
        self.names, self.steps = list(protocol.steps), list(protocol.steps.values())
        self.working_order = [self.names.index(name) for name in protocol.in_working_order()]
        ordered = tests_ordered(protocol, catalogue)
        self.ordered: Bools = np.array([ordered[name] for name in self.names])
        # (steps, T): the tests that each step orders or reads. A step can read a free test or a
        # prerequisite without ordering it, and that test may not be done yet.
        self._needs = np.zeros_like(self.ordered)
        for number, step in enumerate(self.steps):
            read = (name for clause in step.clauses for name in protocol.findings_read(clause))
            columns = (column for name in read for column in catalogue.inputs(name))
            tests = (*step.order, *(catalogue.test_of[column].name for column in columns))
            self._needs[number, [catalogue.test_index[name] for name in tests]] = True
        self._comparisons = {
            clause: compile_comparison(catalogue, clause.condition)
            for step in self.steps
            for clause in step.clauses
            if clause.score is None
        }
        self._scores = {
            name: CompiledScore(items, catalogue) for name, items in protocol.scores.items()
        }

    def follow(
        self, values: Floats, bounds: Ints | None, closed: Bools, on_order: Bools | None = None
    ) -> Route:
        """Take each patient as far as their results allow.

        `closed` (n, T) marks the tests from which no more results will come.
        """
        count = len(values)
        answer, lacking = np.full((2, count), -1)
        taken = np.full((count, len(self.steps)), -1)
        wanted, none = np.zeros((2, *closed.shape), bool)
        on_order = none if on_order is None else on_order
        route = Route(np.zeros(count, int), taken, wanted, none, on_order, answer, lacking)
        for number in self.working_order:
            here = np.flatnonzero(route.step == number)
            route.wanted[here] = self._needs[number] & ~closed[here]
            if len(rows := here[~route.wanted[here].any(axis=1)]):
                self._leave(route, number, rows, values[rows], _part(bounds, rows))
        return replace(route, prerequisites=self.rules.with_prerequisites(wanted, closed) & ~wanted)

    def judge(
        self, clause: Clause | AnyClause, values: Floats, bounds: Ints | None
    ) -> tuple[Bools, Bools]:
        """Two (n,) masks: who surely meets the condition, and who surely fails it."""
        if isinstance(clause, AnyClause):
            return any_of([self.judge(each, values, bounds) for each in clause.alternatives])
        if clause.score is None:
            return self._comparisons[clause].judge(values, bounds)
        points = self.score(clause.score, values, bounds)
        return compare(points, clause.op, tuple(map(float, clause.value)))

    def score(self, name: str, values: Floats, bounds: Ints | None) -> Ranges:
        """The fewest and the most points that each patient can have."""
        return self._scores[name].total(values, bounds)

    def open_findings(
        self, step: Step, values: Floats, bounds: Ints | None
    ) -> dict[tuple[str, Doubt], Bools]:
        """Maps each (finding, doubt) to the (n,) patients whose branch it leaves undecided.

        A derived finding is named only if its inputs are not the cause.
        """
        found: dict[tuple[str, Doubt], Bools] = {}
        for branch, possible in zip(step.then, self._possible(step, values, bounds), strict=True):
            for criterion in branch.when:
                undecided = possible & ~self.judge(criterion, values, bounds)[0]
                for clause in criterion.alternatives:
                    for name, unsettled in self._unsettled(clause, values, bounds).items():
                        for key, rows in self._doubts(name, values, bounds):
                            found[key] = undecided & unsettled & rows | found.get(key, False)
        return found

    def _unsettled(self, clause: Clause, values: Floats, bounds: Ints | None) -> dict[str, Bools]:
        is_open = ~np.logical_or(*self.judge(clause, values, bounds))
        if clause.score is None:
            return {str(clause.finding): is_open}
        findings = self._scores[clause.score].open_findings(values, bounds)
        return {name: rows & is_open for name, rows in findings.items()}

    def _doubts(
        self, name: str, values: Floats, bounds: Ints | None
    ) -> Iterator[tuple[tuple[str, Doubt], Bools]]:
        """Each reason why this finding may leave a condition undecided, and for which patients."""
        inputs = self.catalogue.inputs(name)
        columns = [self.catalogue.column_index[each] for each in inputs]
        missing = np.isnan(values[:, columns])
        complete = ~missing.any(axis=1)
        bound = np.zeros_like(missing) if bounds is None else bounds[:, columns] != 0
        for place, column in enumerate(inputs):
            yield (column, Doubt.MISSING), missing[:, place]
            yield (column, Doubt.BOUND), bound[:, place] & complete
        exact = np.asarray(complete & ~bound.any(axis=1))
        if formula := self.catalogue.formulas.get(name):
            has_result = formula.ranges(values, bounds).known
            yield (name, Doubt.NO_RESULT), exact & ~has_result
            exact &= has_result
        yield (name, Doubt.BETWEEN_BANDS), exact

    def _leave(
        self, route: Route, number: int, rows: Ints, values: Floats, bounds: Ints | None
    ) -> None:
        step, catalogue = self.steps[number], self.catalogue
        possible = self._possible(step, values, bounds)
        destinations = [branch.destination for branch in step.then]
        same = np.array([[a == b for a in destinations] for b in destinations])
        # The last possible branch has a condition that certainly holds, so no later one is reached.
        certain = len(possible) - 1 - possible[::-1].argmax(axis=0)
        open_ = (possible.T & ~same[certain]).any(axis=1)
        taken = route.taken[rows, number] = np.where(open_, len(possible), certain)
        for place, way in enumerate(step.exits):
            if way.go is not None:
                route.step[rows[taken == place]] = self.names.index(way.go)
            elif way.answer is not None:
                route.answer[rows[taken == place]] = catalogue.labels.index(way.answer)
        if step.if_missing.go is None and open_.any():
            for (name, doubt), who in reversed(self.open_findings(step, values, bounds).items()):
                if doubt in (Doubt.MISSING, Doubt.BOUND):
                    test = catalogue.test_index[catalogue.test_of[name].name]
                    route.lacking[rows[who & open_]] = test

    def _possible(self, step: Step, values: Floats, bounds: Ints | None) -> Bools:
        """(branches, n): the branches that could be the first to hold."""
        possible = np.zeros((len(step.then), len(values)), bool)
        undecided = np.ones(len(values), bool)
        for place, branch in enumerate(step.then):
            met, unmet = all_of([self.judge(clause, values, bounds) for clause in branch.when])
            possible[place] = undecided & ~unmet
            undecided &= ~met
        return possible


def _part(bounds: Ints | None, rows: Ints) -> Ints | None:
    return None if bounds is None else bounds[rows]
