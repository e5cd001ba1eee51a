"""Fits the classifier in folds, and blends its members on patients that they did not see."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, Ints, softmax
from workup.predictors import Blend, Discriminant, Mixture, Network
from workup_training.fitting import Cohort, Task, assign_folds, side_by_side
from workup_training.methods.classifier.encoding import Layout, fit_layout
from workup_training.methods.classifier.gaps import fill_gaps, gap_evidence
from workup_training.methods.classifier.members import (
    fit_discriminant,
    fit_mixture,
    fit_network,
    random_masks,
)

_FOLDS = 5
_BLEND_ROWS = 24_000
_CHUNK = 2048
_CHANCE = 6.0  # the squared standard errors that the best of several useless findings may reach


@dataclass(frozen=True)
class CrossFit:
    """Scores each training patient with members that never saw them."""

    served: Blend
    layout: Layout
    by_fold: tuple[Blend, ...]
    fold: Ints  # (n,)
    filled: Floats  # (n, D), zero where missing
    known: Bools  # (n, D)
    gap_evidence: Floats  # (n, K)
    appeal: Floats  # (T,): how likely a policy is to want each test

    def shown(self, rows: Ints, tests: Bools) -> tuple[Floats, Bools]:
        """The scores of `rows` that `tests`, (T,) or (rows, T), would reveal."""
        known = self.known.take(rows, axis=0) & tests.take(self.layout.test, axis=-1)
        return self.filled.take(rows, axis=0) * known, known

    def evidence(self, rows: Ints, tests: Bools) -> tuple[Floats, Ints]:
        """(3, rows, K) for the members, and each row's number of known scores."""
        evidence = np.empty((3, len(rows), len(self.served.log_prior)), np.float32)
        counts = np.empty(len(rows), int)
        folds = self.fold[rows]
        for fold, blend in enumerate(self.by_fold):
            places = np.flatnonzero(folds == fold)
            for start in range(0, len(places), _CHUNK):
                some = places[start : start + _CHUNK]
                filled, known = self.shown(rows[some], tests if tests.ndim == 1 else tests[some])
                for member, values in enumerate(blend.members(filled, known)):
                    evidence[member, some] = values
                counts[some] = known.sum(axis=1)
        return evidence, counts

    def probabilities(self, rows: Ints, tests: Bools) -> Floats:
        evidence, counts = self.evidence(rows, tests)
        return self.served.combine(tuple(evidence), counts).astype(np.float32)


def fit_classifier(task: Task) -> CrossFit:
    task.progress("Fitting the classifier")
    with threadpool_limits(1):
        return _cross_fit(task)


def _cross_fit(task: Task) -> CrossFit:
    cohort, rng = task.cohort, np.random.default_rng([task.seed, 0])
    layout = fit_layout(cohort, rng)
    scores = np.vstack(
        [
            layout.encoder.encode(cohort.values[start : start + _CHUNK]).astype(np.float32)
            for start in range(0, len(cohort), _CHUNK)
        ]
    )
    counts = np.bincount(cohort.labels, minlength=len(cohort.catalogue.labels)) + 0.5
    log_prior = np.log(counts / counts.sum())
    complete = fill_gaps(scores, cohort.labels, layout, rng)
    discriminant = fit_discriminant(complete, cohort.labels, len(counts), layout)
    mixture = fit_mixture(complete, cohort.labels, len(counts), layout, rng)
    appeal = _appeal(cohort, layout, discriminant, np.exp(log_prior))
    fold = assign_folds(cohort, _FOLDS, task.seed + 1)
    work = partial(_fit_fold, scores, cohort.labels, fold, log_prior, layout, appeal, task.seed)
    members = list(task.runner.map(work, range(_FOLDS)))
    served = Blend(
        layout.encoder,
        log_prior,
        discriminant,
        mixture,
        side_by_side([network for _, _, network in members]),
        layout.mask_columns,
        weights=np.zeros((scores.shape[1] + 1, 3)),
    )
    by_fold = tuple(
        replace(
            served,
            discriminant=discriminant,
            mixture=Mixture(
                mixture.terms.astype(np.float32), mixture.log_shares.astype(np.float32)
            ),
            networks=side_by_side([network]),
        )
        for discriminant, mixture, network in members
    )
    known = ~np.isnan(scores)
    gaps = gap_evidence(known[:, layout.mask_columns], cohort.labels, len(counts))
    fit = CrossFit(served, layout, by_fold, fold, np.nan_to_num(scores), known, gaps, appeal)
    return replace(fit, served=replace(served, weights=_blend_weights(fit, cohort.labels, rng)))


