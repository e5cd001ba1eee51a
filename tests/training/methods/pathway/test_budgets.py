"""A weak test, a strong one that costs more, and money for one of them."""

from functools import cache

import numpy as np

from tests.support.cohorts import fit_model, plain_cohort
from workup.advice import Case, advise
from workup.decision import play


def cohort(patients, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    values = rng.standard_normal((patients, 2)) + np.outer(labels, [1.4, 3.0])
    return plain_cohort(values, labels, [1, 20])


@cache
def trained():
    return fit_model(cohort(600, 0), (200,))


def test_a_cheap_test_does_not_use_up_the_money_for_a_much_better_one():
    assert advise(trained(), Case()).next.test == "t0"
    answer = advise(trained(), Case(budget=20))
    assert (answer.next.test, answer.on_pathway) == ("t1", False)
    assert answer.explanation.chance_of_change > 0.3
    assert [other.test for other in answer.explanation.alternatives] == ["t0"]


def test_a_budget_that_pays_for_everything_changes_nothing():
    model, values = trained(), cohort(300, 1).values
    usual, limited = (play(model, model.points[0], values, budget=limit) for limit in (None, 21))
    assert np.array_equal(usual.asked, limited.asked)
    assert limited.on_pathway.all()


def test_the_money_for_a_pending_test_is_not_offered_to_another():
    answer = advise(trained(), Case(budget=20, pending=frozenset({"t0"})))
    assert (answer.next.test, answer.next.pending) == ("t0", True)


def test_a_prerequisite_does_not_use_up_the_money_either():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600)
    values = rng.standard_normal((600, 3)) + np.outer(labels, [1.0, 0.6, 3.0])
    tests = [
        {"name": "t0", "columns": ["t0"], "cost": 1},
        {"name": "t1", "columns": ["t1"], "cost": 1, "requires": ["t0"]},
        {"name": "t2", "columns": ["t2"], "cost": 20},
    ]
    model = fit_model(plain_cohort(values, labels, tests=tests), (200,))
    assert advise(model, Case()).next.test == "t0"
    assert advise(model, Case(budget=20)).next.test == "t2"


def test_many_cheap_tests_beat_a_dear_one_that_says_less_than_they_do_together():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=800)
    values = rng.standard_normal((800, 7)) + np.outer(labels, [1.0] * 6 + [1.5])
    model = fit_model(plain_cohort(values, labels, [1] * 6 + [6]), (300,))
    assert advise(model, Case(budget=6)).next.test != "t6"
