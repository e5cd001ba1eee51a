"""Checks a well-formed protocol against its catalogue."""

import graphlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from workup.arrays import Bools
from workup.catalogue import (
    AnyOf,
    Catalogue,
    Condition,
    Finding,
    Place,
    Rules,
    check_condition,
    match_key,
)
from workup.errors import suggestion
from workup.protocol.bands import bands_of, gaps, overlaps
from workup.protocol.schema import AnyClause, Clause, Outcome, Protocol, Step
from workup.protocol.windows import late_repeats


class Fault(NamedTuple):
    place: Place
    message: str


def faults(protocol: Protocol, catalogue: Catalogue) -> list[Fault]:
    """The faults of the first check that finds any, since each check relies on earlier ones."""
    return (
        list(_unknown_or_unusable(protocol, catalogue))
        or list(_overlapping_bands(protocol, catalogue))
        or list(_loop(protocol))
        or list(_unordered_tests(protocol, catalogue))
        or list(_missed_windows(protocol, catalogue))
    )


def never_used(protocol: Protocol) -> Iterator[Fault]:
    """The parts of a faultless protocol that no patient can reach."""
    used = reachable(protocol)
    for name, step in protocol.steps.items():
        if name not in used.steps:
            yield Fault(("steps", name), f"no branch leads to the step '{name}'")
        elif (count := len(used.steps[name].then)) < len(step.then):
            yield Fault(("steps", name, "then", count), "this branch follows one without 'when'")
        elif not step.clauses and "if_missing" in step.model_fields_set:
            yield Fault(
                ("steps", name, "if_missing"),
                "'if_missing' never applies in a step with no condition, even if a test is missing",
            )
    for name in protocol.scores:
        if name not in used.scores:
            yield Fault(("scores", name), f"no step reads the score '{name}'")


def gaps_between_bands(protocol: Protocol, catalogue: Catalogue) -> Iterator[Fault]:
    """The first gap of each score and finding into which a result can fall."""
    for name, items in protocol.scores.items():
        for bands in bands_of(items, catalogue):
            finding = catalogue.finding(bands[0].finding)
            decimals = 0 if finding.whole_number else finding.decimals
            if gap := next((gap for gap in gaps(bands) if gap.can_hold(decimals)), None):
                yield Fault(
                    ("scores", name, gap.above.row),
                    f"'{bands[0].finding}' can lie between the bands that end at "
                    f"{gap.below.high:.12g} and start at {gap.above.low:.12g}. It then counts as "
                    "either of them, and 'if_missing' applies where that matters. To round it as "
                    "the bands are printed, give the finding its 'decimals' in the catalogue",
                )


def reachable(protocol: Protocol) -> Protocol:
    """The protocol without the parts that are never used."""
    reached, kept = {next(iter(protocol.steps))}, {}
    for name in protocol.in_working_order():
        if name in reached:
            step = protocol.steps[name]
            last = [bool(branch.when) for branch in step.then].index(False)
            kept[name] = step.model_copy(update={"then": step.then[: last + 1]})
            reached.update(way.go for way in kept[name].exits if way.go)
    read = {clause.score for step in kept.values() for clause in step.clauses}
    return protocol.model_copy(
        update={
            "steps": {name: kept[name] for name in protocol.steps if name in kept},
            "scores": {name: items for name, items in protocol.scores.items() if name in read},
        }
    )


def tests_ordered(protocol: Protocol, catalogue: Catalogue) -> dict[str, Bools]:
    """For each step, the (T,) tests that are ordered on every route to its branches.

    These include prerequisites, free tests, and tests that the catalogue requires of everyone.
    """
    rules, names = Rules(catalogue), list(catalogue.test_index)
    everyone = np.isin(names, [rule.test for rule in catalogue.must_order if not rule.when])
    ordered = {next(iter(protocol.steps)): rules.root | everyone}
    for name in protocol.in_working_order():
        step = protocol.steps[name]
        had = ordered[name] | np.isin(names, step.order)
        had = ordered[name] = rules.with_free(rules.with_prerequisites(had, np.zeros_like(had)))
        for way in step.exits:
            if way.go:
                ordered[way.go] = ordered.get(way.go, had) & had
    return ordered


def label_of(catalogue: Catalogue, answer: str) -> str | None:
    """The label for an answer, which may give a diagnosis's label or title, in any case."""
    titles = {match_key(catalogue.diagnosis_title(label)): label for label in catalogue.labels}
    labels = {match_key(label): label for label in catalogue.labels}
    return answer if answer in catalogue.labels else (titles | labels).get(match_key(answer))


def _placed(conditions: Sequence[Any]) -> Iterator[tuple[Place, Any]]:
    """Each comparison of a `when`, with its position in the file."""
    for row, each in enumerate(conditions):
        if isinstance(each, AnyOf | AnyClause):
            yield from (((row, "any", *place), inner) for place, inner in _placed(each.any))
        else:
            yield (row,), each


def _unknown_or_unusable(protocol: Protocol, catalogue: Catalogue) -> Iterator[Fault]:
    for name, items in protocol.scores.items():
        for row, item in enumerate(items):
            for place, condition in _placed(item.when):
                if problem := _finding_problem(catalogue, condition):
                    yield Fault(("scores", name, row, "when", *place), problem)
    for name, step in protocol.steps.items():
        for within, problem in _step_problems(protocol, catalogue, name, step):
            if problem:
                yield Fault(("steps", name, *within), problem)


