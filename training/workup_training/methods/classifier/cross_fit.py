"""A classifier with its folds' members, which give out-of-fold probabilities for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import CountedInformation, Ensemble, Member, Scores
from workup_training.fitting import Cohort, Task
from workup_training.methods.classifier.layout import Layout
from workup_training.methods.classifier.masks import Masks

_CHUNK = 2048  # rows scored at once, to bound memory


@dataclass(frozen=True)
class CrossFit:
    """Scores each training patient with members that never saw them."""

    served: Ensemble
    cohort: Cohort  # the training patients, partly imputed by `with_trusted_tests`
    layout: Layout
    by_fold: Sequence[tuple[Member, ...]]
    fold: Ints  # (n,)
    filled: Floats  # (n, D), zero where missing
    known: Bools  # (n, D)
    gap_evidence: Floats  # (n, K)
    masks: Masks
    counted: CountedInformation | None  # replaces the information network, for an interview

    def cohort_for(self, task: Task) -> Cohort:
        """The cohort with the task's prices and rules, which do not affect the classifier."""
        return replace(self.cohort, catalogue=task.cohort.catalogue)

    def without(self, fold: int) -> Ensemble:
        """The classifier whose members never saw that fold."""
        return replace(self.served, members=self.by_fold[fold], signs=None)

    def shown(self, rows: Ints, tests: Bools) -> tuple[Floats, Bools]:
        """The scores of `rows` that `tests`, (T,) or (rows, T), would reveal."""
        known = self.known.take(rows, axis=0) & self.layout.revealed(tests)
        return self.filled.take(rows, axis=0) * known, known

    def evidence(self, rows: Ints, tests: Bools) -> tuple[Floats, Ints]:
        """(members, rows, K), and each row's number of known scores."""
        shape = len(self.by_fold[0]), len(rows), len(self.served.log_prior)
        evidence, counts = np.empty(shape, np.float32), np.empty(len(rows), int)
        folds = self.fold[rows]
        for fold, members in enumerate(self.by_fold):
            places = np.flatnonzero(folds == fold)
            for start in range(0, len(places), _CHUNK):
                some = places[start : start + _CHUNK]
                filled, known = self.shown(rows[some], tests if tests.ndim == 1 else tests[some])
                scores = Scores(filled, known, self.served.mask_columns, self.served.common)
                for place, member in enumerate(members):
                    evidence[place, some] = member.evidence(scores)
                counts[some] = known.sum(axis=1)
        return evidence, counts

    def probabilities(self, rows: Ints, tests: Bools) -> Floats:
        return self.served.combine(*self.evidence(rows, tests)).astype(np.float32)


def scores_of(layout: Layout, cohort: Cohort) -> Floats:
    parts = map(cohort.take, np.array_split(np.arange(len(cohort)), 1 + len(cohort) // _CHUNK))
    return np.vstack([layout.encode(p.values, p.unreported).astype(np.float32) for p in parts])
