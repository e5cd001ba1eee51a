"""A protocol in words: its steps as a reader sees them, and one patient's way through them."""

from collections.abc import Iterator

import numpy as np

from workup.advice.answer import Caution, Conclusion
from workup.advice.words import (
    comparison_words,
    condition_words,
    either,
    share_words,
    title_at,
    titles,
)
from workup.catalogue import Catalogue, derived_range
from workup.decision import Decisions, State, Stop
from workup.model import Model, OperatingPoint
from workup.protocol import (
    Branch,
    Clause,
    CompiledProtocol,
    Outcome,
    Route,
    Step,
    probabilities_disagree,
)
from workup.wording import diagnosis_name, exact, listed, titles_of_tests

_OBSTACLES = {
    Stop.BUDGET: "a test that it calls for does not fit the budget",
    Stop.MAX_TESTS: "it calls for another test, but the limit on tests is reached",
}


def step_title(protocol: CompiledProtocol, number: int) -> str:
    return f"step {number} ({protocol.names[number]})"


def order_words(catalogue: Catalogue, step: Step) -> str:
    """The tests that a step orders, in words. Empty if it orders nothing."""
    return f"Order {titles_of_tests(catalogue, step.order)}" if step.order else ""


def exit_words(protocol: CompiledProtocol, step: Step) -> list[tuple[str, str]]:
    """For each of the step's exits, when it is taken and what is then done."""
    whens = [
        f"{'Else if' if place else 'If'} {_when(protocol.catalogue, branch)}"
        if branch.when
        else ("Otherwise" if place else "Then")
        for place, branch in enumerate(step.then)
    ] + ["If a missing result could change that"]
    return [(when, _action(protocol, way)) for when, way in zip(whens, step.exits, strict=False)]


def why_by_protocol(
    model: Model,
    protocol: CompiledProtocol,
    state: State,
    decisions: Decisions,
    route: Route,
    conclusion: Conclusion | None,
    disagreement: str | None,
) -> str:
    """What the protocol says now, and then each branch that led there."""
    way = "".join(f" {sentence}" for sentence in _way_so_far(protocol, state, route))
    catalogue, here = model.catalogue, step_title(protocol, route.step[0])
    if conclusion is None:
        return f"{_what_is_ordered(catalogue, decisions, route, here)}{way}"
    if conclusion.conclusive:
        name = diagnosis_name(catalogue, conclusion.guess.label)
        return f"{disagreement or f'{name}, by the protocol.'}{way}"
    opening = "Refer this patient" if conclusion.disposition == "refer" else "Inconclusive"
    settle = f" {conclusion.unsettled_by.message}" if conclusion.unsettled_by else ""
    if not route.ended[0]:
        cause = _OBSTACLES.get(decisions.stop_reason[0], "a test that it calls for cannot be had")
        return f"{opening}: the protocol stops at {here}, since {cause}.{settle}{way}"
    if route.answer[0] < 0:
        return f"{opening}, by the protocol.{way}{settle}"
    cause = "a test that a clinical rule calls for has no result"
    if decisions.checks and decisions.checks.unchecked.any():
        cause = "a red flag could not be excluded"
    if decisions.doubtful[0]:
        subject = _subject(model, route.answer.item(0))
        cause = (
            "all of this patient's results together put the chance of "
            f"{diagnosis_name(catalogue, catalogue.labels[subject])} at "
            f"{100 * decisions.options.probabilities[0, subject]:.3g}%, which does not allow that"
        )
    name = diagnosis_name(catalogue, catalogue.labels[route.answer[0]])
    return f"{opening}: the protocol leads to {name}, but {cause}.{settle}{way}"


def steps_passed(protocol: CompiledProtocol, route: Route) -> list[int]:
    """The patient's steps in order, ending with the present one."""
    left = [number for number, _ in _steps_left(protocol, route)]
    return list(dict.fromkeys([*left, int(route.step[0])]))


def protocol_cautions(
    model: Model, point: OperatingPoint, state: State, decisions: Decisions
) -> Iterator[Caution]:
    """Warn of results that the protocol lacked, and of probabilities that contradict its answer."""
    if (protocol := model.protocol(point)) is None or (route := decisions.plan.route) is None:
        return
    catalogue, done = model.catalogue, decisions.options.done[0]
    skipped: dict[str, str] = {}
    for number, place in _steps_left(protocol, route):
        step, where = protocol.steps[number], step_title(protocol, number)
        skipped |= {test: where for test in step.order if not done[catalogue.test_index[test]]}
        if place == len(step.then):
            for name, gap in _gaps(protocol, step, state).items():
                message = f"{gap}, so at {where} the protocol's rule for missing results applied."
                yield Caution(code="protocol_finding_missing", finding=name, message=message)
    for test, where in skipped.items():
        title = title_at(catalogue, catalogue.test_index[test])
        message = f"The protocol orders {title} at {where}, and it has no result."
        yield Caution(code="protocol_test_missing", test=test, message=message)
    if against := disagreement_words(model, point, decisions):
        yield Caution(code="protocol_disagrees", message=against)


