"""Imputes unconfirmed diagnoses for training, since the confirmed patients are not typical."""

from dataclasses import replace

import numpy as np

from workup.model import Model
from workup_training.fitting import Method, Task, as_model, probabilities_of, with_drawn_diagnoses
from workup_training.methods.classifier import fit_classifier

# Below this share, unconfirmed patients barely affect training, so they are not worth imputing.
_NEGLIGIBLE_SHARE = 0.03


def fit_model(method: Method, task: Task) -> Model:
    return as_model(task, method.fit(task if method.takes_unconfirmed else with_diagnoses(task)))


def with_diagnoses(task: Task) -> Task:
    """Impute each missing diagnosis, with a classifier that is fitted to the confirmed patients."""
    cohort, confirmed = task.cohort, task.cohort.confirmed
    if confirmed.all():
        return task
    only_confirmed = replace(task, cohort=cohort.take(confirmed))
    if 1 - confirmed.mean() < _NEGLIGIBLE_SHARE:
        return only_confirmed
    fit = fit_classifier(only_confirmed)
    if not fit.served.weights.any():
        # Imputed diagnoses would turn the noise in a few patients into a signal in many.
        return only_confirmed
    probabilities = probabilities_of(fit.served, cohort)
    recorded = cohort.rules.tests_with(~np.isnan(only_confirmed.cohort.values))
    probabilities[confirmed] = fit.probabilities(np.arange(len(recorded)), recorded)
    return replace(task, cohort=with_drawn_diagnoses(cohort, probabilities, task.seed))
