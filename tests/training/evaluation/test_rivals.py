import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from benchmarks.safety_floor import QUICK
from tests.support.cohorts import clinic_cohort, plain_cohort, task_for
from workup.catalogue import parse_catalogue
from workup.report import winning_rival
from workup_training.evaluation import compared_evaluations
from workup_training.evaluation.rivals import fit_rivals
from workup_training.fitting import Cohort


def two_sided(patients, tests=4):
    """Ill if t0 is far from 0 either way, which only trees can learn. The rest is noise."""
    values = np.random.default_rng(0).standard_normal((patients, tests))
    return plain_cohort(values, np.abs(values[:, 0]) > 0.8)


def rivals_on(cohort, price, **settings):
    first = np.arange(len(cohort)) < len(cohort) // 2
    rivals = fit_rivals(task_for(cohort.take(first), (price,), **settings))
    return {key: rival.play(cohort.take(~first))[0] for key, rival in rivals.items()}


def test_among_hundreds_of_tests_the_trees_find_the_one_that_matters():
    rivals = rivals_on(two_sided(800, tests=200), 20)
    trees = rivals["boosted_trees", "panel"]
    assert "t0" in trees.panels[0] and len(trees.panels[0]) <= 2
    assert trees.right.mean() > 0.95 > 0.7 > rivals["logistic_regression", "panel"].right.mean()
    assert (rivals["boosted_trees", "everything"].episodes.spend == 200).all()


@pytest.fixture
def breast_masses():
    """Ten tests of three findings each, with thresholds that only a sure classifier passes."""
    data = load_breast_cancer()
    columns = np.arange(30).reshape(3, 10).T
    catalogue = {
        "label": "diagnosis",
        "positive": "malignant",
        "diagnoses": {"malignant": "Malignant", "benign": "Benign"},
        "thresholds": {"rule_out": 0.02, "rule_in": 0.98},
        "referral_cost": 25,
        "tests": [
            {"name": f"t{test}", "columns": [f"x{column}" for column in own], "cost": 1}
            for test, own in enumerate(columns)
        ],
    }
    return Cohort(parse_catalogue(catalogue), data.data[:, columns.ravel()], data.target)


def test_under_thresholds_the_trees_are_sure_enough_to_answer(breast_masses):
    trees = rivals_on(breast_masses, 300)["boosted_trees", "panel"]
    assert trees.right.mean() > 0.88 and trees.episodes.conclusive.mean() > 0.5


def test_a_rival_learns_nothing_from_who_was_tested():
    rng = np.random.default_rng(0)
    values, ill = rng.standard_normal((1200, 2)), rng.random(1200) < 0.5
    values[rng.random(1200) > np.where(ill, 0.9, 0.2), 1] = np.nan
    trees = rivals_on(plain_cohort(values, ill), 1000)["boosted_trees", "everything"]
    assert trees.right.mean() < 0.6  # reading the gap would give 0.85


def test_rivals_keep_to_the_clinical_rules_and_the_limit_on_tests():
    cohort = clinic_cohort(400)
    pregnant = cohort.values[200:, cohort.catalogue.column_index["pregnant"]] == 1
    scan = cohort.catalogue.test_index["scan"]
    asked = rivals_on(cohort, 3000)["boosted_trees", "everything"].episodes.tests_asked
    assert pregnant.any() and (asked[:, scan] == ~pregnant).all()
    values = np.random.default_rng(1).standard_normal((400, 5))
    additive = plain_cohort(values, values.sum(axis=1) > 0)
    sizes = [
        len(rivals_on(additive, 1000, max_tests=limit)["logistic_regression", "panel"].panels[0])
        for limit in (None, 2)
    ]
    assert sizes == [5, 2]


def test_a_rival_that_wins_beyond_chance_is_named():
    [evaluation] = compared_evaluations({"quick": QUICK}, task_for(two_sided(200), (20,)))
    [point] = evaluation["points"]
    for rival in evaluation["rivals"]:
        lead = point["return"]["value"] - rival["return"]["value"]
        assert abs(rival["advantage"]["value"] - lead) < 1e-5
    [warning] = winning_rival(evaluation, 20, None)
    assert "boosted trees on its best fixed panel leads by 0." in warning
    for rival in evaluation["rivals"]:
        rival["advantage"]["high"] = 0.001
    assert not list(winning_rival(evaluation, 20, None))
