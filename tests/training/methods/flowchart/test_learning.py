"""The learnt flowchart: short, round, lawful, and no reader of who was tested."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, plain_cohort, task_for
from tests.support.committee import COMMITTEE, clinic_fit, under
from tests.support.protocols import read
from workup.advice import Case, advise
from workup.catalogue import Reading, loss_matrix, referral_for
from workup.decision import RULE_IN, RULE_OUT, play
from workup.protocol import CompiledProtocol, protocol_yaml
from workup_training.fitting import as_model
from workup_training.methods import METHODS, origin_of
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.flowchart import learn_protocols
from workup_training.methods.flowchart.branches import Actions, best_branches
from workup_training.methods.flowchart.scales import Scale, round_cuts
from workup_training.methods.flowchart.thresholds import within_thresholds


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


LIMITS = {"positive": "1", "thresholds": {"rule_out": 0.05, "rule_in": 0.9}}


@pytest.mark.parametrize("rules", [{}, {"positive": "1"}, LIMITS])
def test_a_missing_result_gives_no_answer(rules):
    """The doctors left the well untested, so a missing result looks reassuring."""
    rng = np.random.default_rng(1)
    ill = rng.random(600) < 0.3
    values = rng.standard_normal((600, 3)) + np.outer(ill, [1, 2.5, 2.5])
    values[rng.random(600) < np.where(ill, 0.02, 0.3), 1:] = np.nan
    cohort = plain_cohort(values, ill, [0, 1, 1], **rules)
    task = task_for(cohort, (100, 1000))
    for protocol in learn_protocols(task, fit_classifier(task)):
        assert all(step.if_missing.answer is None for step in protocol.steps.values())
        compiled, closed = CompiledProtocol(protocol, cohort.catalogue), np.ones((600, 3), bool)
        no_bloods = np.where([True, False, False], values, np.nan)
        route = compiled.follow(no_bloods, None, closed)
        lacked = (route.taken == [len(step.then) for step in compiled.steps]).any(axis=1)
        assert lacked.any() and (route.answer[lacked] < 0).all()


def test_no_group_is_answered_against_the_thresholds():
    values = np.repeat([[0.0], [1], [2], [3]], 100, axis=0)
    ill = np.arange(400) % 100 < np.repeat([2, 9, 80, 95], 100)
    cohort = plain_cohort(values, ill, **LIMITS)
    branches = "".join(
        f"      - {{when: [{{finding: t0, op: '<', value: {cut}}}], answer: '{answer}'}}\n"
        for cut, answer in ((1, 0), (2, 0), (3, 1))
    )
    text = f"steps:\n  only:\n    order: [t0]\n    then:\n{branches}      - {{answer: '1'}}\n"
    referral = referral_for(cohort.catalogue, loss_matrix(cohort.catalogue), 100)
    held = within_thresholds(read(text, cohort.catalogue), cohort, np.eye(2)[ill * 1], referral)
    assert [branch.answer for branch in held.steps["only"].then] == ["0", None, None, "1"]


@pytest.mark.parametrize("rules", [LIMITS, {"positive": "1", "min_confidence": 0.95}])
def test_no_patient_is_answered_against_the_thresholds(rules):
    """One step reads one finding or score, so a group holds patients of very different risks."""
    rng = np.random.default_rng(2)
    ill = rng.random(600) < 0.3
    values = rng.standard_normal((600, 3)) + np.outer(ill, [2.5, 1, 1])
    task = task_for(plain_cohort(values, ill, [0, 0, 0], **rules), (100,), max_nodes=1)
    task = METHODS["flowchart"].prepared(task)
    model = as_model(task, METHODS["flowchart"].fit(task))
    played = play(model, model.point(), values)
    assert (played.probabilities[played.disposition == RULE_OUT, 1] <= 0.05).all()
    assert (played.probabilities[played.disposition == RULE_IN, 1] >= 0.9).all()
    protocol, closed = model.protocol(model.point()), np.ones((600, 3), bool)
    held_back = (protocol.follow(values, None, closed).answer == 0) & ~played.conclusive
    assert played.conclusive.mean() > 0.3 and held_back.any()
    readings = dict(zip(model.catalogue.columns, map(Reading, values[held_back][0]), strict=True))
    answer = advise(model, Case(readings))
    assert answer.status == "inconclusive"
    assert "which does not allow that" in answer.explanation.summary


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
    found = best_branches(scale, costs, 0.1, Actions(np.arange(3), 2, 3, np.arange(1), False))
    least = min(
        sum(costs[a:b].sum(axis=0).min() + 0.1 for a, b in pairwise((0, *cuts, 7)) if a < b)
        for cuts in combinations_with_replacement(range(8), 2)
    )
    assert costs[bands, found.action].sum() + 0.1 * len(found.stops) == pytest.approx(least)


def test_a_table_is_recognised_in_any_order():
    cohort = clinic_cohort(50, missing=0.1)
    assert origin_of(cohort.take(np.arange(50)[::-1])) == origin_of(cohort)
    assert origin_of(clinic_cohort(50, seed=1, missing=0.1)) != origin_of(cohort)
