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
