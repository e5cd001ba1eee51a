"""What every training method must do, the default among them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, fit_model, plain_cohort, task_for
from tests.support.committee import COMMITTEE, under
from workup import load_model, save_model
from workup.advice import Case, advise
from workup.decision import RULE_IN, RULE_OUT, Stop, play
from workup.errors import ModelFileError
from workup_training.fitting import as_model
from workup_training.methods import METHODS

QUICK = {"nodes": "40", "rounds": "2"}
CHEAP, DEAR = 2, 3000
CAP = 2
BLIND = [name for name, method in METHODS.items() if not method.upper_bound]
# A flowchart is followed to the letter: it reads no probability, and never improvises.
BY_PROBABILITY = [name for name in BLIND if name != "flowchart"]
AGE, PAIN, PREGNANT, ENZYME, MARKER, SCAN, BIOPSY = range(7)
PATIENTS = clinic_cohort(300, seed=1, missing=0.05)


@cache
def clinic(name):
    return fit_model(clinic_cohort(400, missing=0.05), (CHEAP, DEAR), name, options=QUICK)


def three_diagnoses(seed):
    """t0 is noise, t1 never varies, t2 is empty, and t3 to t5 each point to one diagnosis."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=300)
    values = rng.standard_normal((300, 6))
    values[:, 1], values[:, 2] = 7.0, np.nan
    values[np.arange(300), 3 + labels] += 3
    return plain_cohort(values, labels)


@cache
def capped(name):
    """The second point makes missing diagnosis 0 eight times as bad as any other mistake."""
    task = task_for(three_diagnoses(0), (100, 101), max_tests=CAP, options=QUICK)
    wary = replace(task.targets[1], losses=task.targets[1].losses * [[8], [1], [1]])
    task = replace(task, targets=[task.targets[0], wary])
    return as_model(task, METHODS[name].fit(task))


def evaluated(name, model, price, cohort):
    return METHODS[name].play(model, model.point(price), cohort)


def asked(episodes, test):
    return (episodes.asked == test).any(axis=1)


def accuracy(episodes, cohort=PATIENTS):
    return np.mean(episodes.diagnosis == cohort.labels)


