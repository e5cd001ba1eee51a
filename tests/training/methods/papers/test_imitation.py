"""The oracle, the policy's features and the coach, on the slides of He et al. 2012."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, plain_cohort, task_for
from workup.decision import play
from workup.model import Model, OperatingPoint
from workup.predictors import Network
from workup.predictors.papers.imitation import progress_features
from workup_training.methods.papers.evidence import (
    evidence_of,
    learn_evidence,
    margins,
    validation_rows,
)
from workup_training.methods.papers.imitation import Simulator, hope_actions, imitate
from workup_training.methods.papers.oracle import Oracle
from workup_training.methods.papers.space import Space
from workup_training.methods.papers.static import ranked_panels

SYMPTOMS, TEMPERATURE, SWAB, CULTURE, MOLECULAR, BLOOD, STOP = range(7)
# The margin after each set of priced tests, where the slides give it.
FLU = {
    (): -0.20,
    (TEMPERATURE,): -0.10,
    (SWAB,): 0.50,
    (CULTURE,): 0.60,
    (MOLECULAR,): 0.70,
    (BLOOD,): 0.65,
    (TEMPERATURE, SWAB): 0.55,
    (TEMPERATURE, SWAB, CULTURE): 0.80,
    (TEMPERATURE, SWAB, CULTURE, BLOOD): 0.90,
    (TEMPERATURE, SWAB, CULTURE, MOLECULAR, BLOOD): 0.95,
}
PATIENT, START = np.array([0]), np.array([[True, False, False, False, False, False]])


def flu_oracle(table=FLU):
    def margin(done):
        return table.get(tuple(np.flatnonzero(done)[1:]), 0.5)

    def margins_after(rows, done):
        return np.array([[margin(d | more) for more in np.eye(7, 6, dtype=bool)] for d in done])

    cohort = plain_cohort(np.zeros((2, 6)), [0, 1], [0, 1, 10, 50, 100, 100])
    return Oracle(Space(cohort.rules, None), lambda r, d: margins_after(r, d).reshape(-1, 7), 1.0)


def test_the_first_rewards_are_those_of_the_slides():
    rewards = flu_oracle().rewards(PATIENT, START)[0]
    assert rewards[1:] == pytest.approx([-0.11, 0.46, 0.41, 0.32, 0.27, -0.20], abs=0.01)


def test_the_oracle_orders_swab_temperature_and_culture_then_stops():
    assert flu_oracle().plans(PATIENT, START).tolist() == [[SWAB, TEMPERATURE, CULTURE, -1, -1, -1]]


def test_the_oracle_and_the_coach_go_on_through_a_dip():
    oracle = flu_oracle(FLU | {(TEMPERATURE, SWAB): 0.45})
    swabbed = START | (np.arange(6) == SWAB)
    assert oracle.rewards(PATIENT, swabbed).argmax() == STOP
    assert oracle.actions(PATIENT, swabbed) == [TEMPERATURE]
    assert hope(oracle, swabbed, favourite=STOP, eta=0.0) == TEMPERATURE


def hope(oracle, done, favourite, eta):
    network = Network((np.zeros((1, 7)),), (9.0 * (np.arange(7) == favourite),))
    policy = SimpleNamespace(network=network, centre=0.0, spread=1.0)
    allowed = np.c_[~done, [True]]
    met = SimpleNamespace(rows=PATIENT, done=done, features=np.zeros((1, 1)), allowed=allowed)
    return hope_actions(oracle, policy, met, eta)[0]


def test_the_coach_accepts_a_near_best_favourite_until_eta_fades():
    assert hope(flu_oracle(), START, CULTURE, eta=np.exp(-1)) == CULTURE
    assert hope(flu_oracle(), START, TEMPERATURE, eta=np.exp(-1)) == SWAB
    assert hope(flu_oracle(), START, CULTURE, eta=np.exp(-4)) == SWAB


def test_the_policy_features_are_those_of_the_slides():
    now, before = np.array([[0.04, 0.23, 0.73]]), np.array([[0.20, 0.50, 0.30]])
    [features] = progress_features(now, before, np.array([0.04]), np.array([0.0]))
    slides = [0.04, 0.23, 0.73, -0.16, -0.27, 0.43, 1, 0.04, 0.04, 1.00, 5.75, 18.25, 0, 0, 1]
    assert features[:-1] == pytest.approx(slides)


def test_the_margin_is_the_true_probability_less_the_best_other():
    logits = np.log([[0.2, 0.04], [0.5, 0.23], [0.3, 0.73]])[:, None]
    assert margins(logits, np.array([2]), 1 - np.eye(3))[0] == pytest.approx([-0.2, 0.5])


def test_training_and_serving_play_a_policy_alike():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    values = rng.standard_normal((300, 5)) + labels[:, None]
    values[rng.random(values.shape) < 0.1] = np.nan
    task = task_for(plain_cohort(values, labels, [0, 1, 2, 3, 4]), [100])
    learnt, losses = learn_evidence(task), task.targets[0].losses
    simulator = Simulator(evidence_of(learnt.classifier, task.cohort, learnt.space))
    policy = imitate(simulator, validation_rows(task), "dagger", 2, 0, (losses, 0.2)).policy
    point = OperatingPoint(100, losses, policy)
    episodes = play(Model(task.cohort.catalogue, learnt.classifier, (point,), 100), point, values)
    asked = simulator.play(np.arange(300), policy)[2]
    assert len(np.unique(asked, axis=0)) > 3
    assert (asked == (episodes.asked[:, :, None] == np.arange(5)).any(axis=1)).all()


@pytest.mark.parametrize("ranking", ["weight", "forward"])
def test_a_static_list_ranks_by_merit_for_the_price(ranking):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    values = rng.standard_normal((400, 3)) + np.outer(labels, [0, 2, 1.5])
    for costs, first in (([1, 1, 1], 1), ([1, 3, 1], 2)):
        task = task_for(plain_cohort(values, labels, costs), [100])
        panels = ranked_panels(learn_evidence(task), ranking, task.targets[0].losses)
        assert np.flatnonzero(panels[1]).tolist() == [first]


def test_the_tariff_agrees_with_the_bill():
    rules, sets = clinic_cohort(10).rules, np.random.default_rng(0).random((50, 7)) < 0.5
    bills = [rules.spend(np.flatnonzero(s)[None])[0] + rules.burden[s].sum() for s in sets]
    assert Space(rules, None).tariff.total(sets) == pytest.approx(bills)