def disagreement_words(model: Model, point: OperatingPoint, decisions: Decisions) -> str | None:
    """A warning if the probabilities contradict the protocol's answer.

    The probabilities use every known result, including results that the protocol ignores.
    """
    if decisions.test[0] >= 0 or not decisions.conclusive[0]:
        return None
    catalogue, given = model.catalogue, decisions.diagnosis
    probabilities = decisions.options.probabilities
    if not probabilities_disagree(probabilities, given, point.losses, model.referral(point))[0]:
        return None
    subject = _subject(model, given.item(0))
    name = diagnosis_name(catalogue, catalogue.labels[subject])
    verdict = "answers" if catalogue.positive is None else "rules in"
    if given[0] != subject:
        verdict = "rules out"
    return (
        f"Check this answer: the protocol {verdict} {name}, but all of this patient's results "
        f"together put its chance at {share_words(probabilities[0, subject])}."
    )


def _subject(model: Model, answer: int) -> int:
    """The diagnosis whose probability to quote.

    Clinicians think in the chance of the illness, and not of its absence.
    """
    return answer if model.catalogue.positive is None else model.rules.positive


def _what_is_ordered(catalogue: Catalogue, decisions: Decisions, route: Route, here: str) -> str:
    wanted, test = np.flatnonzero(route.wanted[0]), decisions.test[0]
    first = "" if test in wanted else f" {title_at(catalogue, test)} must come first."
    return f"At {here}, the protocol calls for {titles(catalogue, wanted)}.{first}"


def _steps_left(protocol: CompiledProtocol, route: Route) -> list[tuple[int, int]]:
    taken = route.taken[0].tolist()
    return [(number, taken[number]) for number in protocol.working_order if taken[number] >= 0]


def _way_so_far(protocol: CompiledProtocol, state: State, route: Route) -> Iterator[str]:
    for number, place in _steps_left(protocol, route):
        step = protocol.steps[number]
        if place == len(step.then):
            facts = list(_gaps(protocol, step, state).values())
        elif step.then[place].when:
            clauses = step.then[place].clauses
            held = (c for c in clauses if protocol.judge(c, state.values, state.bounds)[0][0])
            facts = [_fact(protocol, state, clause, True) for clause in held]
        else:
            facts = list(_why_no_branch_held(protocol, step, state))
        action = _action(protocol, step.exits[place])
        because = f"{listed(list(dict.fromkeys(facts)))}: " if facts else ""
        yield f"At {step_title(protocol, number)}, {because}{action[0].lower()}{action[1:]}."


def _why_no_branch_held(protocol: CompiledProtocol, step: Step, state: State) -> Iterator[str]:
    for branch in step.then:
        failed = (c for c in branch.when if protocol.judge(c, state.values, state.bounds)[1][0])
        if criterion := next(failed, None):
            yield from (_fact(protocol, state, clause, False) for clause in criterion.alternatives)


def _fact(protocol: CompiledProtocol, state: State, clause: Clause, holds: bool) -> str:
    if clause.score is None:
        words = condition_words(protocol.catalogue, clause.condition, holds=holds)
        formula = protocol.catalogue.formulas.get(clause.condition.finding)
        value = formula and derived_range(formula, state.values, state.bounds)
        return f"{words} (it is {value})" if value else words
    (low,), (high,) = protocol.score(clause.score, state.values, state.bounds)
    points = exact(low) if low == high else f"{exact(low)} to {exact(high)}"
    rule = f", which is {comparison_words(clause.op, clause.value)}" if holds else ""
    return f"score {clause.score} is {points}{rule}"


def _gaps(protocol: CompiledProtocol, step: Step, state: State) -> dict[str, str]:
    """The findings that left the step's conditions undecided, each with the reason in words."""
    found = protocol.open_findings(step, state.values, state.bounds)
    return {
        name: f"{protocol.catalogue.finding_title(name)} {doubt}"
        for (name, doubt), (is_open,) in found.items()
        if is_open
    }


def _when(catalogue: Catalogue, branch: Branch) -> str:
    return " and ".join(
        either([_clause_words(catalogue, clause) for clause in criterion.alternatives])
        for criterion in branch.when
    )


def _clause_words(catalogue: Catalogue, clause: Clause) -> str:
    if clause.score is None:
        return condition_words(catalogue, clause.condition)
    return f"score {clause.score} is {comparison_words(clause.op, clause.value)}"


def _action(protocol: CompiledProtocol, way: Outcome) -> str:
    if way.go is not None:
        return f"Go to step {protocol.names.index(way.go)}"
    if way.answer is not None:
        proviso = ", or refer if the probability forbids it" * protocol.written.within_thresholds
        return f"Answer {diagnosis_name(protocol.catalogue, way.answer)}{proviso}"
    return "Refer"
