"""The answer for one patient: the decision step, put into names and words."""

import numpy as np

from workup.advice.answer import Answer, Case, Conclusion, NextTest
from workup.advice.cautions import cautions, urgent_cautions
from workup.advice.explanation import explain, explain_ineligible
from workup.advice.obstacles import awaited_tests, settling_test
from workup.advice.protocol_words import protocol_cautions
from workup.arrays import Bools
from workup.catalogue import BOUND_CODES, as_number
from workup.decision import DISPOSITIONS, STOP_REASONS, Decisions, Mend, State, decide_in_round
from workup.model import Model
from workup.predictors import Outlook


def advise(
    model: Model,
    case: Case,
    error_price: float | None = None,
    without: frozenset[Mend] = frozenset(),
) -> Answer:
    """A pure function of its arguments, so an audit can recompute a logged answer.

    It passes as `without` the mends that were made after the answer was logged.
    """
    point, state = model.point(error_price), case_state(model, case)
    decisions = decide_in_round(model, point, state, *_history(model, case, state), without)
    stopped = decisions.test[0] < 0
    stop_reason = STOP_REASONS[decisions.stop_reason[0]] if stopped else None
    alarms = urgent_cautions(model, case, state, decisions)
    if not decisions.eligible[0]:
        return Answer(
            status="ineligible",
            stop_reason="red_flag" if stop_reason == "red_flag" else None,
            explanation=explain_ineligible(model, state, decisions),
            warnings=alarms,
        )
    outlook = point.policy.outlook(decisions.view)
    probabilities = decisions.view.probabilities[0].tolist()
    node = int(decisions.node[0])
    conclusion = _conclusion(model, case, state, decisions, outlook) if stopped else None
    return Answer(
        status="diagnosed" if stopped else "awaiting_test",
        stop_reason=stop_reason,
        probabilities=dict(zip(model.catalogue.labels, probabilities, strict=True)),
        next=None if stopped else _next_test(model, case, state, decisions, outlook),
        diagnosis=conclusion,
        on_pathway=node >= 0,
        node=node if node >= 0 else None,
        explanation=explain(model, point, state, decisions, outlook, conclusion),
        warnings=[
            *alarms,
            *protocol_cautions(model, point, state, decisions),
            *cautions(model, point, case, state, decisions),
        ],
    )


def _history(model: Model, case: Case, state: State) -> tuple[list[int], Bools]:
    """The paid tests in the order of their results, and (T,) those that gave no result."""
    catalogue = model.catalogue
    names = (catalogue.test_of[name].name for name, found in case.readings.items() if found)
    order = [catalogue.test_index[name] for name in dict.fromkeys(names) if name in case.paid]
    return order, state.unavailable[0] & ~_marked(model, case.unavailable)[0]


def _next_test(
    model: Model, case: Case, state: State, decisions: Decisions, outlook: Outlook | None
) -> NextTest:
    index, tests = decisions.test[0], model.catalogue.tests
    test, minutes = tests[index], None
    if decisions.together is None:
        together = _usual_companions(model, case, decisions, outlook)
    else:
        others = (tests[other].name for other in np.flatnonzero(decisions.together[0]))
        together = [name for name in others if name not in case.pending]
        minutes = float(model.rules.turnaround[decisions.round[0]].max())
    return NextTest(
        test=test.name,
        title=test.title or test.name,
        findings=[column for column in test.columns if column not in case.readings],
        cost=float(decisions.prices[0, index]),
        pending=test.name in case.pending,
        delayed=test.delayed,
        together=together,
        minutes=minutes,
        awaited=[tests[other].name for other in awaited_tests(model, state)],
    )


def _usual_companions(
    model: Model, case: Case, decisions: Decisions, outlook: Outlook | None
) -> list[str]:
    """Tests from the same sample or visit that nearly always follow, and fit the budget."""
    if outlook is None or outlook.follows is None:
        return []
    tests, index = model.catalogue.tests, decisions.test[0]
    pending = np.array([test.name in case.pending for test in tests])
    ordered = pending & ~decisions.view.done[0]
    ordered[index] = True
    left = np.inf if case.budget is None else case.budget - case.spent
    left -= decisions.prices[0, ordered].sum()
    paid = decisions.view.paid[0] | ordered
    together = []
    for other in np.flatnonzero(outlook.follows[index] & decisions.view.allowed[0] & ~ordered):
        beside = model.rules.same_visit[index, other] or model.rules.same_group[index, other]
        price = model.rules.prices(paid)[other]
        room = model.max_tests is None or (paid & ~model.rules.free).sum() < model.max_tests
        if beside and price <= left and room:
            together.append(tests[other].name)
            paid[other], left = True, left - price
    return together


def _conclusion(
    model: Model, case: Case, state: State, decisions: Decisions, outlook: Outlook | None
) -> Conclusion:
    disposition = decisions.disposition[0]
    label = model.catalogue.labels[decisions.diagnosis[0]]
    return Conclusion(
        label=label,
        title=model.catalogue.diagnosis_title(label),
        probability=float(decisions.view.probabilities[0, decisions.diagnosis[0]]),
        cost=case.spent,
        conclusive=bool(decisions.conclusive[0]),
        disposition=DISPOSITIONS[disposition] if disposition >= 0 else None,
        unsettled_by=settling_test(model, state, decisions, outlook),
    )


def case_state(model: Model, case: Case) -> State:
    """The patient as the one row of a `State`."""
    catalogue, rules = model.catalogue, model.rules
    values = np.full((1, len(catalogue.columns)), np.nan)
    bounds = np.zeros(values.shape, np.int8)
    unreported = np.ones(values.shape, bool)
    last = -1
    for name, reading in case.readings.items():
        column = catalogue.column_index[name]
        unreported[0, column] = False
        if reading is not None:
            values[0, column] = as_number(catalogue, name, reading)
            bounds[0, column] = BOUND_CODES[reading.comparator]
            last = rules.test_of_column[column]
    done, expected = rules.tests_with(~np.isnan(values)), rules.tests_with(unreported)
    for name in case.not_measured:
        unreported[0, catalogue.column_index[name]] = True
    return State(
        values=values,
        unavailable=_marked(model, case.unavailable) | ~(done | expected),
        paid=_marked(model, case.paid),
        last=np.array([last]),
        bounds=bounds if bounds.any() else None,
        incomplete=done & expected,
        unreported=unreported,
        settled=_marked(model, case.settled) | done,
        pending=_marked(model, case.pending) & ~done if case.pending else None,
        budget=None if case.budget is None else np.array([case.budget - case.spent]),
    )


def _marked(model: Model, names: frozenset[str]) -> Bools:
    marks = np.zeros((1, len(model.catalogue.tests)), bool)
    for name in names:
        marks[0, model.catalogue.test_index[name]] = True
    return marks
