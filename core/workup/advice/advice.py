"""The answer for one patient: the decision step, put into names and words."""

import numpy as np

from workup.advice.answer import Answer, Case, Conclusion, NextTest
from workup.advice.cautions import cautions
from workup.advice.explanation import explain, explain_ineligible
from workup.arrays import Bools
from workup.catalogue import BOUND_CODES, as_number
from workup.decision import STOP_REASONS, Decisions, State, decide
from workup.model import Model
from workup.predictors import Outlook


def advise(model: Model, case: Case, error_price: float | None = None) -> Answer:
    """A pure function of its arguments, so a logged answer can be recomputed."""
    point, state = model.point(error_price), case_state(model, case)
    decisions = decide(model, point, state)
    if not decisions.eligible[0]:
        return Answer(status="ineligible", explanation=explain_ineligible(model, state))
    outlook = point.policy.outlook(decisions.view)
    probabilities = decisions.view.probabilities[0].tolist()
    node, stopped = int(decisions.node[0]), decisions.test[0] < 0
    return Answer(
        status="diagnosed" if stopped else "awaiting_test",
        stop_reason=STOP_REASONS[decisions.stop_reason[0]] if stopped else None,
        probabilities=dict(zip(model.catalogue.labels, probabilities, strict=True)),
        next=None if stopped else _next_test(model, case, decisions, outlook),
        diagnosis=_conclusion(model, case, decisions) if stopped else None,
        on_pathway=node >= 0,
        node=node if node >= 0 else None,
        explanation=explain(model, point, case, state, decisions, outlook),
        warnings=cautions(model, point, case, state, decisions),
    )


def _next_test(model: Model, case: Case, decisions: Decisions, outlook: Outlook | None) -> NextTest:
    index = decisions.test[0]
    test = model.catalogue.tests[index]
    return NextTest(
        test=test.name,
        title=test.title or test.name,
        findings=[column for column in test.columns if column not in case.readings],
        cost=float(decisions.prices[0, index]),
        pending=test.name in case.pending,
        delayed=test.delayed,
        together=_together(model, case, decisions, outlook),
    )


def _together(model: Model, case: Case, decisions: Decisions, outlook: Outlook | None) -> list[str]:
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
        same_visit = tests[index].visit is not None and tests[index].visit == tests[other].visit
        price = model.rules.prices(paid)[other]
        room = model.max_tests is None or (paid & ~model.rules.free).sum() < model.max_tests
        if (same_visit or model.rules.same_group[index, other]) and price <= left and room:
            together.append(tests[other].name)
            paid[other], left = True, left - price
    return together


def _conclusion(model: Model, case: Case, decisions: Decisions) -> Conclusion:
    label = model.catalogue.labels[decisions.diagnosis[0]]
    return Conclusion(
        label=label,
        title=model.catalogue.diagnosis_title(label),
        probability=float(decisions.view.probabilities[0, decisions.diagnosis[0]]),
        cost=case.spent,
        conclusive=bool(decisions.conclusive[0]),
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

    def marked(names: frozenset[str]) -> Bools:
        return np.array([[test.name in names for test in catalogue.tests]])

    done, expected = rules.tests_with(~np.isnan(values)), rules.tests_with(unreported)
    return State(
        values=values,
        unavailable=marked(case.unavailable) | ~(done | expected),
        paid=marked(case.paid),
        last=np.array([last]),
        bounds=bounds if bounds.any() else None,
        incomplete=done & expected,
        settled=marked(case.settled) | done,
        pending=marked(case.pending) & ~done if case.pending else None,
        budget=None if case.budget is None else np.array([case.budget - case.spent]),
    )
