"""`PathwayClassifier`, as a scikit-learn user meets it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.utils.estimator_checks import (
    check_classifiers_one_label,
    check_fit2d_1sample,
    check_supervised_y_no_nan,
)

import workup_training
from workup import CohortError, SettingsError, load_model, save_model
from workup_training import PathwayClassifier

PRICES = {"marker": 2, "pain": 0, "noise": 500}


def patients(count, seed):
    """Labels 10 and 9 sort one way as numbers and the other way as text."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.5
    frame = pd.DataFrame(
        {
            "marker": np.where(rng.random(count) < 0.05, np.nan, rng.normal(3 * ill)),
            "pain": rng.choice(["Dull", "Sharp", None], count),
            "noise": rng.random(count),
        }
    )
    return frame, np.where(ill, 10, 9)


X, Y = patients(120, 0)
NEW, TRUTH = patients(200, 1)


@pytest.fixture(scope="module")
def fitted():
    return PathwayClassifier(prices=PRICES, error_price=100).fit(X, Y)


def test_the_public_surface():
    assert workup_training.__all__ == ["PathwayClassifier"]
    assert is_classifier(PathwayClassifier())


def test_it_predicts_and_spends_with_care(fitted):
    assert fitted.classes_.tolist() == [9, 10]
    assert fitted.score(NEW, TRUTH) > 0.85
    probabilities = fitted.predict_proba(NEW)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (fitted.classes_[probabilities.argmax(axis=1)] == fitted.predict(NEW)).all()
    ordered = fitted.tests_ordered(NEW)
    assert fitted.spend(NEW).tolist() == [sum(map(PRICES.get, tests)) for tests in ordered]
    assert not any("noise" in tests for tests in ordered)
    expected = fitted.score(NEW, TRUTH) - fitted.mean_spend(NEW) / 100
    assert fitted.mean_return(NEW, TRUTH) == pytest.approx(expected)


def test_columns_are_found_by_name(fitted):
    shuffled = NEW.assign(extra=1)[["extra", "noise", "pain", "marker"]]
    np.testing.assert_array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(NEW))
    with pytest.raises(CohortError, match="lacks the column 'pain'"):
        fitted.predict(NEW.drop(columns="pain"))


def test_an_unseen_category_counts_as_missing(fitted):
    with pytest.warns(UserWarning, match="did not see"):
        unseen = fitted.predict_proba(NEW.assign(pain="burning"))
    np.testing.assert_array_equal(unseen, fitted.predict_proba(NEW.assign(pain=None)))


def test_it_can_be_pickled_cloned_and_saved(fitted, tmp_path):
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(NEW), fitted.predict_proba(NEW))
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(NEW)
    save_model(fitted.model_, tmp_path / "model")
    assert load_model(tmp_path / "model").version == fitted.model_.version


def test_a_copy_of_the_label_is_warned_of():
    with pytest.warns(UserWarning, match="'copy' gives away the diagnosis"):
        PathwayClassifier().fit(pd.DataFrame({"copy": Y}), Y)


@pytest.mark.parametrize(
    "check", [check_classifiers_one_label, check_fit2d_1sample, check_supervised_y_no_nan]
)
def test_bad_labels_are_refused_as_scikit_learn_expects(check):
    check("PathwayClassifier", PathwayClassifier())


def test_cross_validate_on_an_array():
    scoring = {"auc": "roc_auc", "spend": PathwayClassifier.mean_spend}
    numbers = X[["marker"]].to_numpy()
    scores = cross_validate(PathwayClassifier(), numbers, Y, cv=2, scoring=scoring)
    assert scores["test_auc"].min() > 0.85 and scores["test_spend"].tolist() == [1, 1]


def test_grid_search_by_return():
    search = GridSearchCV(
        PathwayClassifier(error_price=100),
        {"max_tests": [0, 1]},
        scoring=PathwayClassifier.mean_return,
        cv=2,
        refit=False,
        error_score="raise",
    )
    assert search.fit(X[["marker"]], Y).best_params_ == {"max_tests": 1}


def test_a_catalogue_brings_its_rules():
    catalogue = {
        "label": "y",
        "tests": [{"name": "both", "columns": ["noise", "marker"], "cost": 1}],
        "eligibility": {"finding": "noise", "op": ">", "value": 0.1},
    }
    with pytest.warns(UserWarning, match="ineligible"):
        classifier = PathwayClassifier(catalogue).fit(X, Y)
    assert classifier.score(NEW[NEW.noise > 0.1], TRUTH[NEW.noise > 0.1]) > 0.85
    with pytest.raises(CohortError, match="ineligible"):
        classifier.predict(NEW)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"prices": {"marker": 1}}, "prices lacks 'pain'"),
        ({"prices": [1, 2]}, "one entry per column"),
        ({"prices": PRICES, "catalogue": {}}, "either"),
        ({"error_price": -1}, "^error_price .* above 0"),
        ({"random_state": -1}, "^random_state must be"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        PathwayClassifier(**settings).fit(X, Y)


def test_bounds_and_gap_words_leave_a_measurement_one():
    marker = X.marker.round(1).astype(object).mask(X.marker < 1, "<1").fillna("not done")
    with pytest.warns(UserWarning, match="Bounds"):
        model = PathwayClassifier(error_price=100).fit(X[["pain"]].assign(marker=marker), Y).model_
    assert model.catalogue.categorical == ("pain",)
    with pytest.raises(CohortError, match="column 'marker': it is not a number"):
        PathwayClassifier().fit(X.assign(marker=marker.replace("<1", "ND")), Y)


def test_categories_are_read_as_on_the_command_line():
    X = pd.DataFrame({"code": ["038.9", "486"] * 30, "dipstick": ["-", "+1", "+2"] * 20})
    fitted = PathwayClassifier(error_price=100).fit(X, [n % 3 == 0 for n in range(60)])
    assert fitted.model_.catalogue.categorical == ("code", "dipstick")
    assert fitted.predict(X.replace("-", "–")).tolist() == fitted.predict(X).tolist()


def test_labels_of_another_type_are_matched_or_refused():
    fitted = PathwayClassifier(error_price=100).fit(X[["marker"]], Y == 10)
    new, truth = NEW[["marker"]], TRUTH == 10
    for score in (fitted.score, fitted.mean_return):
        right = score(new, truth)
        assert right > 0.8
        assert [score(new, truth.astype(kind)) for kind in (int, float, str)] == [right] * 3
        with pytest.raises(ValueError, match="none of the diagnoses"):
            score(new, np.where(truth, "ill", "well"))
