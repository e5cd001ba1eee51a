"""Multinomial logistic regression on centred scores, as plain arrays."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from workup.arrays import Floats, Ints


def logistic(scores: Floats, labels: Ints, diagnoses: int, c: float = 1.0) -> tuple[Floats, Floats]:
    """(D, K) weights and (K,) intercepts. `c` is scikit-learn's inverse penalty."""
    # Add one average patient of each diagnosis, so that a rare one is present in every fold.
    scores = np.vstack([scores, np.zeros((diagnoses, scores.shape[1]))])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = LogisticRegression(C=c).fit(scores, np.r_[labels, np.arange(diagnoses)])
    weights, bias = fitted.coef_.T, fitted.intercept_
    if diagnoses == 2:
        return np.hstack([-weights, weights]) / 2, np.r_[-bias, bias] / 2
    return np.ascontiguousarray(weights), bias
