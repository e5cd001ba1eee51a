"""What training needs to know of the scores: their tests, their answers, and which are rare."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import Answers, Blanks, Encoder
from workup_training.fitting import Cohort, derived_programs, last_tests
from workup_training.methods.classifier.encoding import (
    FEW_VALUES,
    LEAST_SPREAD,
    fit_encoder,
)

_RANGES = 5  # naive Bayes cuts a continuous finding into this many ranges
# With more than _WIDE scores, most members and the pathway's rules read only the _WIDE that most
# often differ from their median. A score that differs in a share of patients below _RARE is
# dropped, and one above _NOT_RARE is always kept.
_WIDE, _RARE, _NOT_RARE = 200, 0.01, 0.1
_SAMPLE = 20_000  # the layout is fitted on at most this many patients


@dataclass(frozen=True)
class Layout:
    """An encoder, and what training needs to know of each of its D scores."""

    encoder: Encoder
    blanks: Blanks | None
    test: Ints  # (D,): each score's test; for a derived finding, the one likely to come last
    other_tests: Bools | None  # (T, D): the other tests that derived findings need, if any
    unit: Ints  # (D,): the finding or curve. Scores of one unit are known together
    smooth: Bools  # (D,): not a step at a threshold
    discrete: Bools  # (D,): has only a few values
    common: Ints | None  # in a wide table, the scores that are not nearly constant
    answers: Answers

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        return _encoded(self.encoder, self.blanks, values, unreported)

    def revealed(self, tests: Bools) -> Bools:
        """The scores that (T,) or (n, T) tests make known."""
        shown: Bools = tests.take(self.test, axis=-1)
        return shown if self.other_tests is None else shown & ~(~tests @ self.other_tests)

    @property
    def mask_columns(self) -> Ints:
        """The first score of each finding or curve, which shows whether it is known."""
        return np.unique(self.unit, return_index=True)[1]

    @property
    def common_columns(self) -> Ints:
        return np.arange(len(self.unit)) if self.common is None else self.common

    @property
    def common_mask_columns(self) -> Ints:
        columns = self.common_columns
        return columns[np.unique(self.unit[columns], return_index=True)[1]]


def fit_layout(cohort: Cohort, rng: np.random.Generator) -> Layout:
    if len(cohort) > _SAMPLE:
        cohort = cohort.take(rng.choice(len(cohort), _SAMPLE, replace=False))
    catalogue, values = cohort.catalogue, cohort.values
    levels = np.array([len(catalogue.finding(column).levels) for column in catalogue.columns])
    programs = derived_programs(catalogue)
    levels = np.pad(levels, (0, len(programs)))
    encoder, unit, smooth, single = fit_encoder(cohort, levels, programs)
    blanks = _blanks(cohort, unit, single[single < len(catalogue.columns)])
    if blanks is not None:
        unit = np.r_[unit, blanks.columns]
        smooth = np.r_[smooth, np.ones(len(blanks.columns), bool)]
    scores = _encoded(encoder, blanks, values, cohort.unreported).astype(np.float32)
    seen = [column[~np.isnan(column)] for column in scores.T]
    behind = cohort.rules.tests_behind(programs)[unit]
    test = last_tests(cohort.rules, behind)
    behind[np.arange(len(unit)), test] = False
    return Layout(
        encoder,
        blanks,
        test,
        behind.T if behind.any() else None,
        unit,
        smooth,
        discrete=np.array([len(np.unique(column)) <= FEW_VALUES for column in seen]),
        common=_common(seen),
        answers=_answers(seen, unit, smooth, one_hot=levels[unit] > 2, blanks=blanks),
    )


def _encoded(
    encoder: Encoder, blanks: Blanks | None, values: Floats, unreported: Bools | None
) -> Floats:
    scores = encoder.encode(values)
    return scores if blanks is None else blanks.added(scores, values, unreported)


def _blanks(cohort: Cohort, unit: Ints, single: Ints) -> Blanks | None:
    """Scores for the `blank_is_result` findings that are sometimes blank, and not in a curve."""
    blank = cohort.blanks.sum(axis=0)
    recorded = (~np.isnan(cohort.values)).sum(axis=0)
    if not len(columns := single[(blank[single] > 0) & (recorded[single] > 0)]):
        return None
    share, test = blank[columns] / (blank + recorded)[columns], cohort.rules.test_of_column
    spread = np.maximum(np.sqrt(share * (1 - share)), LEAST_SPREAD)
    heights = np.array([-share, 1 - share]) / spread
    return Blanks(columns, test[:, None] == test[columns], columns[:, None] == unit, heights)


def _common(seen: list[Floats]) -> Ints | None:
    """In a wide table, the scores that vary enough to be worth a network's time. Else None."""
    if len(seen) <= _WIDE:
        return None
    unusual = np.array([np.mean(c != np.median(c)) if len(c) else 0.0 for c in seen])
    count = max(1, min(_WIDE, int((unusual > _RARE).sum())), int((unusual > _NOT_RARE).sum()))
    return np.sort(np.argsort(-unusual, kind="stable")[:count])


def _answers(
    seen: list[Floats], unit: Ints, smooth: Bools, one_hot: Bools, blanks: Blanks | None
) -> Answers:
    """The answers to count: one per level or blank, and a few ranges per number or curve."""
    marks = np.arange(len(unit)) >= len(unit) - (0 if blanks is None else len(blanks.columns))
    first = np.unique(unit, return_index=True)[1]
    table = []
    for column in np.argsort(unit, kind="stable"):
        if one_hot[column] or marks[column]:
            table.append((column, 0.0, np.inf))
            if marks[column] and column in first:
                # A finding that is either "yes" or blank has no other score to say "yes" with.
                table.append((column, -np.inf, 0.0))
        elif smooth[column] and column in first:
            distinct = np.unique(seen[column][seen[column] != 0])
            below = np.arange(len(distinct) - 1)
            if len(distinct) > FEW_VALUES:
                cuts = np.quantile(seen[column], np.arange(1, _RANGES) / _RANGES)
                below = np.unique(np.searchsorted(distinct, cuts).clip(0, len(distinct) - 2))
            edges = [-np.inf, *(distinct[below] + distinct[below + 1]) / 2, np.inf]
            table += [(column, low, high) for low, high in pairwise(edges)]
    columns, low, high = np.array(table).T
    return Answers(columns.astype(int), low.astype(np.float32), high.astype(np.float32))
