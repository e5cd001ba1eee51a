"""Properties of the one decision step, from any state that a hospital can get a patient into."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cohorts import clinic_cohort, clinic_model
from workup.advice import Case, advise
from workup.catalogue.readings import read_value
from workup.decision import play

PATIENTS = clinic_cohort(200, seed=5, missing=0.15)
CATALOGUE = PATIENTS.catalogue
TESTS = {test.name: test for test in CATALOGUE.tests}
some_tests = st.frozensets(st.sampled_from(list(TESTS)[1:]))


def results(row, test):
    values = {
        name: PATIENTS.values[row, CATALOGUE.column_index[name]] for name in TESTS[test].columns
    }
    return {
        name: read_value(CATALOGUE, name, None if np.isnan(value) else float(value))
        for name, value in values.items()
    }


def work_up(model, row, case, price):
    """Yields each case with its answer, following the advice to the end."""
    for _ in range(len(TESTS) + 1):
        answer = advise(model, case, price)
        yield case, answer
        if answer.next is None:
            return
        found = results(row, answer.next.test)
        case = replace(case, readings={**case.readings, **found})
        if any(found.values()):
            paid, spent = case.paid | {answer.next.test}, case.spent + answer.next.cost
            case = replace(case, paid=paid, spent=spent)
    raise AssertionError("the work-up did not end")


def value_of(case, finding):
    reading = case.readings.get(finding)
    return None if reading is None else reading.value


@settings(max_examples=300)
@given(
    row=st.integers(0, 199),
    known=some_tests,
    refused=some_tests,
    budget=st.none() | st.floats(0, 220),
    price=st.sampled_from([300, 3000]),
)
def test_every_work_up_ends_within_the_budget_and_the_rules(row, known, refused, budget, price):
    readings = {name: value for test in sorted(known) for name, value in results(row, test).items()}
    start = Case(readings, unavailable=refused, settled=known, budget=budget)
    for case, answer in work_up(clinic_model(), row, start, price):
        assert budget is None or case.spent <= budget + 1e-9
        if answer.next is None:
            continue
        assert answer.next.test not in refused | known | case.paid
        offered = {answer.next.test, *answer.next.together}
        if "scan" in offered:
            assert value_of(case, "pregnant") != "yes"
            assert "pregnant" in case.readings or "pregnant" in refused
        if "biopsy" in offered:
            assert value_of(case, "size") is not None or value_of(case, "density") is not None
    assert answer.status == ("diagnosed" if answer.diagnosis.conclusive else "inconclusive")
    assert (answer.diagnosis.label is None) == (answer.status == "inconclusive")
    if (value_of(case, "enzyme") or 0) > 140 and value_of(case, "marker") is None:
        assert not answer.diagnosis.conclusive


def test_a_patient_gets_the_same_answer_alone_and_in_a_batch():
    model = clinic_model()
    for point in model.points:
        batch = play(model, point, PATIENTS.values)
        for row in range(80):
            answers = [answer for _, answer in work_up(model, row, Case(), point.error_price)]
            asked = [CATALOGUE.test_index[answer.next.test] for answer in answers[:-1]]
            assert asked == [test for test in batch.asked[row] if test >= 0]
            diagnosis = answers[-1].diagnosis
            assert diagnosis.guess.label == CATALOGUE.labels[batch.diagnosis[row]]
            assert (diagnosis.cost, diagnosis.conclusive) == (
                batch.cost[row],
                batch.conclusive[row],
            )
            assert abs(diagnosis.guess.probability - batch.probabilities[row].max()) < 1e-9


def test_an_empty_cell_is_free_in_a_session_and_charged_in_an_evaluation():
    model = clinic_model()
    episodes = play(model, model.points[1], PATIENTS.values)
    gaps = episodes.unanswered > 0
    assert gaps.any()
    assert (episodes.spend[gaps] > episodes.cost[gaps]).all()
    assert (episodes.spend[~gaps] == episodes.cost[~gaps]).all()


def test_only_the_first_test_of_a_group_pays_in_full():
    enzyme, marker = CATALOGUE.test_index["enzyme"], CATALOGUE.test_index["marker"]
    bills = PATIENTS.rules.spend(np.array([[enzyme, marker], [marker, enzyme], [marker, -1]]))
    assert bills.tolist() == [8 + 4, 9 + 3, 9]


def test_results_known_in_advance_do_not_lower_the_return():
    model, fresh = clinic_model(), clinic_cohort(3000, seed=9)

    def mean_return(known):
        episodes = play(model, model.points[0], fresh.values, known=known)
        return np.mean(episodes.diagnosis == fresh.labels) - episodes.spend.mean() / 300

    usual = mean_return(None)
    for known in np.eye(len(TESTS), dtype=bool):
        assert mean_return(known) > usual - 0.005
