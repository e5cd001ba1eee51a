"""Fits the classifier in folds, and weighs its members on patients that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, Ints, softmax
from workup.predictors import Discriminant, Ensemble, Member, Mixture, NetworkAverage, Scores
from workup_training.fitting import Cohort, Task, assign_folds, side_by_side
from workup_training.methods.classifier.encoding import Layout, fit_layout
from workup_training.methods.classifier.gaps import fill_gaps, gap_evidence
from workup_training.methods.classifier.members import (
    Examples,
    fit_discriminant,
    fit_mixture,
    fit_network,
    random_masks,
)

_FOLDS = 5
_CHUNK = 2048  # rows scored at once, to bound memory
_WEIGHING_ROWS, _MASKS_PER_PATIENT = 24_000, 40  # the most on which the members are weighed
_USUAL_WEIGHTS = (0.35, 0.2, 0.45)  # a small cohort's weights are shrunk towards these
_CHANCE = 6.0  # z², about 2.5 standard errors: what the best of several useless findings may reach
_RANKED_TESTS = 30


@dataclass(frozen=True)
class CrossFit:
    """Scores each training patient with members that never saw them."""

    served: Ensemble
    layout: Layout
    by_fold: Sequence[Sequence[Member]]
    fold: Ints  # (n,)
    filled: Floats  # (n, D), zero where missing
    known: Bools  # (n, D)
    gap_evidence: Floats  # (n, K)
    test_weights: Floats  # (T,): how likely a policy is to want each test

    def shown(self, rows: Ints, tests: Bools) -> tuple[Floats, Bools]:
        """The scores of `rows` that `tests`, (T,) or (rows, T), would reveal."""
        known = self.known.take(rows, axis=0) & tests.take(self.layout.test, axis=-1)
        return self.filled.take(rows, axis=0) * known, known

    def evidence(self, rows: Ints, tests: Bools) -> tuple[Floats, Ints]:
        """(members, rows, K), and each row's number of known scores."""
        evidence = np.empty(
            (len(self.by_fold[0]), len(rows), len(self.served.log_prior)), np.float32
        )
        counts = np.empty(len(rows), int)
        folds = self.fold[rows]
        for fold, members in enumerate(self.by_fold):
            places = np.flatnonzero(folds == fold)
            for start in range(0, len(places), _CHUNK):
                some = places[start : start + _CHUNK]
                filled, known = self.shown(rows[some], tests if tests.ndim == 1 else tests[some])
                scores = Scores(filled, known, self.served.mask_columns)
                evidence[:, some] = [member.evidence(scores) for member in members]
                counts[some] = known.sum(axis=1)
        return evidence, counts

    def probabilities(self, rows: Ints, tests: Bools) -> Floats:
        evidence, counts = self.evidence(rows, tests)
        return self.served.combine(evidence, counts).astype(np.float32)


def fit_classifier(task: Task) -> CrossFit:
    task.progress("Fitting the classifier")
    with threadpool_limits(1):
        return _cross_fit(task)


