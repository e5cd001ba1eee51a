"""Training allows for referrals and for the tests that a rule demands."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort, task_for
from workup.decision import REFER, play
from workup_training.fitting import as_model, patient_returns
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.pathway.fit import fit_policies

pytestmark = pytest.mark.slow

SIGN, WEAK, STRONG = range(3)


def cohort(patients, seed, **rules):
    """One in five is ill. The sign is free. The weak test seldom changes the likelier answer."""
    rng = np.random.default_rng(seed)
    labels = rng.random(patients) < 0.2
    values = rng.standard_normal((patients, 3)) + np.outer(labels, [0.6, 1.3, 3.5])
    return plain_cohort(values, labels, [0, 10, 100], **({"positive": "1"} | rules))


@cache
def classifier():
    return fit_classifier(task_for(cohort(1200, 0), (1,)))


def trained_and_relabelled(price, **rules):
    """Fresh patients' work-ups by a model that was trained for the rules, and one that was not."""
    fresh, found = cohort(4000, 1, **rules), []
    for fitting in (cohort(1200, 0, **rules), cohort(1200, 0)):
        task = task_for(fitting, (price,))
        model = replace(as_model(task, fit_policies(task, classifier())), catalogue=fresh.catalogue)
        played = play(model, model.points[0], fresh.values)
        found.append((played, patient_returns(fresh, played, price).mean()))
    return found


def test_a_test_is_bought_for_getting_past_a_threshold():
    rules = {"thresholds": {"rule_out": 0.03, "rule_in": 0.9}, "referral_cost": 250}
    (ours, our_return), (theirs, their_return) = trained_and_relabelled(600, **rules)
    assert np.mean(ours.disposition == REFER) < np.mean(theirs.disposition == REFER) / 2
    assert our_return > their_return + 0.03


@pytest.mark.parametrize("price", [100, 1000])
def test_by_default_a_doubtful_patient_is_not_referred_without_the_decisive_test(price):
    (ours, _), _ = trained_and_relabelled(price, thresholds={"rule_out": 0.03, "rule_in": 0.9})
    untested = ~(ours.asked == STRONG).any(axis=1)
    assert np.mean(untested & (ours.disposition == REFER)) < 0.01
    # With true probabilities, the sign and the weak test rule out 19%.
    assert untested.mean() > 0.12


def test_a_referral_that_is_stated_to_be_cheap_saves_a_dear_test():
    rules = {"thresholds": {"rule_out": 0.03, "rule_in": 0.9}, "referral_cost": 50}
    (ours, our_return), (theirs, their_return) = trained_and_relabelled(1000, **rules)
    assert ours.spend.mean() < theirs.spend.mean() / 2
    assert our_return > their_return


def test_min_confidence_offers_the_decisive_test_before_giving_up():
    (ours, _), (theirs, _) = trained_and_relabelled(600, min_confidence=0.95)

    def never_offered(played):
        return np.mean(~played.conclusive & ~(played.asked == STRONG).any(axis=1))

    assert never_offered(theirs) > 0.2
    assert never_offered(ours) < 0.02


def test_no_test_is_bought_to_avoid_one_that_a_rule_demands_anyway():
    flag = {"when": {"finding": "t2", "op": ">", "value": 6}, "message": "Refer"}
    diagnoses = {"0": None, "1": {"requires": ["t2"]}}
    (ours, _), (theirs, _) = trained_and_relabelled(600, red_flags=[flag], diagnoses=diagnoses)
    assert (ours.asked == STRONG).any(axis=1).all()
    assert (ours.asked == WEAK).any(axis=1).mean() < 0.1
    assert (theirs.asked == WEAK).any(axis=1).mean() > 0.3
