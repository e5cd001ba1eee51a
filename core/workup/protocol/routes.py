"""Takes arrays of patients through a protocol, as far as their results allow.

A condition holds, fails, or is open because a finding is missing or is only a bound. An open
condition is never taken for false: if it could change where a patient goes, `if_missing` applies.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue import Catalogue, Check, Condition, Rules, compile_check
from workup.protocol.checks import tests_ordered
from workup.protocol.schema import Clause, Protocol, ScoreItem, Step

_DECIMALS = 9  # of a score, so that 0.1 + 0.2 points make 0.3


@dataclass(frozen=True)
class Route:
    """How far each of n patients has come. Steps are numbered as they are written."""

    step: Ints  # (n,): where the patient waits or has ended
    taken: Ints  # (n, steps): the place in `Step.exits` by which each step was left, or -1
    wanted: Bools  # (n, T): the tests that the step waits for; none once the protocol has ended
    prerequisites: Bools  # (n, T): the tests that those still wait for
    on_order: Bools  # (n, T)
    answer: Ints  # (n,): the diagnosis, or -1 for a patient who waits or is referred
    lacking: Ints  # (n,): if `if_missing` ended it, a test whose result could have settled it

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
        # (steps, T). A test that is only read is a free one or a prerequisite, which may be undone.
        self._needs = np.zeros_like(self.ordered)
        for number, step in enumerate(self.steps):
            read = (name for clause in step.clauses for name in protocol.findings_read(clause))
            tests = (*step.order, *(catalogue.test_of[name].name for name in read))
            self._needs[number, [catalogue.test_index[name] for name in tests]] = True
        self._checks: dict[Condition | Clause, Check] = {}

    def follow(
        self, values: Floats, bounds: Ints | None, closed: Bools, on_order: Bools | None = None
    ) -> Route:
        """`closed` (n, T) marks the tests from which nothing more will come."""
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

    def judge(self, clause: Clause, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
        """(n,) each: who surely meets it, and who surely does not."""
        if clause.score is None:
            return self._check(clause).judge(values, bounds)
        check = Check(-1, -1, clause.op, tuple(map(float, clause.value)))
        return check.judge_range(*self.score(clause.score, values, bounds))

    def score(self, name: str, values: Floats, bounds: Ints | None) -> tuple[Floats, Floats]:
        """(n,) each: the fewest and the most points that the patient can have."""
        by_findings: dict[frozenset[str], list[ScoreItem]] = {}
        for item in self.written.scores[name]:
            by_findings.setdefault(frozenset(c.finding for c in item.when), []).append(item)
        total = np.zeros((2, len(values)))
        for findings, items in by_findings.items():
            ends = self._points(items, values, bounds)
            if len(findings) == 1 < len(items) and len(rows := np.flatnonzero(ends[0] < ends[1])):
                ends[:, rows] = self._points_of_bands(items, values[rows], _part(bounds, rows))
            total += ends
        low, high = total.round(_DECIMALS)
        return low, high

    def open_findings(self, step: Step, values: Floats, bounds: Ints | None) -> dict[str, Bools]:
        """For each finding that the step reads, (n,) those for whom it leaves a branch open."""
        found: dict[str, Bools] = {}
        for branch, possible in zip(step.then, self._possible(step, values, bounds), strict=True):
            for clause in branch.when:
                undecided = possible & ~self.judge(clause, values, bounds)[0]
                items = self.written.scores[clause.score] if clause.score else ()
                for each in [c for item in items for c in item.when] or [clause.condition]:
                    unknown = ~np.logical_or(*self._check(each).judge(values, bounds))
                    found[each.finding] = undecided & unknown | found.get(each.finding, False)
        return found

    def _leave(
        self, route: Route, number: int, rows: Ints, values: Floats, bounds: Ints | None
    ) -> None:
        step, catalogue = self.steps[number], self.catalogue
        possible = self._possible(step, values, bounds)
        destinations = [branch.destination for branch in step.then]
        same = np.array([[a == b for a in destinations] for b in destinations])
        # The last branch that is possible is the one that surely holds.
        certain = len(possible) - 1 - possible[::-1].argmax(axis=0)
        open_ = (possible.T & ~same[certain]).any(axis=1)
        taken = route.taken[rows, number] = np.where(open_, len(possible), certain)
        for place, way in enumerate(step.exits):
            if way.go is not None:
                route.step[rows[taken == place]] = self.names.index(way.go)
            elif way.answer is not None:
                route.answer[rows[taken == place]] = catalogue.labels.index(way.answer)
        if step.if_missing.go is None and open_.any():
            for name, who in reversed(self.open_findings(step, values, bounds).items()):
                test = catalogue.test_index[catalogue.test_of[name].name]
                route.lacking[rows[who & open_]] = test

    def _possible(self, step: Step, values: Floats, bounds: Ints | None) -> Bools:
        """(branches, n): the branches that could be the first to hold."""
        possible = np.zeros((len(step.then), len(values)), bool)
        undecided = np.ones(len(values), bool)
        for place, branch in enumerate(step.then):
            met, unmet = _all([self.judge(clause, values, bounds) for clause in branch.when])
            possible[place] = undecided & ~unmet
            undecided &= ~met
        return possible

    def _points(self, items: list[ScoreItem], values: Floats, bounds: Ints | None) -> Floats:
        """(2, n): the least and the most, taking each open item on its own."""
        ends = np.zeros((2, len(values)))
        for item in items:
            met, unmet = _all([self._check(each).judge(values, bounds) for each in item.when])
            least, most = (met, ~unmet) if item.points > 0 else (~unmet, met)
            ends += item.points * np.array([least, most])
        return ends

    def _points_of_bands(
        self, items: list[ScoreItem], values: Floats, bounds: Ints | None
    ) -> Floats:
        """As `_points`, for items on one finding. Bands of age, for one, exclude each other.

        So the items are tried at each limit that they name, and just either side of it.
        """
        checks = [self._check(condition) for item in items for condition in item.when]
        limits, column = np.concatenate([check.limits for check in checks]), checks[0].column
        tried = np.concatenate([np.nextafter(limits, end) for end in (limits, -np.inf, np.inf)])
        if levels := self.catalogue.finding(items[0].when[0].finding).levels:
            tried = np.arange(len(levels), dtype=float)
        points = self._points(items, np.repeat(tried[:, None], values.shape[1], axis=1), None)[0]
        excluded = np.array([Check(column, -1, "==", (x,)).judge(values, bounds)[1] for x in tried])
        allowed = np.where(excluded, np.nan, points[:, None])
        return np.array([np.nanmin(allowed, axis=0), np.nanmax(allowed, axis=0)])

    def _check(self, written: Condition | Clause) -> Check:
        if written not in self._checks:
            condition = written.condition if isinstance(written, Clause) else written
            self._checks[written] = compile_check(self.catalogue, condition)
        return self._checks[written]


def _all(verdicts: list[tuple[Bools, Bools]]) -> tuple[Bools, Bools]:
    """Who surely meets every condition, and who surely fails one."""
    met, unmet = ([verdict[side] for verdict in verdicts] for side in range(2))
    return np.logical_and.reduce(met, dtype=bool), np.logical_or.reduce(unmet, dtype=bool)


def _part(bounds: Ints | None, rows: Ints) -> Ints | None:
    return None if bounds is None else bounds[rows]