def _fit_fold(
    scores: Floats,
    labels: Ints,
    fold: Ints,
    log_prior: Floats,
    layout: Layout,
    appeal: Floats,
    seed: int,
    held_out: int,
) -> tuple[Discriminant, Mixture, Network]:
    rng = np.random.default_rng([seed, 1, held_out])
    labels = labels[fold != held_out]
    scores = fill_gaps(scores[fold != held_out], labels, layout, rng)
    return (
        fit_discriminant(scores, labels, len(log_prior), layout),
        fit_mixture(scores, labels, len(log_prior), layout, rng),
        fit_network(scores, labels, log_prior, layout, appeal, rng),
    )


def _appeal(cohort: Cohort, layout: Layout, discriminant: Discriminant, prior: Floats) -> Floats:
    """Favours the tests that a linear model picks early, so the networks practise on those."""
    owner, cost = layout.test[discriminant.columns], cohort.rules.cost
    means = (discriminant.means - (discriminant.means @ prior)[:, None]) * np.sqrt(prior)
    covariance = discriminant.covariance.copy()
    order: list[int] = []
    for _ in range(min(len(cost), 30)):
        separation = (means**2).sum(axis=1) / np.maximum(np.diag(covariance), 1e-9)
        merit = np.bincount(owner, separation, len(cost)) / np.sqrt(cost + cost.mean() / 10 + 1e-9)
        merit[order] = -1
        order.append(int(merit.argmax()))
        for column in np.flatnonzero(owner == order[-1]):
            slope = covariance[:, column] / covariance[column, column]
            means = means - np.outer(slope, means[column])
            covariance -= np.outer(slope, covariance[column])
    rank = np.full(len(cost), 2.0 * len(order))
    rank[order] = np.arange(len(order))
    appeal: Floats = (rank + 3) ** -1.5
    return appeal


def _blend_weights(fit: CrossFit, labels: Ints, rng: np.random.Generator) -> Floats:
    """Weights for few scores and for all of them, joined on a log scale. This also calibrates."""
    width = fit.filled.shape[1]
    rows = np.resize(rng.permutation(len(labels)), min(_BLEND_ROWS, 40 * len(labels)))
    masks = random_masks(rng, max(1, len(rows) // 100), fit.appeal)
    evidence, counts = fit.evidence(rows, masks[np.arange(len(rows)) * len(masks) // len(rows)])
    fullness = np.log(np.maximum(np.arange(width + 1), 1)) / np.log(width + 1)
    ends = np.column_stack([1 - fullness, fullness])
    ends[0] = 0  # with nothing known, the answer is the prior
    terms = np.einsum("mnk,ne->emkn", evidence, ends[counts]).reshape(6, -1)
    truth = np.eye(evidence.shape[2])[:, labels[rows]]
    usual, pull = np.tile([0.35, 0.2, 0.45], 2), 0.5 / len(labels)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (weights @ terms).reshape(truth.shape) + fit.served.log_prior[:, None]
        probabilities = softmax(logits.T).T
        surprise = -np.log((probabilities * truth).sum(axis=0) + 1e-12).mean()
        slope = terms @ (probabilities - truth).ravel() / len(rows)
        away = weights - usual
        return surprise + pull * away @ away, slope + 2 * pull * away

    bounds = [(0, 3)] * len(usual)
    best = minimize(loss, usual, jac=True, bounds=bounds, options={"maxiter": 40}).x
    heard = (best @ terms).reshape(truth.shape).T
    weights: Floats = _credence(fit, rows, labels[rows], heard) * ends @ best.reshape(2, 3)
    return weights


def _credence(fit: CrossFit, rows: Ints, labels: Ints, evidence: Floats) -> float:
    """0 if chance could explain what held-out findings add to the gaps; soon 1 if it could not."""
    baseline = fit.served.log_prior + fit.gap_evidence[rows]
    without, with_findings = (
        np.log(softmax(logits)[np.arange(len(rows)), labels] + 1e-12)
        for logits in (baseline, baseline + evidence)
    )
    gains = np.bincount(rows, with_findings - without)[np.unique(rows)]
    # A gain in log likelihood of z²/2 is what an effect of z standard errors brings.
    squared = 2 * gains.sum() * len(gains) / len(rows)
    return float(1 - (_CHANCE / squared) ** 2) if squared > _CHANCE else 0.0