@pytest.mark.parametrize("name", METHODS)
def test_a_higher_error_price_buys_accuracy(name):
    cheap, dear = (evaluated(name, clinic(name), price, PATIENTS) for price in (CHEAP, DEAR))
    assert cheap.spend.mean() < dear.spend.mean() / 4
    assert accuracy(dear) > max(accuracy(cheap), 0.75)
    assert np.allclose(dear.probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("name", METHODS)
def test_a_committees_rules_hold(name):
    rules = COMMITTEE | {"thresholds": {"rule_out": 0.25, "rule_in": 0.6}}
    model = fit_model(under(rules, clinic_cohort(150)), (DEAR,), name, options=QUICK)
    episodes = evaluated(name, model, DEAR, under(rules, PATIENTS))
    had = ~np.isnan(PATIENTS.values)
    out, in_ = episodes.disposition == RULE_OUT, episodes.disposition == RULE_IN
    flagged = asked(episodes, ENZYME) & (PATIENTS.values[:, ENZYME] > 135)
    assert asked(episodes, PAIN).all()
    assert (asked(episodes, ENZYME) & had[:, ENZYME] & ~flagged)[out].all()
    assert (asked(episodes, MARKER) & had[:, MARKER])[in_].all()
    if name == "flowchart":
        assert np.mean(PATIENTS.labels[out] == 0) <= 0.25
    else:
        assert (episodes.probabilities[out, 0] <= 0.25).all()
    assert (episodes.stop_reason[flagged] == Stop.RED_FLAG).all()
    assert out.any()
    # From so few patients eddi's autoencoder is never sure enough to rule anyone in.
    assert in_.any() or name == "eddi"


@pytest.mark.parametrize("name", METHODS)
def test_catalogue_rules_hold(name):
    episodes = evaluated(name, clinic(name), DEAR, PATIENTS)
    pregnant, enzyme = PATIENTS.values[:, PREGNANT] == 1, PATIENTS.values[:, ENZYME]
    assert (episodes.asked[:, 0] == AGE).all()
    assert not asked(episodes, SCAN)[pregnant].any()
    assert asked(episodes, SCAN)[asked(episodes, BIOPSY)].all()
    assert asked(episodes, MARKER)[asked(episodes, ENZYME) & (enzyme > 140)].all()


@pytest.mark.parametrize("name", METHODS)
def test_several_diagnoses_under_a_cap(name):
    cohort = three_diagnoses(1)
    episodes = evaluated(name, capped(name), 100, cohort)
    assert ((episodes.asked >= 0).sum(axis=1) - episodes.unanswered).max() == CAP
    assert accuracy(episodes, cohort) > 0.75
    assert np.mean([asked(episodes, useless).mean() for useless in (0, 1, 2)]) < 0.1


@pytest.mark.parametrize("name", METHODS)
def test_a_costly_mistake_is_made_less_often(name):
    cohort = three_diagnoses(1)
    even, wary = (evaluated(name, capped(name), price, cohort) for price in (100, 101))
    assert (wary.diagnosis == 0).sum() > (even.diagnosis == 0).sum()
    assert (wary.diagnosis[cohort.labels == 0] == 0).mean() > 0.9


@pytest.mark.parametrize("name", BLIND)
def test_any_state_gets_a_lawful_answer(name):
    model, rng = clinic(name), np.random.default_rng(0)
    known, refused = (rng.random((len(PATIENTS), 7)) < share for share in (0.25, 0.2))
    known[:, AGE], refused = True, refused & ~known
    refused[:, AGE] = False
    episodes = play(
        model, model.point(DEAR), PATIENTS.values, known=known, unavailable=refused, budget=70
    )
    assert episodes.cost.max() <= 70
    assert not any((asked(episodes, t) & (known | refused)[:, t]).any() for t in range(7))
    assert np.isfinite(episodes.probabilities).all()
    assert accuracy(episodes) > 0.7


@pytest.mark.parametrize("name", BY_PROBABILITY)
def test_known_results_neither_stall_the_work_up_nor_add_to_it(name):
    model, cohort = capped(name), three_diagnoses(1)
    usual = play(model, model.point(100), cohort.values)
    useless = play(model, model.point(100), cohort.values, known=np.arange(6) < 2)
    telling = play(model, model.point(100), cohort.values, known=np.arange(6) >= 3)
    assert accuracy(useless, cohort) > accuracy(usual, cohort) - 0.1
    assert accuracy(telling, cohort) > 0.9
    assert telling.spend.mean() < usual.spend.mean()


@pytest.mark.parametrize("name", BY_PROBABILITY)
def test_other_tests_are_tried_when_the_first_is_refused(name):
    model, cohort = capped(name), three_diagnoses(1)
    first = play(model, model.point(100), cohort.values).asked[0, 0]
    episodes = play(model, model.point(100), cohort.values, unavailable=np.arange(6) == first)
    assert accuracy(episodes, cohort) > 0.55


@pytest.mark.parametrize("name", BLIND)
def test_a_patient_gets_the_same_answer_alone_or_in_a_batch(name):
    model = clinic(name)
    batch = play(model, model.point(DEAR), PATIENTS.values[:12])
    for row in range(12):
        alone = play(model, model.point(DEAR), PATIENTS.values[row : row + 1])
        assert (alone.asked[0] == batch.asked[row]).all()
        assert alone.probabilities[0] == pytest.approx(batch.probabilities[row], abs=1e-9)


@pytest.mark.parametrize("name", METHODS)
def test_a_servable_model_survives_its_folder_and_no_other_is_saved(name, tmp_path):
    model = clinic(name)
    if not METHODS[name].servable:
        with pytest.raises(ModelFileError, match="cannot be saved"):
            save_model(model, tmp_path / "model")
        return
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    before, after = (play(m, m.point(DEAR), PATIENTS.values) for m in (model, loaded))
    assert (before.asked == after.asked).all()
    assert (before.probabilities == after.probabilities).all()
    assert advise(loaded, Case(), DEAR).next.test == "age"
