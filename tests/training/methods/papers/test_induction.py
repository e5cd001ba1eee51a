"""The algorithms of Bernardino et al. 2026, each against an independent computation."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, fit_model, plain_cohort, task_for
from workup.decision import play
from workup.errors import SettingsError
from workup_training.fitting import as_mask
from workup_training.fitting.regulariser import entry_penalty
from workup_training.methods.papers import regression
from workup_training.methods.papers.bernardino import PaperOptions, every_subset, new_induction
from workup_training.methods.papers.evidence import learn_evidence
from workup_training.methods.papers.exploration import SampledReturn, explore
from workup_training.methods.papers.induction import single_tests
from workup_training.methods.papers.kernels import LANDMARK_PATIENTS


@cache
def clinic_evidence():
    return learn_evidence(task_for(clinic_cohort(300, missing=0.1), [1000]))


def clinic_induction(**options):
    task = task_for(clinic_cohort(300, missing=0.1), [1000], options=options)
    return new_induction(clinic_evidence(), task.targets[0], PaperOptions.of(task)), task


def graded_cohort(tests=6, patients=400):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=patients)
    values = rng.standard_normal((patients, tests)) + np.outer(labels, np.linspace(0, 1.5, tests))
    return plain_cohort(values, labels)


def every_tree(untested):
    """Each decision tree over yes-or-no tests: None to stop, or (test, if no, if yes)."""
    yield None
    for test in untested:
        for branches in product(list(every_tree(untested - {test})), repeat=2):
            yield test, *branches


def tree_return(tree, rewards, values, prices, done=0):
    if tree is None:
        return rewards[:, done].sum()
    test, yes = tree[0], values[:, tree[0]] == 1
    return -prices[test] * len(values) + sum(
        tree_return(branch, rewards[rows], values[rows], prices, done | 1 << test)
        for branch, rows in zip(tree[1:], (~yes, yes), strict=True)
    )


class CellMeans:
    """The exact conditional expectation, for which backward induction must be optimal."""

    def __init__(self, regressor, values):
        self.evidence, self.finishing, self.values = regressor.evidence, regressor.finishing, values

    def fit(self, node, targets):
        seen = self.values[:, as_mask(node, self.values.shape[1])]
        alike = (seen[:, None] == seen).all(axis=2)
        means = alike @ targets.T / alike.sum(axis=1, keepdims=True)
        return np.vstack([np.zeros(len(targets)), means])[None]

    def predict(self, node, weights):
        return (weights[:, 1:] + weights[:, :1]).transpose(0, 2, 1)


@pytest.mark.parametrize("error_price", [5, 30, 300])
def test_algorithm_1_finds_the_best_of_all_decision_trees(error_price):
    rng = np.random.default_rng(1)
    labels = rng.integers(2, size=240)
    values = rng.random((240, 3)) < np.where(labels[:, None], [0.7, 0.75, 0.9], [0.3, 0.25, 0.2])
    costs = np.array([0.5, 1, 4])
    task = task_for(plain_cohort(values, labels, costs.tolist()), [error_price])
    evidence = learn_evidence(task)
    induction = new_induction(evidence, task.targets[0], PaperOptions.of(task))
    induction.regressor = CellMeans(induction.regressor, values)
    induction.solve(every_subset(task))

    subsets = np.array([as_mask(tests, 3) for tests in range(8)])
    rewards = evidence.logits_of(subsets).argmax(axis=0) == labels[:, None]
    trees = list(every_tree({0, 1, 2}))
    best = max(tree_return(tree, rewards, values, costs / error_price) for tree in trees) / 240
    assert len(trees) == 244
    assert induction.nodes[0].value.mean() == pytest.approx(best, abs=1e-9)
    assert induction.returns().mean() == pytest.approx(best, abs=1e-9)


def test_the_regressor_is_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(regression, "_RIDGES", np.array([3.0]))
    regressor, node = clinic_induction()[0].regressor, 0b0101001
    target = regressor.finishing(node)
    scores = clinic_evidence().scores[as_mask(node, 7)[clinic_evidence().classifier.owner]]
    kernel = scores.T @ scores
    dual = np.linalg.solve(kernel + 3 * np.eye(len(target)), target - target.mean())
    fitted = regressor.predict(node, regressor.fit(node, target[None]))[0, 0]
    assert fitted == pytest.approx(kernel @ dual + target.mean())


@pytest.mark.parametrize("double_q", ["false", "true"])
def test_algorithm_3_agrees_with_a_full_solve_after_every_node(double_q):
    growing, fresh = (clinic_induction(double_q=double_q)[0] for _ in range(2))
    opened = []
    for node in explore(growing, None, seed=0):
        opened.append(node)
        fresh.solve({tests: single_tests(fresh.space, tests) for tests in opened})
        for tests in opened:
            assert np.allclose(growing.nodes[tests].value, fresh.nodes[tests].value, 0, 1e-10)
            assert (growing.nodes[tests].action == fresh.nodes[tests].action).all()
    assert sorted(opened) == sorted(every_subset(clinic_induction()[1]))


def test_algorithm_3_stops_where_a_value_does_not_change(monkeypatch):
    task = task_for(graded_cohort(), [0.5])
    induction = new_induction(learn_evidence(task), task.targets[0], PaperOptions.of(task))
    for node in (0b0, 0b1, 0b11):
        induction.open(node)
    refitted, fit = [], induction.regressor.fit
    monkeypatch.setattr(induction.regressor, "fit", lambda n, t: refitted.append(n) or fit(n, t))
    induction.open(0b111)
    assert refitted == [0b111, 0b11]


def test_double_q_is_less_optimistic_about_noise():
    rng = np.random.default_rng(0)
    cohort = plain_cohort(rng.standard_normal((200, 6)), rng.integers(2, size=200))
    evidence, values = learn_evidence(task_for(cohort, [1e6])), []
    for double_q in ("no", "yes"):
        task = task_for(cohort, [1e6], options={"double_q": double_q})
        induction = new_induction(evidence, task.targets[0], PaperOptions.of(task))
        induction.solve(every_subset(task))
        values.append(induction.nodes[0].value.mean())
    assert values[1] < values[0] - 0.02


def test_equation_6_takes_each_patients_best_superset():
    evidence, target = clinic_evidence(), clinic_induction()[1].targets[0]
    heuristic = SampledReturn(evidence, target, samples=12, seed=0)
    node = as_mask(0b0000101, 7)
    [supersets] = heuristic.supersets(node[None])
    rules = evidence.space.rules
    bills = [rules.spend(np.flatnonzero(s)[None])[0] + rules.burden[s].sum() for s in supersets]
    right = evidence.logits_of(supersets).argmax(axis=0) == evidence.labels[:, None]
    expected = (right - np.array(bills) / 1000).max(axis=1).mean()
    assert heuristic.best_returns(supersets[None]) == pytest.approx([expected], abs=1e-5)
    assert (supersets >= node).all()
    assert {2, 7} <= set(supersets.sum(axis=1))


def test_algorithm_2_opens_the_most_promising_neighbour_once():
    task = task_for(graded_cohort(tests=3), [10])
    induction = new_induction(learn_evidence(task), task.targets[0], PaperOptions.of(task))
    promise = np.array([0, 1, 2, 9, 5, 3, 0, 4])
    opened = explore(induction, lambda nodes: promise[nodes], seed=0)
    assert list(opened) == [0b000, 0b100, 0b101, 0b111, 0b010, 0b011, 0b001, 0b110]


@pytest.mark.parametrize(("share", "q"), [(0.01, 0.5), (0.3, 0.2), (0.99, 0.9)])
def test_the_penalty_is_the_derivative_of_equation_8(share, q):
    step, alpha = 1e-7, 0.03
    slope = alpha * ((share + step) ** q - (share - step) ** q) / (2 * step)
    assert entry_penalty(share, alpha, q) == pytest.approx(slope, rel=1e-6)


def test_regularising_and_max_nodes_shrink_the_pathway():
    cohort = graded_cohort()
    plain, sparse, short = (
        fit_model(cohort, [100], "paper-exact", **settings).points[0].summary
        for settings in ({}, {"options": {"alpha": "0.01"}}, {"max_nodes": 3})
    )
    assert plain["nodes_after"] == plain["nodes_before"] == sparse["nodes_before"]
    assert 1 < sparse["nodes_after"] < plain["nodes_after"] / 2
    assert 1 < short["nodes_after"] <= 3


def test_the_served_policy_routes_patients_as_the_solver_did():
    task = task_for(graded_cohort(), [100])
    induction = new_induction(learn_evidence(task), task.targets[0], PaperOptions.of(task))
    induction.solve(every_subset(task))
    model = fit_model(task.cohort, [100], "paper-exact")
    episodes = play(model, model.points[0], task.cohort.values)
    solved = np.zeros(len(task.cohort), int)
    for tests, rows in induction.visitors().items():
        solved[rows] = tests
    served = np.where(episodes.asked >= 0, 1 << episodes.asked.clip(0), 0).sum(axis=1)
    assert len(set(solved)) > 3
    assert (served == solved).all()
    assert episodes.on_pathway.all()


def test_patience_ends_a_search_that_has_stopped_gaining():
    patient, hasty = (
        fit_model(graded_cohort(), [5], "paper-sampled", options=options).points[0].summary
        for options in ({}, {"patience": "8"})
    )
    assert 8 < hasty["nodes_opened"] < 30 < patient["nodes_opened"] == 64


def test_validation_takes_the_greedy_search_where_the_sampled_one_stays_shallow():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2400)
    cohort = plain_cohort(rng.standard_normal((2400, 20)) + 0.6 * labels[:, None], labels)
    train, held = cohort.take(np.arange(1000)), cohort.take(np.arange(1000, 2400))
    accuracy = {}
    for samples in (None, "1", "16"):
        options = {"nodes": "15"} | ({"samples": samples} if samples else {})
        model = fit_model(train, [1000], "paper-sampled", options=options)
        accuracy[samples] = np.mean(
            play(model, model.points[0], held.values).diagnosis == held.labels
        )
    assert accuracy[None] == accuracy["1"] > accuracy["16"] + 0.03


def test_paper_exact_refuses_too_many_subsets_unless_capped():
    cohort = graded_cohort(tests=14, patients=60)
    with pytest.raises(SettingsError, match=r"14 tests.*paper-sampled"):
        fit_model(cohort, [100], "paper-exact")
    capped = fit_model(cohort, [100], "paper-exact", max_tests=1)
    assert capped.points[0].summary["nodes_opened"] == 15


def test_landmarks_are_no_patients_values():
    cohort = graded_cohort(patients=8 * LANDMARK_PATIENTS)
    cohort.values[0] = 50.0
    for kernel in learn_evidence(task_for(cohort, [10])).classifier.kernels:
        gaps = kernel.modes.encode(cohort.values) - kernel.landmarks.T
        assert np.abs(gaps).min() > 1e-9


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("paper-exact", "alpha", "-1"),
        ("paper-exact", "q", "1"),
        ("paper-exact", "double_q", "maybe"),
        ("paper-sampled", "nodes", "2.5"),
        ("paper-sampled", "samples", "9" * 400),
        ("paper-random", "patience", ""),
        ("wang", "groups", "0"),
        ("dagger", "lambda", "nan"),
        ("cloning", "rounds", "many"),
    ],
    ids=lambda value: value[:13],
)
def test_a_bad_option_is_refused_by_name(method, name, value):
    with pytest.raises(SettingsError, match=f"option {name} must be .*, got '{value}'"):
        fit_model(graded_cohort(), [10], method, options={name: value})