def _cross_fit(task: Task) -> CrossFit:
    cohort, rng = task.cohort, np.random.default_rng([task.seed, 0])
    layout = fit_layout(cohort, rng)
    chunks = np.array_split(cohort.values, 1 + len(cohort) // _CHUNK)
    scores = np.vstack([layout.encoder.encode(chunk).astype(np.float32) for chunk in chunks])
    counts = np.bincount(cohort.labels, minlength=len(cohort.catalogue.labels)) + 0.5
    log_prior = np.log(counts / counts.sum())
    everyone = Examples(
        fill_gaps(scores, cohort.labels, layout, rng), cohort.labels, log_prior, layout
    )
    discriminant, mixture = fit_discriminant(everyone), fit_mixture(everyone, rng)
    test_weights = _test_weights(cohort, layout, discriminant, np.exp(log_prior))
    fold = assign_folds(cohort, _FOLDS, task.seed + 1)
    work = partial(_fit_fold, replace(everyone, scores=scores), fold, test_weights, task.seed)
    by_fold = list(task.runner.map(work, range(_FOLDS)))
    members = discriminant, mixture, NetworkAverage(side_by_side([m[2].networks for m in by_fold]))
    weights = np.zeros((scores.shape[1] + 1, len(members)))
    served = Ensemble(layout.encoder, log_prior, members, layout.mask_columns, weights)
    known = ~np.isnan(scores)
    gaps = gap_evidence(known[:, layout.mask_columns], cohort.labels, len(counts))
    fit = CrossFit(served, layout, by_fold, fold, np.nan_to_num(scores), known, gaps, test_weights)
    return replace(fit, served=replace(served, weights=_member_weights(fit, cohort.labels, rng)))


def _fit_fold(
    everyone: Examples, fold: Ints, test_weights: Floats, seed: int, held_out: int
) -> tuple[Discriminant, Mixture, NetworkAverage]:
    rng = np.random.default_rng([seed, 1, held_out])
    labels = everyone.labels[fold != held_out]
    scores = fill_gaps(everyone.scores[fold != held_out], labels, everyone.layout, rng)
    examples = replace(everyone, scores=scores, labels=labels)
    mixture = fit_mixture(examples, rng)
    # The search scores in single precision, which is twice as fast.
    mixture = Mixture(mixture.terms.astype(np.float32), mixture.log_shares.astype(np.float32))
    return fit_discriminant(examples), mixture, fit_network(examples, test_weights, rng)


def _test_weights(
    cohort: Cohort, layout: Layout, discriminant: Discriminant, prior: Floats
) -> Floats:
    """High for the tests that forward selection picks early, so that members train on those."""
    owner, cost = layout.test[discriminant.columns], cohort.rules.cost
    means = (discriminant.means - (discriminant.means @ prior)[:, None]) * np.sqrt(prior)
    covariance = discriminant.covariance.copy()
    order: list[int] = []
    for _ in range(min(len(cost), _RANKED_TESTS)):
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
    test_weights: Floats = (rank + 3) ** -1.5
    return test_weights


def _member_weights(fit: CrossFit, labels: Ints, rng: np.random.Generator) -> Floats:
    """Fitted for one known score and for all, and interpolated. Fitting them also calibrates."""
    width = fit.filled.shape[1]
    rows = np.resize(
        rng.permutation(len(labels)), min(_WEIGHING_ROWS, _MASKS_PER_PATIENT * len(labels))
    )
    masks = random_masks(rng, max(1, len(rows) // 100), fit.test_weights)
    evidence, counts = fit.evidence(rows, masks[np.arange(len(rows)) * len(masks) // len(rows)])
    fullness = np.log(np.maximum(np.arange(width + 1), 1)) / np.log(width + 1)
    ends = np.column_stack([1 - fullness, fullness])
    ends[0] = 0  # with nothing known, the answer is the prior
    terms = np.einsum("mnk,ne->emkn", evidence, ends[counts]).reshape(2 * len(evidence), -1)
    truth = np.eye(evidence.shape[2])[:, labels[rows]]
    usual, pull = np.tile(_USUAL_WEIGHTS, 2), 0.5 / len(labels)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (weights @ terms).reshape(truth.shape) + fit.served.log_prior[:, None]
        probabilities = softmax(logits.T).T
        surprise = -np.log((probabilities * truth).sum(axis=0) + 1e-12).mean()
        slope = terms @ (probabilities - truth).ravel() / len(rows)
        away = weights - usual
        return surprise + pull * away @ away, slope + 2 * pull * away

    bounds = [(0, 3)] * len(usual)
    best = minimize(loss, usual, jac=True, bounds=bounds, options={"maxiter": 40}).x
    logits = (best @ terms).reshape(truth.shape).T
    weights: Floats = _signal_weight(fit, rows, labels[rows], logits) * ends @ best.reshape(2, -1)
    return weights


def _signal_weight(fit: CrossFit, rows: Ints, labels: Ints, evidence: Floats) -> float:
    """A weight from 0 to 1 for the classifier's evidence.

    It is 0 when the held-out gain over the pattern of missing results could be chance.
    """
    baseline = fit.served.log_prior + fit.gap_evidence[rows]
    without, with_findings = (
        np.log(softmax(logits)[np.arange(len(rows)), labels] + 1e-12)
        for logits in (baseline, baseline + evidence)
    )
    gains = np.bincount(rows, with_findings - without)[np.unique(rows)]
    # A gain in log likelihood of z²/2 is what an effect of z standard errors brings.
    squared = 2 * gains.sum() * len(gains) / len(rows)
    return float(1 - (_CHANCE / squared) ** 2) if squared > _CHANCE else 0.0
