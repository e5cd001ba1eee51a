"""What is learnt from records in which few had the scan, or a confirmed diagnosis."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.routine import clinic, generations
from benchmarks.routine.estimates import DOCTORS, METHOD, records_of, truth_of
from tests.support.cohorts import plain_cohort
from workup.decision import play
from workup_training import PathwayClassifier
from workup_training.fitting import rare_test_warnings
from workup_training.methods import METHODS, fit_model

FRESH = clinic.patients(4000, np.random.default_rng(9))[0]


@pytest.mark.parametrize("method", ["pathway", "flowchart", "panel"])
def test_a_scan_that_a_sixth_had_is_ordered_and_pays(method):
    chosen, records = METHODS[method], records_of(DOCTORS["Scan those who look ill"], 2400, seed=0)
    model = fit_model(chosen, chosen.prepared(clinic.task_for(records)))
    episodes = play(model, model.point(), FRESH.values)
    assert episodes.tests_asked[:, 2].mean() > 0.3
    assert np.mean(episodes.diagnosis[FRESH.labels == 1] == 1) > 0.82  # 0.7 without the scan


def test_the_base_rate_is_that_of_all_patients():
    records = records_of(DOCTORS["Confirm those who look ill"], 2400, seed=0)
    frame = pd.DataFrame(records.values, columns=records.catalogue.columns)
    labels = np.array(["well", "ill", None])[records.labels]
    fitted = PathwayClassifier(clinic.CATALOGUE, error_price=1000).fit(frame, labels)
    classifier = fitted.model_.classifier
    before_any_test = classifier.predict(classifier.encode(np.full((1, 4), np.nan)))[0, 1]
    assert records.labels[records.confirmed].mean() > 0.5
    assert before_any_test == pytest.approx(clinic.PREVALENCE, abs=0.04)
    assert list(fitted.classes_) == ["ill", "well"]


def test_a_test_that_too_few_had_is_named_with_how_many_more_it_needs():
    values = np.random.default_rng(0).standard_normal((1000, 3))
    values[40:, 1] = values[400:, 2] = np.nan
    [warning] = rare_test_warnings(plain_cohort(values, values[:, 0] > 0))
    assert (
        re.search(r"t1 \(40 had it, and about 1[012]0 more are needed", warning)
        and "t2" not in warning
    )
    assert not list(rare_test_warnings(plain_cohort(values[:40], values[:40, 0] > 0)))


@pytest.mark.slow
def test_retraining_on_its_own_episodes_keeps_the_return_and_follows_a_weakened_test():
    steady = generations.true_returns(generations.USUAL_MARKER, seed=0, generations=2)
    assert steady[1:-1].min() > steady[0] - 0.01
    stale, *_, retrained, _ = generations.true_returns(generations.WEAK_MARKER, 0, generations=2)
    assert retrained - stale > (steady[0] - stale) / 2 > 0.03


@pytest.mark.slow
def test_a_large_clinic_loses_little_for_having_scanned_a_sixth():
    rng = np.random.default_rng(0)
    complete, sign = clinic.patients(7000, rng)
    records = clinic.as_recorded(complete, sign, clinic.by_findings, clinic.everyone, rng)
    ideal, learnt = (fit_model(METHOD, clinic.task_for(each)) for each in (complete, records))
    assert truth_of(ideal, 20_000)[-1] - truth_of(learnt, 20_000)[-1] < 0.012
