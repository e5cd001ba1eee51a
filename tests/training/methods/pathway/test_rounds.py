"""Four yes-or-no tests with known likelihoods, so that the best rounds can be computed."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort, task_for
from workup import load_model, save_model
from workup.catalogue import catalogue_data, parse_catalogue
from workup.decision import play
from workup_training.fitting import as_model
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.pathway.fit import fit_policies

pytestmark = pytest.mark.slow

ERROR_PRICE = 1000
RIGHT = np.array([0.8, 0.75, 0.75, 0.96])  # the chance that each test agrees with the diagnosis
COSTS, MINUTES = [4, 4, 4, 60], [60, 60, 45, 90]
TESTS = [
    {"name": f"t{i}", "columns": [f"t{i}"], "cost": COSTS[i], "turnaround": MINUTES[i]}
    for i in range(4)
]
EVERY_PATIENT = np.array(list(product((0.0, 1.0), repeat=4)))
# (patients, 2): the chance of each pattern of results together with each diagnosis.
JOINT = np.array(
    [[np.where(v == d, RIGHT, 1 - RIGHT).prod() / 2 for d in (0, 1)] for v in EVERY_PATIENT]
)


def least_cost(waiting_price, rows=None, left=(0, 1, 2, 3), largest=4):
    """By trying every round from every state, for the patients in `rows`."""
    rows = np.ones(len(JOINT), bool) if rows is None else rows
    costs = [JOINT[rows].sum(axis=0).min()]
    for tests in (some for size in range(largest) for some in combinations(left, size + 1)):
        bill = sum(COSTS[t] for t in tests) + waiting_price * max(MINUTES[t] for t in tests) / 60
        rest = tuple(t for t in left if t not in tests)
        onward = sum(
            least_cost(
                waiting_price, rows & (EVERY_PATIENT[:, tests] == found).all(1), rest, largest
            )
            for found in product((0, 1), repeat=len(tests))
        )
        costs.append(JOINT[rows].sum() * bill / ERROR_PRICE + onward)
    return min(costs)


@cache
def cohort_and_fit():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    values = np.where(rng.random((3000, 4)) < RIGHT, labels[:, None], 1 - labels[:, None])
    cohort = plain_cohort(values, labels, tests=TESTS)
    return cohort, fit_classifier(task_for(cohort, (1,)))


@cache
def trained(waiting_price):
    cohort, fit = cohort_and_fit()
    catalogue = parse_catalogue(catalogue_data(cohort.catalogue) | {"waiting_price": waiting_price})
    task = task_for(replace(cohort, catalogue=catalogue), (ERROR_PRICE,))
    return as_model(task, fit_policies(task, fit))


def expected_cost(waiting_price, **situation):
    model = trained(waiting_price)
    played = play(model, model.points[0], EVERY_PATIENT, **situation)
    errors = JOINT[np.arange(len(JOINT)), 1 - played.diagnosis].sum()
    bills = played.spend + played.minutes * waiting_price / 60
    return errors + JOINT.sum(axis=1) @ bills / ERROR_PRICE, played


@pytest.mark.parametrize("waiting_price", [0, 30, 150])
def test_the_return_is_within_a_hundredth_of_the_optimum(waiting_price):
    cost, _ = expected_cost(waiting_price)
    assert -1e-9 < cost - least_cost(waiting_price) < 0.01


def test_the_optimum_needs_rounds():
    assert least_cost(30, largest=1) - least_cost(30) > 0.01


def test_off_the_pathway_tests_are_still_ordered_together():
    _, played = expected_cost(30, unavailable=np.arange(4) == 3)
    assert (played.round[:, :3] == 0).all()


def test_a_model_in_rounds_is_saved_whole(tmp_path):
    save_model(trained(30), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    again = play(loaded, loaded.points[0], EVERY_PATIENT)
    assert np.array_equal(again.round, expected_cost(30)[1].round)
    assert loaded.version == trained(30).version
