"""The default method as a scikit-learn classifier."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from workup.arrays import Floats, Ints
from workup.catalogue import (
    Catalogue,
    Finding,
    load_catalogue,
    loss_matrix,
    match_key,
    parse_catalogue,
    referral_for,
    spelling,
)
from workup.decision import DISPOSITIONS, REFER, Episodes, play
from workup.errors import CohortError, InvalidSetting, SettingsError, suggestion
from workup_training.error_prices import default_among, usual_prices
from workup_training.settings import TrainingSettings
from workup_training.tables import (
    MISSING_CODE,
    TRUTH,
    Column,
    NumberReader,
    Table,
    category_keys,
    cautions,
    cohort_from,
    diagnosis_key,
    is_measurement,
    patients_from,
    typed_table,
    words_among,
)
from workup_training.train import Listener, train

# The settings that have another name as parameters.
_PARAMETERS = {"error_prices": "error_price", "seed": "random_state", "jobs": "n_jobs"}


class PathwayClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Diagnoses each patient after looking only at the tests that are worth their price.

    `X` holds every result that exists, with NaN for those that do not. Predictions reveal to
    the pathway only what it asks for, by the same decision step as the service.

    `score` is accuracy, as for any classifier, so it rewards spending. To weigh the spend too,
    select by `scoring=PathwayClassifier.mean_return`.

    Parameters
    ----------
    catalogue : Catalogue, mapping or path, optional
        The tests, prices and rules. An array's columns are its findings, test by test.
    error_price : float, optional
        What one wrong diagnosis costs. By default, a round price that suits the tests'.
    prices : mapping or sequence, optional
        Without a catalogue, each column is a test with this price, or else the price 1.
    max_tests, max_nodes : int, optional
        The most paid tests for one patient, and the most nodes in the pathway.
    random_state : int
        The same seed gives the same model.
    n_jobs : int, optional
        Processes to fit in; -1 for every core.

    Attributes
    ----------
    model_ : workup.Model
        What `workup.save_model` writes for the service.
    classes_ : ndarray
        The diagnoses, in the order of `predict_proba`.
    """

    def __init__(
        self,
        catalogue: Catalogue | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        *,
        error_price: float | None = None,
        prices: Mapping[str, float] | Sequence[float] | None = None,
        max_tests: int | None = None,
        max_nodes: int | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.catalogue = catalogue
        self.error_price = error_price
        self.prices = prices
        self.max_tests = max_tests
        self.max_nodes = max_nodes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from past patients. A gap in `y` is a diagnosis that was not confirmed."""
        frame, labels = self._frame(X, fitting=True), column_or_1d(y, warn=True)
        check_consistent_length(frame, labels)
        confirmed = ~pd.isna(labels)
        if not confirmed.any():
            raise ValueError("Input y contains NaN in every row, so no diagnosis can be learnt.")
        diagnoses = pd.Series(labels[confirmed]).infer_objects().to_numpy()
        assert_all_finite(diagnoses, input_name="y")
        check_classification_targets(diagnoses)
        classes, first = np.unique(
            labels[confirmed] if confirmed.all() else diagnoses, return_index=True
        )
        if len(classes) < 2:
            raise ValueError(f"y has {len(classes)} class, and training needs at least two.")
        catalogue = self._catalogue(frame)
        named = self._named(frame, catalogue)
        spelt = ["" if pd.isna(label) else spelling(label) for label in labels.tolist()]
        named = named.assign(**{catalogue.label: spelt})
        listener = Listener(on_warning=_warn)
        cohort = cohort_from([_table(named)], catalogue, listener.warn)
        if len(classes) != len(cohort.catalogue.labels):
            raise CohortError(
                "y spells one diagnosis in several ways, or has a mark for a gap, such as "
                "'unknown'. Make those None, or list it under the catalogue's 'diagnoses'."
            )
        for caution in cautions(cohort):
            listener.warn(caution)
        self.model_ = train(cohort, self._settings(catalogue), listener, evaluate=False)
        self.classes_ = classes
        self._unlisted = [
            name
            for name in catalogue.columns
            if name in catalogue.categorical and not catalogue.finding(name).choices
        ]
        self._label_of_class: Ints = cohort.labels[confirmed][first]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The diagnosis. For a patient who is referred it is a best guess, with a warning."""
        episodes = self._eligible_episodes(X)
        if referred := int((episodes.disposition == REFER).sum()):
            _warn(
                f"{referred} of {len(episodes.diagnosis)} patients are referred, "
                f"{episodes.flags[episodes.disposition == REFER].any(axis=1).sum()} of them for a "
                "red flag. Their predictions are guesses, not diagnoses: see dispositions()."
            )
        return self._classes_of(episodes)

    def predict_proba(self, X: Any) -> Floats:
        """(patients, classes): the probabilities where each work-up stops."""
        return self._eligible_episodes(X).probabilities[:, self._label_of_class]

    def spend(self, X: Any) -> Floats:
        """Each patient's bill. A test is charged when asked for, even if its cells are empty."""
        return self._episodes(X).spend

    def tests_ordered(self, X: Any) -> list[list[str]]:
        """The tests asked for, in order, for each patient."""
        asked, tests = self._episodes(X).asked, self.model_.catalogue.tests
        return [[tests[test].name for test in row[row >= 0]] for row in asked]

    def dispositions(self, X: Any) -> NDArray[Any]:
        """For each patient "rule_out", "rule_in" or "refer", or None if given no advice."""
        codes = self._episodes(X).disposition
        if not self.model_.catalogue.has_dispositions:
            raise SettingsError("Dispositions need 'thresholds' or 'red_flags' in the catalogue.")
        named: NDArray[Any] = np.array([*DISPOSITIONS, None])[codes]
        return named

    def minutes(self, X: Any) -> Floats:
        """How long each patient waits for results, by the catalogue's turnarounds."""
        return self._episodes(X).minutes

    def mean_spend(self, X: Any, y: ArrayLike | None = None) -> float:
        """The mean of `spend`. It takes `y` only so that it can serve as a scorer."""
        return float(self.spend(X).mean())

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. A diagnosis may have another type than in training: 1, "1" and True agree."""
        said = self._places(self._classes_of(self._eligible_episodes(X)))
        return float(accuracy_score(self._places(y), said, sample_weight=sample_weight))

    def mean_return(self, X: Any, y: ArrayLike) -> float:
        """1 − the cost of errors and referrals − (spend + the price of waiting) / error price."""
        episodes, places = self._eligible_episodes(X), self._places(y)
        check_consistent_length(episodes.spend, places)
        catalogue, price = self.model_.catalogue, self.model_.default_error_price
        losses, truth = loss_matrix(catalogue), self._label_of_class[places]
        # A diagnosis that training never saw is always missed.
        errors = np.where(places < 0, 1, losses[truth, episodes.diagnosis])
        if referral := referral_for(catalogue, losses, price):
            errors = np.where(episodes.disposition == REFER, referral.costs[truth], errors)
        waiting = episodes.minutes * (catalogue.waiting_price or 0) / 60
        return float(1 - errors.mean() - (episodes.spend + waiting).mean() / price)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _classes_of(self, episodes: Episodes) -> NDArray[Any]:
        classes: NDArray[Any] = self.classes_[np.argsort(self._label_of_class)[episodes.diagnosis]]
        return classes

    def _places(self, y: ArrayLike) -> Ints:
        """Each diagnosis's index in `classes_`, or -1 for one that training did not see."""
        truth = column_or_1d(y)
        known = [diagnosis_key(spelling(label)) for label in self.classes_.tolist()]
        column = _table(pd.DataFrame({"y": list(map(spelling, truth.tolist()))})).columns[0]
        keys = category_keys(column, known, key_of=diagnosis_key)
        if None in keys:
            raise ValueError("y has empty diagnoses. Leave those rows out.")
        places: Ints = pd.Index(known).get_indexer(pd.Index(keys))[column.codes]
        if (places < 0).all():
            raise ValueError(f"y holds none of the diagnoses that were learnt: {', '.join(known)}.")
        if (places < 0).any():
            _warn(f"{(places < 0).sum()} diagnoses in y were never learnt, and count as missed.")
        return places

    def _frame(self, X: Any, *, fitting: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            checked = check_array(X, dtype=None, ensure_all_finite=False)
            validate_data(self, X, reset=fitting, skip_check_array=True)
            return pd.DataFrame(checked).infer_objects().set_axis(self._names(checked), axis=1)
        # Columns are found by name, so neither their order nor extra ones matter later.
        if fitting or not hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=fitting, skip_check_array=True)
        return X if hasattr(self, "feature_names_in_") else X.set_axis(self._names(X), axis=1)

    def _names(self, X: Any) -> list[str]:
        return list(getattr(self, "feature_names_in_", (f"x{n}" for n in range(X.shape[1]))))

    def _named(self, frame: pd.DataFrame, catalogue: Catalogue) -> pd.DataFrame:
        if hasattr(self, "feature_names_in_"):
            return frame
        if frame.shape[1] != len(catalogue.columns):
            raise CohortError(
                f"X has {frame.shape[1]} columns, and the catalogue has {len(catalogue.columns)} "
                "findings. Give one column for each, in the catalogue's order, or a DataFrame."
            )
        return frame.set_axis(catalogue.columns, axis=1)

    def _catalogue(self, frame: pd.DataFrame) -> Catalogue:
        if self.catalogue is None:
            return _plain_catalogue(frame, self.prices)
        if self.prices is not None:
            raise SettingsError("Give either catalogue or prices: a catalogue has its own.")
        if isinstance(self.catalogue, str | os.PathLike):
            return load_catalogue(self.catalogue)
        if isinstance(self.catalogue, Catalogue):
            return self.catalogue
        return parse_catalogue(dict(self.catalogue))

    def _settings(self, catalogue: Catalogue) -> TrainingSettings:
        usual = default_among(usual_prices(catalogue), catalogue)
        known = vars(TrainingSettings())
        same_name = {name: value for name, value in self.get_params().items() if name in known}
        try:
            return TrainingSettings(
                error_prices=[usual if self.error_price is None else self.error_price],
                seed=self.random_state or 0,
                jobs=self.n_jobs or 1,
                **same_name,
            )
        except InvalidSetting as error:
            name = _PARAMETERS.get(error.setting, error.setting)
            raise SettingsError(f"{name} {error.problem}") from None

    def _episodes(self, X: Any) -> Episodes:
        check_is_fitted(self, "model_")
        catalogue = self.model_.catalogue
        frame = self._named(self._frame(X, fitting=False), catalogue).copy()
        for name in frame.columns.intersection(self._unlisted):
            frame[name] = _seen_only(frame[name], catalogue.finding(name))
        patients = patients_from(_table(frame), catalogue, _warn)
        return play(
            self.model_,
            self.model_.point(),
            patients.values,
            patients.bounds,
            unreported=patients.unreported,
        )

    def _eligible_episodes(self, X: Any) -> Episodes:
        episodes = self._episodes(X)
        if len(rows := np.flatnonzero(episodes.diagnosis < 0)):
            raise CohortError(
                f"{len(rows)} patients are ineligible, the first in row {rows[0]} of X, and get "
                "no diagnosis. Leave out those who fail the catalogue's 'eligibility'."
            )
        return episodes


def _plain_catalogue(
    frame: pd.DataFrame, prices: Mapping[str, float] | Sequence[float] | None
) -> Catalogue:
    names = list(frame.columns)
    costs = [1.0] * len(names) if prices is None else _costs(names, prices)
    tests = [
        {"name": name.replace(";", ","), "columns": [name], "cost": float(cost)}
        for name, cost in zip(names, costs, strict=True)
    ]
    label = "diagnosis"
    while label in map(match_key, names):
        label += " confirmed"
    table = _table(frame)
    reader = NumberReader(table)
    categorical = [
        name
        for (name, dtype), column in zip(frame.dtypes.items(), table.columns, strict=True)
        if isinstance(dtype, pd.CategoricalDtype) or _is_category(column, reader)
    ]
    return parse_catalogue({"label": label, "tests": tests, "categorical": categorical})


def _costs(names: list[str], prices: Mapping[str, float] | Sequence[float]) -> list[float]:
    if isinstance(prices, Mapping | pd.Series):
        known = [str(name) for name in dict(prices)]
        if unpriced := [name for name in names if name not in known]:
            raise SettingsError(f"prices lacks '{unpriced[0]}'. {suggestion(unpriced[0], known)}")
        return [prices[name] for name in names]
    if len(prices) != len(names):
        raise SettingsError(
            f"prices must have one entry per column: {len(names)}, not {len(prices)}."
        )
    return list(prices)


def _is_category(column: Column, reader: NumberReader) -> bool:
    numerals = reader.read(column)
    words = set(words_among(column, numerals).values())
    only_yes_and_no = words and words <= TRUTH.keys()
    return not (only_yes_and_no or is_measurement(column, numerals))


def _seen_only(column: "pd.Series[Any]", finding: Finding) -> "pd.Series[Any]":
    """Treat unseen categories as missing, since a training fold may lack a rare one."""
    cells = _table(column.to_frame()).columns[0]
    keys = category_keys(cells, finding.level_of, finding.missing)
    seen = np.array([key is None or key in finding.level_of for key in keys], bool)[cells.codes]
    if not seen.all():
        _warn(f"'{column.name}' has a category that training did not see. It counts as missing.")
    # An empty cell could be read as the finding's blank.
    return column if seen.all() else column.astype(object).where(seen, MISSING_CODE)


def _table(frame: pd.DataFrame) -> Table:
    arrays = [_arrow(column) for _, column in frame.items()]
    return typed_table("X", list(map(str, frame.columns)), arrays, first_row=0)


def _arrow(column: "pd.Series[Any]") -> Any:
    try:
        return pa.Array.from_pandas(column)
    except pa.ArrowException:
        return column.astype(object).where(column.notna(), "").tolist()


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