def _step_problems(
    protocol: Protocol, catalogue: Catalogue, name: str, step: Step
) -> Iterator[tuple[Place, str | None]]:
    for place, test in enumerate(step.order):
        if test in catalogue.column_index and test not in catalogue.test_index:
            hint = f"It is a finding of the test '{catalogue.test_of[test].name}'."
            yield ("order", place), f"'{test}' is not a test. {hint}"
        elif test not in catalogue.test_index:
            hint = suggestion(test, catalogue.test_index)
            if test == catalogue.refer_to:
                hint = "A referral means that test, so write 'refer: true' in place of this step."
            yield ("order", place), f"the catalogue has no test '{test}'. {hint}"
    if all(branch.when for branch in step.then):
        yield (
            (),
            f"the step '{name}' has no way out{' if no condition holds' if step.then else ''}. "
            "End its 'then' with a branch that has no 'when', such as {refer: true}",
        )
    for row, branch in enumerate(step.then):
        yield ("then", row), _outcome_problem(protocol, catalogue, branch)
        for within, clause in _placed(branch.when):
            yield ("then", row, "when", *within), _clause_problem(protocol, catalogue, clause)
    yield ("if_missing",), _outcome_problem(protocol, catalogue, step.if_missing)


def _outcome_problem(protocol: Protocol, catalogue: Catalogue, way: Outcome) -> str | None:
    if way.go is not None and way.go not in protocol.steps:
        return f"there is no step '{way.go}'. {suggestion(way.go, protocol.steps)}"
    if way.answer is not None and label_of(catalogue, way.answer) is None:
        return f"there is no diagnosis '{way.answer}'. {suggestion(way.answer, catalogue.labels)}"
    return None


def _clause_problem(protocol: Protocol, catalogue: Catalogue, clause: Clause) -> str | None:
    if clause.score is None:
        return _finding_problem(catalogue, clause.condition)
    if clause.score not in protocol.scores:
        hint = suggestion(clause.score, protocol.scores) if protocol.scores else ""
        return f"'scores' has no '{clause.score}'. {hint}".strip()
    return _value_problem(clause.condition, Finding())


def _finding_problem(catalogue: Catalogue, condition: Condition) -> str | None:
    if (name := condition.finding) not in catalogue.all_findings:
        return f"no test gives the finding '{name}'. {suggestion(name, catalogue.all_findings)}"
    return _value_problem(condition, catalogue.finding(name))


def _value_problem(condition: Condition, finding: Finding) -> str | None:
    try:
        check_condition(condition, finding, categorical=False)
    except ValueError as error:
        return str(error)
    return None


def _overlapping_bands(protocol: Protocol, catalogue: Catalogue) -> Iterator[Fault]:
    for name, items in protocol.scores.items():
        for bands in bands_of(items, catalogue):
            for lower, upper in overlaps(bands):
                shared = f"of {upper.low:.12g}"
                if upper.low != lower.high:
                    shared = f"from {upper.low:.12g} to {lower.high:.12g}"
                yield Fault(
                    ("scores", name, max(lower.row, upper.row)),
                    f"two bands of the score '{name}' overlap, so a value {shared} for "
                    f"'{lower.finding}' would get the points of both. "
                    'End one band with "<" where the next starts',
                )


def _loop(protocol: Protocol) -> Iterator[Fault]:
    try:
        protocol.in_working_order()
    except graphlib.CycleError as error:
        names, loop = list(protocol.steps), error.args[1][:0:-1]
        # The likeliest culprit is the branch that leads back to the step written first.
        start = loop.index(min(loop, key=names.index))
        loop = loop[start:] + loop[:start]
        ways = [branch.go for branch in protocol.steps[loop[-1]].then]
        within = ("then", ways.index(loop[0])) if loop[0] in ways else ("if_missing",)
        yield Fault(
            ("steps", loop[-1], *within),
            f"these steps form a loop: {' → '.join([*loop, loop[0]])}",
        )


def _unordered_tests(protocol: Protocol, catalogue: Catalogue) -> Iterator[Fault]:
    protocol = reachable(protocol)
    for name, ordered in tests_ordered(protocol, catalogue).items():
        for row, branch in enumerate(protocol.steps[name].then):
            for place, clause in _placed(branch.when):
                read = protocol.findings_read(clause)
                tests = {catalogue.test_of[c].name: f for f in read for c in catalogue.inputs(f)}
                reader = f"the score '{clause.score}'" if clause.score else "this condition"
                for test, finding in tests.items():
                    if not ordered[catalogue.test_index[test]]:
                        yield Fault(
                            ("steps", name, "then", row, "when", *place),
                            f"{reader} reads '{finding}', but a patient can get here before the "
                            f"test '{test}' is ordered. Add it to the 'order' of '{name}'",
                        )


def _missed_windows(protocol: Protocol, catalogue: Catalogue) -> Iterator[Fault]:
    for step, test, minutes in late_repeats(reachable(protocol), catalogue):
        yield Fault(
            ("steps", step, "order"),
            f"no patient can have '{test.name}' here. Its window has closed, since the results "
            f"awaited before it take until {minutes:g} minutes after the sample for "
            f"'{test.repeats}'. Order it before the slow tests, or together with them",
        )
