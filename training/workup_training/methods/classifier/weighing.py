"""Weighs the members by their evidence on patients that they did not see. This also calibrates."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from workup.arrays import Bools, Floats, Ints, softmax

_CHANCE = 6.0  # z², about 2.5 standard errors: what the best of several useless findings may reach
_PULL = 0.5  # a penalty that shrinks towards the usual weights, in nats over the whole cohort
_HEAVIEST = 3.0
_NEGLIGIBLE = 0.1  # a member whose mean weight is lower is not worth the time that it takes


@dataclass(frozen=True)
class HeldOutEvidence:
    """The members' evidence on n rows. Each row is a patient under one of several random masks."""

    evidence: Floats  # (members, n, K)
    counts: Ints  # (n,): the number of known scores
    patients: Ints
    labels: Ints
    log_prior: Floats
    gap_evidence: Floats  # (n, K)


def member_weights(held: HeldOutEvidence, usual: Floats, free: int, width: int) -> Floats:
    """(width + 1, members): the members' weights for each number of known scores.

    `free` of the scores come from free tests. Weights are fitted for no priced score and for all,
    and interpolated on a log scale. A member that adds nothing gets zeros.
    """
    fullness = np.log(np.maximum(np.arange(width + 1) - free, 1)) / np.log(width - free + 2)
    ends = np.column_stack([1 - fullness, fullness]).astype(np.float32)
    ends[0] = 0  # with nothing known, the answer is the prior
    weights = np.zeros((width + 1, len(usual)))
    weights[:] = ends @ _fitted(held, ends, usual, np.ones(len(usual), bool))
    if not (useful := weights[held.counts].mean(axis=0) > _NEGLIGIBLE).all():
        weights[:] = 0
        if useful.any():
            weights[:, useful] = ends @ _fitted(held, ends, usual[useful], useful)
    logits = np.einsum("mnk,nm->nk", held.evidence, weights[held.counts])
    return weights * _signal_weight(held, logits)


def _fitted(held: HeldOutEvidence, ends: Floats, usual: Floats, members: Bools) -> Floats:
    """(2, members): the weights of least log loss."""
    terms = np.einsum("mnk,ne->emkn", held.evidence[members], ends[held.counts])
    terms = terms.reshape(2 * len(usual), -1).astype(float)
    truth = np.eye(len(held.log_prior))[:, held.labels]
    start, pull = np.tile(usual, 2), _PULL / len(np.unique(held.patients))

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (weights @ terms).reshape(truth.shape) + held.log_prior[:, None]
        probabilities = softmax(logits.T).T
        surprise = -np.log((probabilities * truth).sum(axis=0) + 1e-12).mean()
        slope = terms @ (probabilities - truth).ravel() / len(held.labels)
        away = weights - start
        return surprise + pull * away @ away, slope + 2 * pull * away

    bounds = [(0, _HEAVIEST)] * len(start)
    best: Floats = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 40}).x
    return best.reshape(2, -1)


def _signal_weight(held: HeldOutEvidence, evidence: Floats) -> float:
    """A weight from 0 to 1 for the classifier's evidence.

    It is 0 when the held-out gain over the pattern of missing results could be chance.
    """
    baseline, rows = held.log_prior + held.gap_evidence, len(held.labels)
    without, with_findings = (
        np.log(softmax(logits)[np.arange(rows), held.labels] + 1e-12)
        for logits in (baseline, baseline + evidence)
    )
    # Convert the gain in log likelihood to z², since an effect of z standard errors gains z²/2.
    squared = 2 * (with_findings - without).mean() * len(np.unique(held.patients))
    return float(1 - (_CHANCE / squared) ** 2) if squared > _CHANCE else 0.0
