"""Discrimination, calibration and the exact bound behind a safety floor."""

import numpy as np
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

from workup.arrays import Bools, Floats, Ints
from workup.intervals import Estimate, Z, estimate, limited, standard_error

CALIBRATION_BINS = 10
# If the log-odds spread less than this, they differ only by fold, so no slope is fitted. Chosen by
# hand.
_LEAST_SPREAD = 0.1
_FEWEST_EVENTS = 10  # the usual rule of thumb for one coefficient of a logistic regression


def lower_bound(hits: int, trials: int, confidence: float) -> float:
    """The exact one-sided (Clopper–Pearson) lower bound of a proportion."""
    return float(special.betaincinv(hits, trials - hits + 1, 1 - confidence)) if hits else 0.0


def auc(labels: Ints, probabilities: Floats) -> float | None:
    """Each diagnosis against the rest, averaged. None unless two diagnoses occur."""
    found = auc_estimate(labels, probabilities)
    return None if found is None else found["value"]


def auc_estimate(
    labels: Ints, probabilities: Floats, patients: Ints | None = None
) -> Estimate | None:
    """The AUC with an interval, from DeLong's standard error on the logit scale."""
    present = np.unique(labels)
    if len(present) < 2:
        return None
    parts = [_placements(labels == label, probabilities[:, label]) for label in present]
    value = float(np.mean([area for area, _ in parts]))
    error = standard_error(np.mean([influence for _, influence in parts], axis=0), patients)
    if not error or not 0 < value < 1:
        return limited(estimate(value), 0, 1)
    centre, reach = special.logit(value), Z * error / (value * (1 - value))
    return limited(estimate(value, *special.expit([centre - reach, centre + reach])), 0, 1)


def forecasts(labels: Ints, probabilities: Floats, of: int | None = None) -> tuple[Floats, Bools]:
    """Each patient's predicted probability of a diagnosis, and whether it was the true one.

    The diagnosis is `of`. By default it is the second of two, or else each patient's likeliest.
    """
    if of is None and probabilities.shape[1] == 2:
        of = 1
    named = probabilities.argmax(axis=1) if of is None else np.full(len(labels), of)
    return probabilities[np.arange(len(labels)), named], labels == named


def calibration_bins(stated: Floats) -> Ints:
    return np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)


def calibration_error(labels: Ints, probabilities: Floats, of: int | None = None) -> float:
    """The mean gap between stated and observed frequency, over ten bins of equal width."""
    stated, held = forecasts(labels, probabilities, of)
    return float(np.abs(np.bincount(calibration_bins(stated), stated - held)).sum() / len(labels))


def calibration_slope(stated: Floats, held: Bools, patients: Ints | None = None) -> Estimate | None:
    """Cox's slope of the outcome on the stated log-odds, with a sandwich interval.

    Below 1, the probabilities are too extreme. None if the data cannot determine a slope.
    """
    odds = special.logit(np.clip(stated, 1e-6, 1 - 1e-6))
    if min(held.sum(), (~held).sum()) < _FEWEST_EVENTS or odds.std() < _LEAST_SPREAD:
        return None
    if odds[held].min() >= odds[~held].max() or odds[held].max() <= odds[~held].min():
        return None
    fit = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-8).fit(odds[:, None], held)
    chance, terms = fit.predict_proba(odds[:, None])[:, 1], np.column_stack([odds**0, odds])
    curvature = (terms.T * chance * (1 - chance)) @ terms / len(odds)
    influence = terms @ np.linalg.pinv(curvature)[1] * (held - chance)
    slope, error = fit.coef_[0, 0], standard_error(influence, patients)
    return None if error is None else estimate(slope, slope - Z * error, slope + Z * error)


def _placements(ill: Bools, scores: Floats) -> tuple[float, Floats]:
    """The area under the curve, and each row's influence on it."""
    # Patients with the same findings must tie, whatever batch rounded their probabilities.
    scores = scores.round(12)
    ranks, share = stats.rankdata(scores), ill.mean()
    beaten = (ranks[ill] - stats.rankdata(scores[ill])) / (~ill).sum()
    beating = 1 - (ranks[~ill] - stats.rankdata(scores[~ill])) / ill.sum()
    area, influence = float(beaten.mean()), np.zeros(len(ill))
    influence[ill], influence[~ill] = (beaten - area) / share, (beating - area) / (1 - share)
    return area, influence
