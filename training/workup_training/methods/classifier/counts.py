"""Fits the counting member: how often each diagnosis gives each answer."""

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import Answers, CountedInformation, Counts
from workup_training.methods.classifier.members import Examples

# Patients' worth of the whole cohort's answers that are added to each diagnosis's. Each finding
# takes the one that best predicts a patient who is left out, so a useless finding says nothing.
_SMOOTHINGS = np.array([0.3, 1, 3, 10, 30, 100, 1000])
_ALWAYS = 0.95  # a free answer implies another that this share of its patients give,
_BY_CHANCE = 1e-5  # if chance would bring that about less often than this


def fit_counts(examples: Examples, rng: np.random.Generator) -> Counts:
    """Counts the results that were really recorded, so a gap has no bearing."""
    layout, filled = examples.layout, examples.scores * examples.known
    free = examples.masks.root[layout.test[layout.answers.column]]
    answers, free_answers = _some(layout.answers, ~free), _some(layout.answers, free)
    units = layout.unit[answers.column]
    _, starts, finding = np.unique(units, return_index=True, return_inverse=True)
    given, free_given = (part.given(filled).astype(np.float32) for part in (answers, free_answers))
    parents, implied = _implications(free_given, given)
    # A patient whose answer was implied was not really asked.
    patients, pairs = np.nonzero(free_given[:, parents])
    given[patients, implied[pairs]] = 0
    counts = given.T @ np.eye(len(examples.log_prior))[examples.labels]
    test = layout.test[answers.column]
    weights = np.bincount(test[starts])[test] ** -0.5
    return Counts(
        answers,
        starts,
        _chances(counts, starts, finding).astype(np.float32),
        weights.astype(np.float32),
        _some(free_answers, parents),
        implied,
    )


def counted_information(counts: Counts, examples: Examples) -> CountedInformation:
    first = counts.answers.column[counts.starts]
    tests = np.zeros((len(first), len(examples.masks.root)), np.float32)
    tests[np.arange(len(first)), examples.layout.test[first]] = examples.known[:, first].mean(
        axis=0
    )
    return CountedInformation(counts, tests)


def _some(answers: Answers, which: Ints | Bools) -> Answers:
    return Answers(answers.column[which], answers.low[which], answers.high[which])


def _implications(free: Floats, priced: Floats) -> tuple[Ints, Ints]:
    """Pairs of a free answer and a priced one that it implies, one for each priced answer."""
    together = free.T @ priced
    surprise = -together * np.log(priced.mean(axis=0) + 1e-9)
    surprise *= together >= _ALWAYS * free.sum(axis=0)[:, None]
    # A complaint also predicts the other symptoms of its disease. It implies only the likeliest.
    surprise *= surprise == surprise.max(axis=1, keepdims=True)
    implied = np.flatnonzero(surprise.max(axis=0, initial=0) > -np.log(_BY_CHANCE))
    return surprise[:, implied].argmax(axis=0) if len(implied) else implied, implied


def _chances(counts: Floats, starts: Ints, finding: Ints) -> Floats:
    """(A, K) from (A, K) counts."""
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
