"""The papers' shared classifier, and its out-of-fold logits for each patient."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, Ints, softmax
from workup.catalogue import Catalogue, referral_for
from workup.errors import CohortError
from workup.predictors.papers import KernelClassifier, averaged
from workup_training.fitting import Cohort, Target, Task, assign_folds, logistic, stop_after
from workup_training.methods.papers.kernels import fit_kernel, fit_modes
from workup_training.methods.papers.space import Space

_REWARD_FOLDS = 10
_VALIDATION_FOLDS = 5


@dataclass(frozen=True)
class Logits:
    """The logits of any set of tests are `base` plus those tests' `parts`, all out of fold.

    The diagnoses come first in these arrays, since numpy is slow along a short last axis.
    """

    space: Space
    catalogue: Catalogue
    bounds: Ints | None
    classifier: KernelClassifier
    labels: Ints
    values: Floats  # (n, F), without the results that the patient could not have had
    obtainable: Bools  # (n, T)
    scores: Floats  # (D, n), zero where not known
    base: Floats  # (K, n)
    parts: Floats  # (K, n, T)

    def logits(self, rows: Ints, sets: Bools) -> Floats:
        """(K, rows): the logits of each row, given that row's own set of tests."""
        logits: Floats = np.einsum("knt,nt->kn", self.parts[:, rows], sets.astype(float))
        return logits + self.base[:, rows]

    def logits_of(self, sets: Bools) -> Floats:
        """(K, n, sets): the logits of every patient for every set of tests."""
        logits: Floats = self.parts @ sets.T.astype(float)
        return logits + self.base[:, :, None]

    def rewards(self, sets: Bools, losses: Floats) -> Floats:
        """(n, sets): 1 minus the error cost of diagnosing from each set of tests."""
        return 1 - error_costs(self.logits_of(sets), self.labels, losses)

    def finishing(self, rows: Ints, sets: Bools, target: Target) -> Floats:
        """(rows,): 1 minus the cost of stopping, given each row's own set of tests.

        The papers count only errors. Here referrals count too, and so do the tests that red flags
        and diagnoses require before stopping.
        """
        rules, logits, labels = self.space.rules, self.logits(rows, sets), self.labels[rows]
        referral = referral_for(self.catalogue, target.losses, target.error_price)
        if referral is None and not rules.has_final_checks:
            return 1 - error_costs(logits[:, :, None], labels, target.losses)[:, 0]
        known = self.values[rows], None if self.bounds is None else self.bounds[rows], sets
        stop = stop_after(rules, *known, probabilities(logits).T, target.losses, referral)
        owed = 0 if stop.owed is None else (stop.owed * self.space.prices(sets)).sum(axis=1)
        rewards: Floats = 1 - stop.losses[labels, stop.answer] - owed / target.error_price
        return rewards

    def finishing_at(self, tests: Bools, target: Target) -> Floats:
        """(n,): `finishing`, for every patient with the same (T,) tests."""
        everyone = np.arange(len(self.labels))
        return self.finishing(everyone, np.tile(tests, (len(everyone), 1)), target)

    def returns(self, rows: Ints, done: Bools, asked: Bools, target: Target) -> Floats:
        """(rows,): each row's return, given its own set of tests and charged for all requests."""
        spend = self.space.tariff.total(asked) / target.error_price
        return self.finishing(rows, done, target) - spend


def error_costs(logits: Floats, labels: Ints, losses: Floats) -> Floats:
    """(n, m) from (K, n, m) logits: what the diagnosis of least expected cost really costs."""
    odds = np.exp(logits - logits.max(axis=0))
    risks = np.tensordot(losses.T.astype(odds.dtype), odds, 1)
    costs = losses[labels].T.astype(odds.dtype)[:, :, None]
    least, paid = risks[0], np.broadcast_to(costs[0], risks[0].shape)
    for risk, cost in zip(risks[1:], costs[1:], strict=True):
        paid = paid + (risk < least) * (cost - paid)
        least = np.minimum(least, risk)
    return paid


def probabilities(logits: Floats) -> Floats:
    return softmax(logits.T).T


def margins(logits: Floats, labels: Ints, losses: Floats) -> Floats:
    """(n, m) from (K, n, m) logits: the true diagnosis's probability less the best other's.

    With unequal error costs it is the same difference in expected cost.
    """
    risks = np.tensordot(losses.T, probabilities(logits), 1)
    truth = labels, np.arange(len(labels))
    right = risks[truth]
    risks[truth] = np.inf
    margin: Floats = risks.min(axis=0) - right
    return margin


def learn_evidence(task: Task) -> Logits:
    task.progress("Fitting the kernel classifier")
    with threadpool_limits(1):
        return _learn(task.cohort, Space(task.cohort.rules, task.max_tests), task.seed)


def _learn(cohort: Cohort, space: Space, seed: int) -> Logits:
    kernels = tuple(fit_kernel(modes, cohort.values, seed) for modes in fit_modes(cohort))
    scores = averaged(np.hstack([kernel.encode(cohort.values) for kernel in kernels]))
    labels, diagnoses = cohort.labels, len(cohort.catalogue.labels)
    classifier = KernelClassifier(kernels, *logistic(scores, labels, diagnoses))
    evidence = evidence_of(classifier, cohort, space)
    folds = _folds(cohort, _REWARD_FOLDS, seed)
    for fold in np.unique(folds):
        held = folds == fold
        weights, bias = logistic(scores[~held], labels[~held], diagnoses)
        evidence.base[:, held] = bias[:, None]
        evidence.parts[:, held] = _parts(evidence.scores[:, held], weights, classifier.owner)
    return evidence


def evidence_of(classifier: KernelClassifier, cohort: Cohort, space: Space) -> Logits:
    """The classifier's logits for patients whom it was not fitted on."""
    rules = cohort.rules
    barred = rules.contraindicated(cohort.values, cohort.bounds)
    values = np.where(barred[:, rules.test_of_column], np.nan, cohort.values)
    scores = averaged(classifier.encode(values)).T.copy()
    return Logits(
        space,
        cohort.catalogue,
        cohort.bounds,
        classifier,
        cohort.labels,
        values,
        obtainable=rules.tests_with(~np.isnan(values)),
        scores=scores,
        base=np.tile(classifier.bias[:, None], len(cohort)),
        parts=_parts(scores, classifier.weights, classifier.owner),
    )


def _parts(scores: Floats, weights: Floats, owner: Ints) -> Floats:
    belongs = np.eye(owner[-1] + 1)[owner]
    return scores.T @ (weights.T[:, :, None] * belongs)


def validation_rows(task: Task) -> Bools:
    """The fifth of the cohort on which a method's own setting is chosen."""
    held: Bools = _folds(task.cohort, _VALIDATION_FOLDS, task.seed) == 0
    return held


def _folds(cohort: Cohort, most: int, seed: int) -> Ints:
    count = min(most, int(np.bincount(cohort.labels).max()))
    if cohort.patients is not None:
        count = min(count, len(np.unique(cohort.patients)))
    if count < 2:
        raise CohortError("This method needs at least two patients with the same diagnosis.")
    return assign_folds(cohort, count, seed)
