"""Limits the use of imputed results for tests whose recorded results are few or uninformative."""

from dataclasses import replace

import numpy as np

from workup.adjustment import Draw
from workup.arrays import Bools, Floats, Ints
from workup_training.fitting import completed, gaps_of, trust_by_numbers
from workup_training.methods.classifier.cross_fit import CrossFit, scores_of
from workup_training.methods.classifier.gaps import gap_evidence

_CONVINCING = 4.0  # the z² (two standard errors) at which a test's signal is fully believed
_PATIENTS = 1500  # each test is judged on at most this many patients
_SCALING_STEPS = 6


def with_trusted_tests(fit: CrossFit, draw: Draw, rng: np.random.Generator) -> CrossFit:
    """The same classifier, scoring patients for whom a share of the missing tests is drawn.

    The rest stay missing, so a test's value is shrunk by as much as its records leave it in doubt.
    """
    cohort, gaps = fit.cohort, gaps_of(fit.cohort)
    signal = np.ones(len(fit.masks.root))
    for test in np.flatnonzero(gaps.lacking.any(axis=0) & ~fit.masks.root).tolist():
        tested = np.sort(rng.permutation(np.flatnonzero(gaps.had[:, test]))[:_PATIENTS])
        signal[test] = np.clip(_signal(fit, tested, test) / _CONVINCING, 0, 1)
    # One random number per patient serves all tests, so tests ordered together stay together.
    lots, test_of = rng.random((len(cohort), 1)), cohort.rules.test_of_column
    trusted = (lots < signal * trust_by_numbers(cohort))[:, test_of]
    own = np.arange(len(cohort))[:, None]
    cohort = completed(cohort, Draw(draw.labels, np.where(trusted, draw.rows, own)))
    # Hide recorded results of rare tests that showed no signal. The members have memorised those
    # few results, so the test would still move the probabilities and seem worth ordering.
    hidden = 1 - lots < (1 - signal) * 2 * gaps.lacking.mean(axis=0)
    cohort = replace(cohort, values=np.where(hidden[:, test_of], np.nan, cohort.values))
    scores = scores_of(fit.layout, cohort)
    known, diagnoses = ~np.isnan(scores), len(fit.served.log_prior)
    evidence = gap_evidence(known[:, fit.layout.mask_columns], cohort.labels, diagnoses)
    return replace(
        fit, cohort=cohort, filled=np.nan_to_num(scores), known=known, gap_evidence=evidence
    )


def _signal(fit: CrossFit, tested: Ints, test: int) -> float:
    """z² for the gain from a test's recorded results: the higher of ordering it first or last."""
    own = np.arange(len(fit.masks.root)) == test
    gains = (
        _likelihood(fit, tested, others | own) - _likelihood(fit, tested, others & ~own)
        for others in (fit.masks.root, np.ones_like(own))
    )
    return 2 * max(gains)


def _likelihood(fit: CrossFit, rows: Ints, tests: Bools) -> float:
    """The held-out log likelihood, at these patients' own base rates, as they may be sicker."""
    stated: Floats = fit.probabilities(rows, tests) + 1e-6
    labels = fit.cohort.labels[rows]
    counts = np.bincount(labels, minlength=stated.shape[1])
    for _ in range(_SCALING_STEPS):
        stated *= (counts + 0.5) / stated.sum(axis=0)
        stated /= stated.sum(axis=1, keepdims=True)
    return float(np.log(stated[np.arange(len(rows)), labels]).sum())
