"""Fits the members for interviews: the counts of answers, and the free findings' regression."""

from dataclasses import replace

import numpy as np
from scipy.special import rel_entr

from workup.arrays import Floats, Ints
from workup.predictors import CountedInformation, Counts, Logistic, Scores
from workup_training.fitting import logistic
from workup_training.methods.classifier.members import Examples

# Smoothing strengths: how many pseudo-patients with the cohort's average answers each diagnosis
# gets. Each finding takes the best by leave-one-out, so a useless finding gives no evidence.
_SMOOTHINGS = np.array([0.3, 1, 3, 10, 30, 100, 1000])
_ALWAYS = 0.95  # a free answer implies a priced one if this share of its patients give both
_BY_CHANCE = 1e-5  # the implication must also be significant at this level
_LEAST_CORRELATION = 0.15  # a weaker correlation between findings is treated as noise
_LOGISTIC_C = 1.0  # scikit-learn's inverse strength of the ridge penalty


def fit_counts(examples: Examples, rng: np.random.Generator) -> Counts:
    """Fit naive Bayes on the recorded results only, ignoring imputed ones."""
    layout, filled = examples.layout, examples.scores * examples.known
    free = examples.masks.root[layout.test[layout.answers.column]]
    answers, free_answers = layout.answers.take(~free), layout.answers.take(free)
    units = layout.unit[answers.column]
    _, starts, finding = np.unique(units, return_index=True, return_inverse=True)
    given, free_given = (part.given(filled).astype(np.float32) for part in (answers, free_answers))
    parents, implied = _implications(free_given, given)
    # A patient whose answer was implied was not really asked.
    patients, pairs = np.nonzero(free_given[:, parents])
    given[patients, implied[pairs]] = 0
    counts = given.T @ np.eye(len(examples.log_prior))[examples.labels]
    weights = 1 / _repetitions(examples, answers.column[starts])[finding]
    return Counts(
        answers,
        starts,
        _chances(counts, starts, finding).astype(np.float32),
        weights.astype(np.float32),
        free_answers.take(parents),
        implied,
    )


def counted_information(counts: Counts, examples: Examples) -> CountedInformation:
    first = counts.answers.column[counts.starts]
    tests = np.zeros((len(first), len(examples.masks.root)), np.float32)
    tests[np.arange(len(first)), examples.layout.test[first]] = examples.known[:, first].mean(
        axis=0
    )
    return CountedInformation(counts, tests)


def _implications(free: Floats, priced: Floats) -> tuple[Ints, Ints]:
    """Find the answers to priced tests that an answer to a free test nearly always implies.

    Returns the indices of the free answers and of the priced ones. No priced answer recurs.
    """
    givers, usual = free.sum(axis=0)[:, None], priced.mean(axis=0).clip(1e-6, 1 - 1e-6)
    share = free.T @ priced / np.maximum(givers, 1)
    # Minus the log of the p-value for so high a share, by the Chernoff bound.
    surprise = givers * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))
    surprise *= (share >= _ALWAYS) & (usual < 0.5)
    # Keep only the strongest implication of each free answer. A presenting complaint also predicts
    # the other symptoms of its disease, but does not imply them.
    surprise *= surprise == surprise.max(axis=1, keepdims=True)
    implied = np.flatnonzero(surprise.max(axis=0, initial=0) > -np.log(_BY_CHANCE))
    return surprise[:, implied].argmax(axis=0) if len(implied) else implied, implied


def _repetitions(examples: Examples, columns: Ints) -> Floats:
    """Each score's summed correlation with the scores of its test, within diagnoses."""
    scores, members = examples.scores[:, columns], np.eye(len(examples.log_prior))[examples.labels]
    rest = scores - (members.T @ scores / members.sum(axis=0).clip(1)[:, None])[examples.labels]
    rest /= np.linalg.norm(rest, axis=0) + 1e-9
    test = examples.layout.test[columns]
    likeness = np.abs(rest.T @ rest) * (test[:, None] == test)
    repetitions: Floats = (likeness * (likeness > _LEAST_CORRELATION)).sum(axis=1).clip(1)
    return repetitions


def _chances(counts: Floats, starts: Ints, finding: Ints) -> Floats:
    """(A, K): smoothed P(answer | diagnosis), from the (A, K) counts."""
    asked = np.add.reduceat(counts, starts)[finding]
    overall = counts.sum(axis=1, keepdims=True) + 0.1
    overall /= np.add.reduceat(overall, starts)[finding]
    smoothing = _SMOOTHINGS[:, None, None]
    left_out = (np.maximum(counts - 1, 0) + smoothing * overall) / (
        np.maximum(asked - 1, 0) + smoothing
    )
    fit = np.add.reduceat((counts * np.log(left_out)).sum(axis=2), starts, axis=1)
    best = _SMOOTHINGS[fit.argmax(axis=0)][finding, None]
    chances: Floats = (counts + best * overall) / (asked + best)
    return chances


def fit_logistic(examples: Examples, rng: np.random.Generator) -> Logistic:
    layout = examples.layout
    free = examples.masks.root[layout.test]
    answers = layout.answers.take((free & layout.discrete)[layout.answers.column])
    scores = Scores(examples.scores * examples.known, examples.known, layout.mask_columns)
    asked = examples.known[:, answers.column].sum(axis=0).clip(1)
    rates = (answers.given(scores.filled).sum(axis=0) / asked).astype(np.float32)
    member = Logistic(np.flatnonzero(free & ~layout.discrete), answers, rates, rates, rates)
    inputs, count = member.inputs(scores)
    weights, bias = logistic(inputs, examples.labels, len(examples.log_prior), _LOGISTIC_C)
    offsets = (bias - examples.log_prior) / max(count.mean(), 1)
    return replace(member, weights=weights.astype(np.float32), offsets=offsets.astype(np.float32))
