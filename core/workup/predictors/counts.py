"""Classifier members for interviews: logistic regression on free findings, and naive Bayes."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors.members import Scores
from workup.predictors.uncertainty import impurity


@dataclass(frozen=True)
class Answers:
    """A list of A discrete answers, each defined as a range of one score."""

    kind: ClassVar[str] = "answers"

    column: Ints  # (A,)
    low: Floats  # (A,), not included
    high: Floats

    def given(self, filled: Floats) -> Bools:
        """(n, A): the answers that each patient gave. A score of 0 is unknown or blank."""
        read = filled.take(self.column, axis=1)
        given: Bools = (read > self.low) & (read <= self.high) & (read != 0)
        return given

    def take(self, which: Ints | Bools) -> Self:
        return type(self)(self.column[which], self.low[which], self.high[which])


@dataclass(frozen=True)
class Logistic:
    """Logistic regression on the findings of the free tests, which patients have all together."""

    kind: ClassVar[str] = "logistic"

    numbers: Ints  # the scores with many values
    answers: Answers  # the answers of the findings that have few values
    rates: Floats  # (A,): how often each answer is given
    weights: Floats  # (numbers + A, K)
    offsets: Floats  # (K,): the intercept less the log prior, shared out among the known inputs

    def inputs(self, scores: Scores) -> tuple[Floats, Ints]:
        """The centred inputs, in which an unknown finding is 0, and how many are known."""
        known = scores.known.take(self.answers.column, axis=1)
        given = self.answers.given(scores.filled) - self.rates * known
        inputs = np.concatenate([scores.filled.take(self.numbers, axis=1), given], axis=1)
        return inputs, known.sum(axis=1) + scores.known.take(self.numbers, axis=1).sum(axis=1)

    def evidence(self, scores: Scores) -> Floats:
        inputs, count = self.inputs(scores)
        evidence: Floats = inputs @ self.weights + count[:, None] * self.offsets
        return evidence


@dataclass(frozen=True)
class Counts:
    """Naive Bayes over the findings of the priced tests.

    An answer that a free finding implies, such as a symptom that the patient came in with, has
    been counted already. It adds no evidence, and asking for it gives no information.
    """

    kind: ClassVar[str] = "counts"

    answers: Answers  # the answers of one finding are adjacent
    starts: Ints  # (findings,): the index of each finding's first answer
    chances: Floats  # (A, K): P(answer | diagnosis)
    weights: Floats  # (A,): below 1, to down-weight correlated findings of one test
    free_answers: Answers
    implied: Ints  # the answer that each of `free_answers` implies

    def evidence(self, scores: Scores) -> Floats:
        given = self.answers.given(scores.filled)
        given[:, self.implied] &= ~self.free_answers.given(scores.filled)
        evidence: Floats = given.astype(scores.filled.dtype) @ self._log_chances
        return evidence

    def nats(self, filled: Floats, probabilities: Floats) -> Floats:
        """(n, findings): the mutual information between each finding and the diagnosis."""
        chances = probabilities @ self.chances.T
        terms = probabilities @ self._chance_logs - chances * np.log(chances)
        nats: Floats = np.add.reduceat(terms, self.starts, axis=1) * self.weights[self.starts]
        patients, pairs = np.nonzero(self.free_answers.given(filled))
        nats[patients, np.searchsorted(self.starts, self.implied[pairs], "right") - 1] = 0
        return nats

    @cached_property
    def _log_chances(self) -> Floats:
        logs: Floats = np.log(self.chances) * self.weights[:, None]
        logs -= logs.mean(axis=1, keepdims=True)
        return logs

    @cached_property
    def _chance_logs(self) -> Floats:
        return (self.chances * np.log(self.chances)).T


@dataclass(frozen=True)
class CountedInformation:
    """An information model that needs no training: each test's information, from the counts."""

    kind: ClassVar[str] = "counted_information"

    counts: Counts
    tests: Floats  # (findings, T): the share of patients with a result, in the finding's test

    def information(self, filled: Floats, known: Bools, probabilities: Floats) -> Floats:
        """(n, T): the Brier score, times the share of the entropy that the test would remove."""
        entropy = -(probabilities * np.log(probabilities + 1e-30)).sum(axis=1, keepdims=True)
        share = self.counts.nats(filled, probabilities) @ self.tests / (entropy + 1e-9)
        information: Floats = impurity(probabilities) * share.clip(1e-9, 1)
        return information
