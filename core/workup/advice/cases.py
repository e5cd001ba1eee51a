"""Turns what is known of patients, by name, into the arrays that the decision step reads."""

from collections.abc import Iterable, Sequence

import numpy as np

from workup.advice.answer import Case
from workup.arrays import Bools
from workup.catalogue import BOUND_CODES, as_number
from workup.decision import State
from workup.model import Model


def case_state(model: Model, *cases: Case) -> State:
    """The decision step's state, with a row for each case.

    Either all cases have a budget, or none.
    """
    catalogue, rules = model.catalogue, model.rules
    values = np.full((len(cases), len(catalogue.columns)), np.nan)
    bounds = np.zeros(values.shape, np.int8)
    unreported, not_measured = np.ones(values.shape, bool), np.zeros(values.shape, bool)
    last = np.full(len(cases), -1)
    for row, case in enumerate(cases):
        for name, reading in case.readings.items():
            column = catalogue.column_index[name]
            unreported[row, column] = False
            if reading is not None:
                values[row, column] = as_number(catalogue, name, reading)
                bounds[row, column] = BOUND_CODES[reading.comparator]
                last[row] = rules.test_of_column[column]
            elif name in case.not_measured:
                not_measured[row, column] = True
    left = [case.budget - case.spent for case in cases if case.budget is not None]
    if 0 < len(left) < len(cases):
        raise ValueError("Patients with a budget and without one cannot be decided together.")
    done, expected = rules.tests_with(~np.isnan(values)), rules.tests_with(unreported)
    pending = [case.pending for case in cases]
    return State(
        values=values,
        unavailable=_marked(model, [case.unavailable for case in cases]) | ~(done | expected),
        paid=_marked(model, [case.paid for case in cases]),
        last=last,
        bounds=bounds if bounds.any() else None,
        incomplete=done & expected,
        unreported=unreported | not_measured,
        settled=_marked(model, [case.settled for case in cases]) | done,
        pending=_marked(model, pending) & ~done if any(pending) else None,
        budget=np.array(left) if left else None,
    )


def history_of(model: Model, case: Case, state: State) -> tuple[list[int], Bools]:
    """The paid tests in the order of their results, and a (T,) mask of the unavailable tests."""
    catalogue = model.catalogue
    names = (catalogue.test_of[name].name for name, found in case.readings.items() if found)
    order = [catalogue.test_index[name] for name in dict.fromkeys(names) if name in case.paid]
    # A repeat whose window closed during this work-up was still available in the earlier rounds.
    lapsed = {t.name for t in catalogue.tests if t.name in case.lapsed and t.repeats in case.paid}
    return order, (state.unavailable & ~_marked(model, [case.unavailable - lapsed]))[0]


def _marked(model: Model, tests: Sequence[Iterable[str]]) -> Bools:
    index = model.catalogue.test_index
    marks = np.zeros((len(tests), len(index)), bool)
    for row, names in enumerate(tests):
        for name in names:
            marks[row, index[name]] = True
    return marks
