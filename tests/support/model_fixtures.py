"""The clinic model at each stage of training."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, clinic_model, task_for
from workup import save_model
from workup_training.describe import describe
from workup_training.evaluation import cross_validated_evaluation
from workup_training.methods import METHODS


@pytest.fixture(scope="session")
def described():
    """The clinic model as --no-evaluate leaves it."""
    return describe(clinic_model(), clinic_cohort())


@pytest.fixture(scope="session")
def evaluated(described):
    """With the evaluation of a smaller cohort from two sites, to save time."""
    cohort = clinic_cohort(160, seed=5, missing=0.05)
    cohort = replace(cohort, sites=np.array(["North", "South <b>"] * 80))
    task = task_for(cohort, described.error_prices)
    return replace(
        described,
        evaluation=cross_validated_evaluation("pathway", METHODS["pathway"], task, described),
    )


@pytest.fixture(scope="session")
def described_models(described, tmp_path_factory):
    """A folder with the one model "clinic"."""
    folder = tmp_path_factory.mktemp("models")
    save_model(described, folder / "clinic")
    return folder
