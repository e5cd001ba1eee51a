"""The kinds of part that a model folder holds."""

from dataclasses import replace

import numpy as np

from tests.support.cohorts import clinic_cohort, clinic_model
from workup import load_model
from workup.model import save_model
from workup.predictors import Blend


def test_a_blend_answers_as_its_ensemble_and_keeps_its_version_when_saved_again(tmp_path):
    model = clinic_model()
    ensemble = model.classifier
    discriminant, mixture, average = ensemble.members[:3]
    weights = np.ascontiguousarray(ensemble.weights[:, :3])
    parts = discriminant, mixture, average.networks, ensemble.mask_columns, weights
    old = replace(model, classifier=Blend(ensemble.encoder, ensemble.log_prior, *parts))
    save_model(old, tmp_path / "first")
    save_model(load_model(tmp_path / "first"), tmp_path / "second")
    loaded = load_model(tmp_path / "second")
    assert loaded.version == old.version

    scores = ensemble.encode(clinic_cohort(50).values)
    same = replace(ensemble, members=ensemble.members[:3], weights=weights)
    assert (loaded.classifier.predict(scores) == same.predict(scores)).all()
