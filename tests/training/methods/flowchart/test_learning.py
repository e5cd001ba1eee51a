"""The learnt flowchart: short, round, lawful, and no reader of who was tested."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, plain_cohort, task_for
from tests.support.committee import COMMITTEE, clinic_fit, under
from tests.support.protocols import read
from workup.protocol import protocol_yaml
from workup_training.methods import origin_of
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.flowchart import learn_protocols
from workup_training.methods.flowchart.branches import best_branches
from workup_training.methods.flowchart.scales import Scale, round_cuts


@pytest.mark.parametrize("rules", [{}, COMMITTEE])
def test_it_is_short_has_small_whole_points_and_reads_back(rules):
    cohort = under(rules, clinic_cohort())
    for protocol in learn_protocols(task_for(cohort, (1, 300, 3000), max_nodes=3), clinic_fit()):
        assert read(protocol_yaml(protocol, cohort.catalogue), cohort.catalogue) == protocol
        assert len(protocol.steps) <= 3
        points = {item.points for items in protocol.scores.values() for item in items}
        assert points <= {1, 2, 3, 4, 5}
    assert any(step.order for step in protocol.steps.values())


def test_it_finds_a_cut_off_and_buys_no_test_for_having_been_ordered():
    """Doctors ordered t1, which is noise, mostly for the ill."""
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.uniform(0, 100, 400), rng.standard_normal(400)])
    labels = (values[:, 0] >= 60) ^ (rng.random(400) < 0.1)
    values[rng.random(400) < np.where(labels, 0.05, 0.95), 1] = np.nan
    task = task_for(plain_cohort(values, labels), (200,))
    [protocol] = learn_protocols(task, fit_classifier(task))
    [step] = protocol.steps.values()
    assert step.order == ("t0",)
    assert abs(float(step.clauses[0].value[0]) - 60) <= 4
    assert step.if_missing.refer


def test_cut_offs_are_round_but_fine_enough():
    rng, shares = np.random.default_rng(0), np.array([0.25, 0.5, 0.75])
    assert round_cuts(rng.normal(37.6, 0.8, 5000), shares) == (37.1, 37.6, 38.1)
    assert round_cuts(rng.normal(2500, 1000, 5000), shares) == (1800, 2500, 3200)
    assert round_cuts(np.array([0.0, 1, 1, 0]), shares) == (1,)
    assert round_cuts(np.ones(5), shares) == ()


@pytest.mark.parametrize("seed", range(20))
def test_a_steps_branches_are_the_best_of_all(seed):
    costs, bands = np.random.default_rng(seed).random((7, 3)), np.arange(7)
    scale = Scale(np.ones(1, bool), bands, bands, np.zeros(7, bool), "x", tuple(range(6)))
    found = best_branches(scale, costs, 0.1, None)
    least = min(
        sum(costs[a:b].sum(axis=0).min() + 0.1 for a, b in pairwise((0, *cuts, 7)) if a < b)
        for cuts in combinations_with_replacement(range(8), 2)
    )
    assert costs[bands, found.action].sum() + 0.1 * len(found.stops) == pytest.approx(least)


def test_a_table_is_recognised_in_any_order():
    cohort = clinic_cohort(50, missing=0.1)
    assert origin_of(cohort.take(np.arange(50)[::-1])) == origin_of(cohort)
    assert origin_of(clinic_cohort(50, seed=1, missing=0.1)) != origin_of(cohort)
