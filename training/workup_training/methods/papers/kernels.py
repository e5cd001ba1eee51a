"""Fits each test's principal components and Nyström kernel, without using the diagnoses."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from workup.arrays import Floats, Ints
from workup.predictors.papers import Kernel, Modes, similarity
from workup_training.fitting import Cohort

MODES = 5
# A landmark averages at least this many patients, so that a model holds no patient's values.
LANDMARK_PATIENTS = 5
_LANDMARKS_PER_MODE, _MOST_LANDMARKS = 8, 24
_CLUSTERED = 2000


def fit_modes(cohort: Cohort) -> tuple[Modes, ...]:
    owner = cohort.rules.test_of_column
    return tuple(_modes(cohort, np.flatnonzero(owner == test)) for test in np.unique(owner))


def _modes(cohort: Cohort, columns: Ints) -> Modes:
    catalogue = cohort.catalogue
    inputs = [
        (column, level)
        for column in columns
        for level in range(len(catalogue.finding(catalogue.columns[column]).levels)) or [-1]
    ]
    source, level = map(np.ascontiguousarray, np.array(inputs).T)
    read = cohort.values[:, source]
    known = ~np.isnan(read)
    raw = np.where(known, np.where(level < 0, read, read == level), 0.0)
    counts = np.maximum(known.sum(axis=0), 1)
    centre = raw.sum(axis=0) / counts
    spread = np.sqrt((known * (raw - centre) ** 2).sum(axis=0) / counts)
    varies = spread > 1e-12 * np.abs(centre)
    # A finding that never varied carries no information, so its axis is zero.
    axes = np.diag(varies.astype(float))
    modes = Modes(source, level, centre, np.where(varies & (level < 0), spread, 1.0), axes)
    if len(columns) <= MODES:
        return modes
    points = _known(modes, cohort.values)
    variances, turns = np.linalg.eigh(points.T @ points / max(len(points), 1))
    scale = np.sqrt(max(variances[-MODES:].mean(), 1e-12))
    return replace(modes, axes=axes @ turns[:, -MODES:] / scale)


def fit_kernel(modes: Modes, values: Floats, seed: int) -> Kernel:
    points = _known(modes, values)
    if len(points) < LANDMARK_PATIENTS:
        return Kernel(modes, np.zeros((1, points.shape[1])), 1.0, np.zeros((1, 1)), np.zeros(1))
    gamma = 1 / max(float(points.var(axis=0).sum()), 1e-3)
    landmarks = _landmarks(points, np.random.default_rng(seed))
    sizes, turns = np.linalg.eigh(similarity(landmarks, landmarks, gamma))
    whitening = turns[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
    centre = similarity(points, landmarks, gamma).mean(axis=0) @ whitening
    return Kernel(modes, landmarks, gamma, whitening, centre)


def _known(modes: Modes, values: Floats) -> Floats:
    points = modes.encode(values)
    return points[~np.isnan(points[:, 0])]


def _landmarks(points: Floats, rng: np.random.Generator) -> Floats:
    points = rng.permutation(points)[:_CLUSTERED]
    count = min(
        _LANDMARKS_PER_MODE * points.shape[1], _MOST_LANDMARKS, len(points) // LANDMARK_PATIENTS
    )
    with warnings.catch_warnings():
        # A category may have fewer levels than there are clusters.
        warnings.simplefilter("ignore", ConvergenceWarning)
        means = KMeans(count, n_init=1, max_iter=20, random_state=int(rng.integers(2**31)))
        cluster = means.fit_predict(points)
    large = np.flatnonzero(np.bincount(cluster) >= LANDMARK_PATIENTS)
    return np.array([points[cluster == number].mean(axis=0) for number in large])
