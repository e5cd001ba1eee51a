"""Folds for cohorts that are too small to stratify."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cohorts import plain_cohort
from workup_training.fitting import assign_folds
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, train


def rare_diagnoses(patients, rows_each=4):
    labels = np.arange(len(patients)) // rows_each
    values = np.random.default_rng(0).normal(labels[:, None], size=(len(labels), 2))
    return replace(plain_cohort(values, labels), patients=patients)


@pytest.mark.parametrize("visits", [1, 2])
def test_a_patients_rows_share_a_fold_when_every_diagnosis_is_rare(visits):
    folds = assign_folds(rare_diagnoses(np.arange(10).repeat(visits)), 5, 0).reshape(10, visits)
    assert (folds == folds[:, :1]).all()
    assert np.bincount(folds[:, 0]).tolist() == [2] * 5


def test_ten_patients_with_a_patient_column_are_evaluated():
    """The whole cohort can be stratified, and its training folds cannot."""
    settings = TrainingSettings(error_prices=[100], jobs=1)
    model = train(rare_diagnoses(np.arange(10), rows_each=5), settings, Listener())
    assert model.evaluation["rows"][0]["error_price"] == 100
