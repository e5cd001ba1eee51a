"""scikit-learn's classifiers on a fixed panel, behind the decision step's interface."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Program, Rules, with_derived
from workup.model import RivalName
from workup_training.fitting import Cohort, derived_programs

# All chosen by hand, for speed. Boosting grows one tree for each diagnosis in each iteration.
# A number with at most _FEW_VALUES values is taken for a code, such as -1, 0 and 1.
_FEW_VALUES, _MOST_LEVELS = 3, 30
_MOST_BOOSTED_COLUMNS = 150
_MOST_TREES, _ITERATIONS = 500, (12, 100)
# The minimum sum of boosting's learning rates, which bounds the log-odds that it can reach. The
# first is enough to rank patients. The second is needed to reach a threshold such as 2%.
_LEAST_BOOST, _BOOST_FOR_THRESHOLDS = 3.0, 8.0
_OUTLIER = 4.0  # values are clipped to this many standard deviations


@dataclass(frozen=True)
class Features:
    """Numbers standardised, categories one-hot, and a column for each blank that is a result.

    Any other gap is filled with the mean.
    """

    rules: Rules
    programs: tuple[Program, ...]  # a rival gets the derived findings that the pathway gets
    column: Ints  # the finding behind each feature
    level: Floats  # the category that the feature marks, or NaN for a number
    centre: Floats
    scale: Floats
    blank_share: Floats  # (F,): how often each finding was blank when its test was done
    least_boost: float

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        features: list[tuple[int, float, float, float]] = []
        catalogue, programs = cohort.catalogue, derived_programs(cohort.catalogue)
        categories = [catalogue.is_category(name) for name in catalogue.columns]
        categories += [False] * len(programs)
        for column, values in enumerate(with_derived(cohort.values, programs).T):
            known = values[~np.isnan(values)]
            levels, counts = np.unique_counts(known)
            if len(levels) > _FEW_VALUES and not categories[column]:
                features.append((column, np.nan, known.mean(), known.std()))
            elif len(levels) > 1:
                common = np.argsort(-counts, kind="stable")[1:_MOST_LEVELS]
                features += [(column, levels[i], counts[i] / len(known), 1.0) for i in common]
        columns, level, centre, scale = np.array(features).reshape(-1, 4).T
        blank, recorded = cohort.blanks.sum(axis=0), (~np.isnan(cohort.values)).sum(axis=0)
        share = blank / np.maximum(blank + recorded, 1)
        must_be_sure = catalogue.thresholds or catalogue.min_confidence or catalogue.refer_to
        return cls(
            cohort.rules,
            programs,
            columns.astype(int),
            level,
            centre,
            scale,
            blank_share=share,
            least_boost=_BOOST_FOR_THRESHOLDS if must_be_sure else _LEAST_BOOST,
        )

    @cached_property
    def tests(self) -> Bools:
        """(features, T): the tests behind each column of `table`."""
        declared = np.flatnonzero(self.rules.blank_is_result)
        behind = self.rules.tests_behind(self.programs)
        return np.asarray(behind[np.concatenate([self.column, declared])])

    def table(self, values: Floats, unreported: Bools | None) -> Floats:
        raw = with_derived(values, self.programs)[:, self.column]
        coded = np.where(np.isnan(self.level) | np.isnan(raw), raw, raw == self.level)
        scaled = np.nan_to_num((coded - self.centre) / self.scale).clip(-_OUTLIER, _OUTLIER)
        blanks = self.rules.blanks(values).astype(float)
        if unreported is not None:
            blanks[unreported] = np.nan
        # As for any other gap, an unknown is put at the training patients' mean.
        blanks = np.where(np.isnan(blanks), self.blank_share, blanks)
        return np.hstack([scaled, blanks[:, self.rules.blank_is_result]])


@dataclass(frozen=True)
class RivalClassifier:
    kind: ClassVar[str] = "rival"

    features: Features
    used: Bools  # the columns of the features' table that the panel gives
    estimator: Any
    diagnoses: int

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        return self.features.table(values, unreported)

    def predict(self, scores: Floats) -> Floats:
        probabilities = np.zeros((len(scores), self.diagnoses))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(
            scores[:, self.used]
        )
        return probabilities


def fit_rival(
    name: RivalName,
    features: Features,
    panel: Bools,
    table: Floats,
    labels: Ints,
    diagnoses: int,
    *,
    rough: bool = False,
) -> RivalClassifier:
    """Fit a rival on a panel.

    A `rough` fit, for comparing panels, boosts in fewer and larger steps.
    """
    used, present = ~(features.tests @ ~panel), len(np.unique(labels))
    if not used.any() or present < 2:
        estimator = DummyClassifier()
    elif name == "logistic_regression":
        estimator = LogisticRegression(tol=1e-3)
    else:
        used = _strongest(used, table, labels)
        trees = _MOST_TREES / (present if present > 2 else 1)
        # A small cohort has little to learn from more iterations.
        iterations = int(np.clip(min(trees, 2 * len(labels) ** 0.5), *_ITERATIONS)) // (
            1 + 2 * rough
        )
        estimator = HistGradientBoostingClassifier(
            max_iter=iterations,
            learning_rate=min(max(len(labels) ** 0.5 / 5, features.least_boost) / iterations, 0.5),
            max_leaf_nodes=int(np.clip(len(labels) // 100, 4, 16)),
            min_samples_leaf=int(np.clip(len(labels) // 10, 2, 10)),
            l2_regularization=1.0,
            max_bins=64,
            early_stopping=False,
            random_state=0,
        )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(table[:, used], labels)
    return RivalClassifier(features, used, estimator, diagnoses)


def _strongest(used: Bools, table: Floats, labels: Ints) -> Bools:
    """For speed, limit boosting to the columns that differ most between the diagnoses."""
    if used.sum() <= _MOST_BOOSTED_COLUMNS:
        return used
    with warnings.catch_warnings(action="ignore"):  # a column can be constant in a fold
        scores = np.where(used, np.nan_to_num(f_classif(table, labels)[0]), -1)
    return np.isin(np.arange(len(used)), np.argsort(-scores)[:_MOST_BOOSTED_COLUMNS])
