"""Fills the gaps in training scores, so that no member can learn from who was tested.

Which results are missing often reveals the hospital or a doctor's suspicion. That will not hold
once the model chooses the tests. Members therefore train on complete rows under random masks.
Filled values are for fitting only: no patient is ever scored on one.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from workup.arrays import Bools, Floats, Ints
from workup_training.methods.classifier.layout import Layout

_NEIGHBOURS = 5  # a donor is drawn from this many neighbours on either side of the patient
# With this many donors, a diagnosis borrows half of its values from any diagnosis.
_POOLED_DONORS = 5


def fill_gaps(scores: Floats, labels: Ints, layout: Layout, rng: np.random.Generator) -> Floats:
    """Each gap takes the value of a similar patient with the same diagnosis."""
    known = ~np.isnan(scores)
    if known.all():
        return scores
    filled = np.where(known, scores, 0)
    expected = _expected_residuals(filled, known, labels, layout)
    for first in layout.mask_columns:
        columns, has = np.flatnonzero(layout.unit == layout.unit[first]), known[:, first]
        if has.all() or not has.any():
            continue
        for label in np.unique(labels[~has]):
            recipients = np.flatnonzero(~has & (labels == label))
            donors = np.flatnonzero(has & (labels == label))
            chosen = rng.choice(np.flatnonzero(has), len(recipients))
            own = rng.random(len(recipients)) < len(donors) / (len(donors) + _POOLED_DONORS)
            chosen[own] = _similar(expected[:, first], recipients[own], donors, rng)
            filled[np.ix_(recipients, columns)] = filled[np.ix_(chosen, columns)]
    return filled


def gap_evidence(known: Bools, labels: Ints, diagnoses: int) -> Floats:
    """(n, K): what the pattern of gaps alone says of the diagnosis, so that it can be set aside."""
    evidence = np.zeros((len(labels), diagnoses), np.float32)
    varied = known[:, known.any(axis=0) & ~known.all(axis=0)]
    present, counts = np.unique(labels, return_counts=True)
    if varied.size and len(present) > 1:
        model = LogisticRegression(C=0.3, max_iter=500).fit(varied, labels)
        evidence[:, present] = np.log(model.predict_proba(varied) * len(labels) / counts + 1e-9)
    return evidence


def _expected_residuals(filled: Floats, known: Bools, labels: Ints, layout: Layout) -> Floats:
    """Each finding's deviation from its diagnosis's mean, as predicted by the other findings."""
    members = np.eye(labels.max() + 1, dtype=filled.dtype)[labels]
    means = (members.T @ filled) / (members.T @ known + 1)
    residuals = (filled - means[labels]) * known
    gram = (residuals.T @ residuals).astype(float)
    precision = np.linalg.inv(gram + (0.1 * len(filled) + 10) * np.eye(len(gram)))
    slopes = -precision / np.diag(precision) * (layout.unit[:, None] != layout.unit)
    expected: Floats = residuals @ slopes.astype(filled.dtype)
    return expected


def _similar(key: Floats, recipients: Ints, donors: Ints, rng: np.random.Generator) -> Ints:
    # Jitter breaks ties, or patients with nothing else known would share one donor.
    jittered = key + (0.2 * key.std() + 1e-3) * rng.standard_normal(len(key))
    ordered = donors[np.argsort(jittered[donors])]
    places = np.searchsorted(jittered[ordered], jittered[recipients])
    places += rng.integers(-_NEIGHBOURS, _NEIGHBOURS, len(recipients))
    chosen: Ints = ordered[np.clip(places, 0, len(ordered) - 1)]
    return chosen
