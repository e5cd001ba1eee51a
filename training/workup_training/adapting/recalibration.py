"""Learns the few numbers that correct a model's probabilities for local patients."""

import numpy as np
from scipy.optimize import minimize

from workup.arrays import Floats, Ints, softmax
from workup.decision import Decisions, play
from workup.model import Model
from workup.predictors import Recalibrated, log_probabilities
from workup_training.fitting import Cohort

# Standard deviations of the normal priors that pull a small cohort towards no correction. They
# were fixed beforehand, from the usual sizes in external validations, and not tuned.
_SLOPE_SPREAD, _SHIFT_SPREAD = 0.25, 1.0
# A slope of zero or less would discard the findings or reverse them.
_LEAST_SLOPE = 0.1


def recalibrate(model: Model, cohort: Cohort) -> Recalibrated:
    """Fit to every probability that the model states while it works these patients up."""
    rows, stated = _stated_probabilities(model, cohort)
    logs, labels = log_probabilities(stated), cohort.labels[rows]
    # Each patient counts once, however many steps and visits they have.
    patients = rows if cohort.patients is None else cohort.patients[rows]
    _, patient, steps = np.unique(patients, return_inverse=True, return_counts=True)
    weights, places = 1 / steps[patient], np.arange(len(rows))
    diagnoses = logs.shape[1]
    unchanged = np.array([1.0, *np.zeros(diagnoses)])
    # The diagnoses' shifts share one prior variance, so that many diagnoses do not overfit.
    spreads = np.array([_SLOPE_SPREAD, *np.full(diagnoses, _SHIFT_SPREAD / (diagnoses - 1) ** 0.5)])

    def loss(line: Floats) -> tuple[float, Floats]:
        errors, pull = softmax(line[0] * logs + line[1:]), (line - unchanged) / spreads
        value = -weights @ log_probabilities(errors[places, labels]) + pull @ pull / 2
        errors[places, labels] -= 1
        gradient = np.array([weights @ (errors * logs).sum(axis=1), *(weights @ errors)])
        return float(value), gradient + pull / spreads

    limits = [(_LEAST_SLOPE, None), *[(None, None)] * diagnoses]
    # The result is rounded, so that the model's version does not depend on floating-point noise.
    line = minimize(loss, unchanged, jac=True, method="L-BFGS-B", bounds=limits).x.round(4)
    return Recalibrated(model.classifier, float(line[0]), line[1:] + 0.0)


def _stated_probabilities(model: Model, cohort: Cohort) -> tuple[Ints, Floats]:
    """The patient's row and the probabilities at each step, at every error price."""
    rows: list[Ints] = []
    stated: list[Floats] = []

    def watch(batch: Ints, decisions: Decisions) -> None:
        rows.append(batch)
        stated.append(decisions.options.probabilities)

    for point in model.points:
        play(model, point, cohort.values, cohort.bounds, unreported=cohort.unreported, watch=watch)
    return np.concatenate(rows), np.concatenate(stated)
