"""The answer for one patient: the decision step, put into names and words."""

from dataclasses import replace
from typing import Literal

import numpy as np

from workup.advice.answer import (
    STOP_REASONS,
    Answer,
    Case,
    Caution,
    Conclusion,
    Guess,
    NextTest,
    Obstacle,
)
from workup.advice.cases import case_state, history_of
from workup.advice.cautions import cautions, urgent_cautions
from workup.advice.evidence import gains_of
from workup.advice.explanation import explain, explain_ineligible
from workup.advice.obstacles import awaited_tests, settling_test
from workup.advice.other_results import heeding_every_result, objections_to, raised_flags
from workup.advice.protocol_words import protocol_cautions
from workup.advice.settling import settling_of
from workup.advice.words import round_minutes, round_of
from workup.decision import DISPOSITIONS, Decisions, decide_in_round
from workup.model import Model


def advise(model: Model, case: Case, error_price: float | None = None) -> Answer:
    """The advice for one patient. It is a pure function, so an audit can recompute it."""
    # Throughout this package, every array has a single row, for this patient.
    point, state = model.point(error_price), case_state(model, case)
    history, flags = history_of(model, case, state), raised_flags(model, case, state)
    state = heeding_every_result(model, case, state, flags)
    decisions = decide_in_round(model, point, state, *history)
    objections: list[Caution] = []
    if objected := objections_to(model, point, case, decisions):
        reason, objections = objected
        state = replace(state, objection=np.array([reason]))
        decisions = decide_in_round(model, point, state, *history)
    stopped = decisions.test[0] < 0
    stop_reason = STOP_REASONS[decisions.stop_reason[0]] if stopped else None
    alarms = urgent_cautions(model, case, state, decisions, flags)
    if not decisions.eligible[0]:
        return Answer(
            status="ineligible",
            stop_reason="red_flag" if stop_reason == "red_flag" else None,
            explanation=explain_ineligible(model, state, decisions, flags),
            warnings=alarms,
        )
    probabilities = decisions.options.probabilities[0].tolist()
    node = int(decisions.node[0])
    settling = None if flags else settling_of(model, model.referral(point), state, decisions)
    gains, conclusion = gains_of(decisions, settling), None
    if stopped:
        obstacle = settling_test(model, case, state, decisions, gains, settling)
        conclusion = _conclusion(model, case, decisions, obstacle)
    ending: Literal["diagnosed", "inconclusive"]
    ending = "diagnosed" if decisions.conclusive[0] else "inconclusive"
    return Answer(
        status=ending if stopped else "awaiting_test",
        stop_reason=stop_reason,
        probabilities=dict(zip(model.catalogue.labels, probabilities, strict=True)),
        next=None if stopped else _next_test(model, case, decisions),
        diagnosis=conclusion,
        on_pathway=node >= 0,
        node=node if node >= 0 else None,
        explanation=explain(
            model,
            point,
            case,
            state,
            decisions,
            conclusion=conclusion,
            gains=gains,
            flags=flags,
            objections=objections,
        ),
        warnings=[
            *alarms,
            *objections,
            *protocol_cautions(model, point, state, decisions),
            *cautions(model, point, case, state, decisions),
        ],
    )


def _next_test(model: Model, case: Case, decisions: Decisions) -> NextTest:
    index, tests = decisions.test[0], model.catalogue.tests
    test, minutes = tests[index], None
    if not model.catalogue.has_rounds:
        together = _usual_companions(model, case, decisions)
    else:
        ordered = round_of(decisions)
        others = (tests[other].name for other in ordered if other != index)
        together = [name for name in others if name not in case.pending]
        minutes = round_minutes(model.catalogue, ordered)
    return NextTest(
        test=test.name,
        title=test.title or test.name,
        findings=[column for column in test.columns if column not in case.readings],
        cost=float(decisions.options.bills[0, index]),
        pending=test.name in case.pending,
        delayed=test.delayed,
        together=together,
        minutes=minutes,
        awaited=[tests[other].name for other in awaited_tests(decisions)],
    )


def _usual_companions(model: Model, case: Case, decisions: Decisions) -> list[str]:
    """Tests from the same sample or visit that nearly always follow, and fit the budget."""
    tests, index, outlook = model.catalogue.tests, decisions.test[0], decisions.plan.outlook
    if outlook is None or not (follows := outlook.usually_after(0, index)).any():
        return []
    pending = np.array([test.name in case.pending for test in tests])
    ordered = pending & ~decisions.options.done[0]
    ordered[index] = True
    left = np.inf if case.budget is None else case.budget - case.spent
    left -= decisions.options.bills[0, ordered].sum()
    paid = decisions.options.paid[0] | ordered
    together = []
    for other in np.flatnonzero(follows & decisions.options.allowed[0] & ~ordered):
        beside = model.rules.same_visit[index, other] or model.rules.same_group[index, other]
        price = model.rules.prices(paid)[other]
        room = model.max_tests is None or (paid & ~model.rules.free).sum() < model.max_tests
        if beside and price <= left and room:
            together.append(tests[other].name)
            paid[other], left = True, left - price
    return together


def _conclusion(
    model: Model, case: Case, decisions: Decisions, obstacle: Obstacle | None
) -> Conclusion:
    disposition = decisions.disposition[0]
    label = model.catalogue.labels[decisions.diagnosis[0]]
    probability = decisions.options.probabilities.item(0, decisions.diagnosis[0])
    return Conclusion.of(
        Guess(label=label, title=model.catalogue.diagnosis_title(label), probability=probability),
        cost=case.spent,
        conclusive=bool(decisions.conclusive[0]),
        disposition=DISPOSITIONS[disposition] if disposition >= 0 else None,
        unsettled_by=obstacle,
    )
