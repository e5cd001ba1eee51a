"""What sets `eddi` and `wang` apart."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort, task_for
from workup.catalogue import parse_catalogue
from workup_training.methods.papers.eddi import fit_classifier
from workup_training.methods.papers.evidence import learn_evidence
from workup_training.methods.papers.wang import grow_groups, unions

FIRST, DUPLICATE, NOISE, PAIR = range(4)


@pytest.fixture(scope="module")
def eddi():
    """The last test has two findings, and only its second says anything."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    values = rng.standard_normal((1000, 5)) + np.outer(labels, [1.5, 0, 0, 0, 1.5])
    values[:, DUPLICATE] = values[:, FIRST]
    tests = [{"name": name, "columns": list(name), "cost": 1} for name in ("a", "b", "c", "de")]
    catalogue = parse_catalogue({"label": "y", "diagnoses": {"0": None, "1": None}, "tests": tests})
    return fit_classifier(replace(plain_cohort(values, labels), catalogue=catalogue), 0), values


def test_eddi_prefers_an_informative_test_to_noise(eddi):
    classifier, _ = eddi
    [information] = classifier.information(classifier.encode(np.full((1, 5), np.nan)))
    assert information[[FIRST, DUPLICATE, PAIR]].min() > 3 * information[NOISE]


def test_eddi_prefers_new_information_to_a_duplicate_of_a_known_test(eddi):
    classifier, values = eddi
    known = np.where(np.arange(5) == FIRST, values[:100], np.nan)
    information = classifier.information(classifier.encode(known))
    assert (information[:, PAIR] > information[:, [DUPLICATE, NOISE]].max(axis=1)).mean() > 0.9
    assert information[:, PAIR].mean() > 3 * information[:, DUPLICATE].mean()


def test_wang_gives_each_kind_of_patient_a_group():
    """t1 reveals diagnosis 1 and t3 diagnosis 2. Neither alone can be right for everyone."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, size=400, p=[0.5, 0.25, 0.25])
    values = rng.standard_normal((400, 4))
    values[:, 1] += 6 * (labels == 1)
    values[:, 3] += 6 * (labels == 2)
    task = task_for(plain_cohort(values, labels), [100])
    evidence = learn_evidence(task)
    groups = list(grow_groups(evidence, task.targets[0].losses, np.ones(400, bool), 2))[1]
    assert np.flatnonzero(groups.any(axis=0)).tolist() == [1, 3]


def test_wang_moves_by_whole_groups_within_the_cap():
    task = task_for(plain_cohort(np.eye(4), [0, 0, 1, 1], [1, 2, 4, 8]), [100], max_tests=3)
    groups = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]], bool)
    graph = unions(learn_evidence(task).space, groups)
    assert sorted(graph) == [0b0000, 0b0011, 0b0110, 0b0111, 0b1100, 0b1110]
    assert {g: (move.child, move.price) for g, move in graph[0b0011].items()} == {1: (0b0111, 4)}
