"""`workup adapt`, at hospitals whose true probabilities are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from tests.support.cohorts import CLINIC, clinic_cohort, fit_model, plain_cohort
from tests.support.tables import workup
from workup import CatalogueError, CohortError, SettingsError, load_model, save_model
from workup.catalogue import catalogue_data, parse_catalogue
from workup.decision import play
from workup.report import render_report
from workup_training.adapting import adapt_model, changed_prices, with_local_catalogue
from workup_training.describe import describe
from workup_training.evaluation import patients_hash, validate_model

pytestmark = pytest.mark.slow

FLOOR = {"min_sensitivity": 0.8, "min_specificity": None, "confidence": 0.95, "positive": "1"}
EQUAL_COSTS = {"error_costs": {"1": {"0": 1}}}


def hospital(patients, prevalence, strength=1.2, seed=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(patients) < prevalence
    values = rng.standard_normal((patients, 2)) + strength * (ill[:, None] - 0.5)
    return plain_cohort(values.round(3), ill, [1, 4], positive="1", currency="EUR", **EQUAL_COSTS)


@pytest.fixture(scope="module")
def approved():
    cohort = hospital(1500, 0.5)
    return describe(fit_model(cohort, [200]), cohort)


def adapted(model, cohort):
    return adapt_model(model, model, cohort)


def priced(model, costs, **fields):
    data = catalogue_data(model.catalogue) | fields
    data["tests"] = [test | {"cost": c} for test, c in zip(data["tests"], costs, strict=True)]
    return parse_catalogue(data)


@pytest.mark.parametrize(("prevalence", "strength"), [(0.1, 1.2), (0.5, 0.6), (0.85, 0.9)])
def test_the_probabilities_become_the_local_ones(approved, prevalence, strength):
    model = adapted(approved, hospital(800, prevalence, strength, seed=1)).model
    values = hospital(500, prevalence, strength, seed=2).values
    true = expit(logit(prevalence) + strength * values.sum(axis=1))
    before, after = (
        np.abs(m.classifier.predict(m.classifier.encode(values))[:, 1] - true).mean()
        for m in (approved, model)
    )
    assert after < 0.04 and before > 0.08
    assert model.points[0].policy is approved.points[0].policy


def test_the_gain_that_is_reported_is_the_gain_on_new_patients(approved):
    result = adapted(approved, hospital(600, 0.1, seed=3))
    fresh = hospital(5000, 0.1, seed=4)

    def mean_return(model):
        episodes = play(model, model.point(), fresh.values)
        return np.mean((episodes.diagnosis == fresh.labels) - episodes.spend / 200)

    gain = result.comparisons[0].gain
    assert 0 < gain["low"] < mean_return(result.model) - mean_return(approved) < gain["high"]
    # The gain is paid for with misses, which a committee must be told.
    assert "sensitivity falls from" in result.model.training["warnings"][-1]


def test_a_hospital_like_the_first_is_left_nearly_alone(approved):
    result = adapted(approved, hospital(400, 0.5, seed=5))
    assert result.correction.slope == pytest.approx(1, abs=0.2)
    assert np.ptp(result.correction.shifts) < 0.25
    assert result.model.training["warnings"] == []


def test_too_few_patients_are_refused_or_warned_of(approved):
    with pytest.raises(CohortError, match=r"40 eligible patients .* too few"):
        adapted(approved, hospital(40, 0.5))
    with pytest.raises(CohortError, match="the same diagnosis"):
        adapted(approved, hospital(80, 1.0))
    warnings = " ".join(adapted(approved, hospital(90, 0.1)).model.training["warnings"])
    assert "90 patients are too few" in warnings and "Too few local patients have" in warnings


def test_a_correction_that_misses_most_of_the_ill_is_refused_unless_a_miss_is_priced(approved):
    unpriced = replace(approved, catalogue=priced(approved, [1, 4], error_costs={}))
    with pytest.raises(SettingsError, match=r"(?s)finds only .*error_costs.*train again"):
        adapted(unpriced, hospital(600, 0.08, seed=3))
    assert adapted(unpriced, hospital(300, 0.5, seed=3)).model


def test_a_finding_in_another_unit_is_refused(approved):
    cohort = hospital(300, 0.5)
    cohort.values[:, 1] *= 38.7
    with pytest.raises(CohortError, match="of 't1' lie outside the training range"):
        adapted(approved, cohort)


def test_a_dearer_test_is_ordered_less(approved):
    cohort = hospital(300, 0.5, seed=6)
    local = with_local_catalogue(approved, priced(approved, [1, 25]))
    model = adapt_model(approved, local, replace(cohort, catalogue=local.catalogue)).model
    before, after = (
        play(m, m.point(), cohort.values).tests_asked[:, 1].mean() for m in (approved, model)
    )
    assert after < before / 2
    assert "changed a great deal: the price of t1" in model.training["warnings"][0]


def test_another_currency_changes_no_decision(approved):
    in_yen = priced(approved, [160, 640], currency="JPY")
    with pytest.raises(SettingsError, match="how many JPY one EUR is worth"):
        with_local_catalogue(approved, in_yen)
    local, values = with_local_catalogue(approved, in_yen, 160), hospital(300, 0.5).values
    assert local.error_prices == (32_000,)
    assert (
        play(local, local.point(), values).asked == play(approved, approved.point(), values).asked
    ).all()


@pytest.mark.parametrize(
    ("costs", "fields", "words"),
    [([0, 4], {}, "becomes free"), ([1, 4], {"positive": "0"}, "positive")],
)
def test_a_change_that_needs_other_steps_is_refused(approved, costs, fields, words):
    with pytest.raises(CatalogueError, match=words):
        with_local_catalogue(approved, priced(approved, costs, **fields))


@pytest.mark.parametrize(
    ("patients", "strength", "reason"),
    [(900, 2.4, None), (900, 0.5, "which proves"), (50, 2.4, "too small")],
)
def test_a_floor_is_proved_again_or_dropped(approved, patients, strength, reason):
    cohort = hospital(patients, 0.4, strength, seed=7)
    old = FLOOR | {"positives": 9999, "negatives": 9999, "points": []}
    model = adapted(replace(approved, floor=old), cohort).model
    if reason:
        assert model.floor is None and model.training["min_sensitivity"] is None
        assert any("floor is dropped" in w and reason in w for w in model.training["warnings"])
        assert "Safety floor" not in render_report(model)
    else:
        [proof] = [point["sensitivity"] for point in model.floor["points"]]
        assert proof["lower"] >= 0.8 and proof["of"] == model.floor["positives"] < patients / 4
        # Those who proved it played no part in the correction.
        assert model.reference["patients"] + model.evaluation["patients"] == patients


def test_a_floor_is_not_proved_on_the_patients_that_the_model_learnt_from(approved):
    cohort = hospital(300, 0.4, 2.4, seed=7)
    record = {"cohort_hashes": [patients_hash(cohort)], "patients_per_year": 4000}
    first = replace(approved, floor=FLOOR | {"points": []}, training=record)
    model = adapted(first, cohort.take(np.arange(300)[::-1])).model
    assert model.floor is None and "has learnt from" in " ".join(model.training["warnings"])
    assert model.training["patients_per_year"] is None


def test_an_adapted_model_still_knows_its_first_patients(approved):
    cohort = hospital(45, 0.5, seed=10)
    first = replace(approved, training={"cohort_hashes": [patients_hash(cohort)]})
    model = adapted(first, hospital(60, 0.3, seed=11)).model
    assert "are no validation" in validate_model(model, cohort)["warnings"][0]


def test_a_sum_left_in_the_old_currency_is_named_as_a_change(approved):
    def slow(costs, **fields):
        data = catalogue_data(priced(approved, costs, **fields))
        tests = [test | {"turnaround": 60} for test in data["tests"]]
        return parse_catalogue(data | {"tests": tests, "waiting_price": 30})

    first = replace(approved, catalogue=slow([1, 4]))
    local = with_local_catalogue(first, slow([160, 640], currency="JPY"), 160)
    assert [change[1:] for change in changed_prices(first, local)] == [("waiting_price", 4800, 30)]


def test_validation_notices_a_finding_in_another_unit_that_stays_in_range(described):
    cohort = clinic_cohort(200, seed=8)
    assert validate_model(described, cohort)["shifted"] == []
    size = described.catalogue.column_index["size"]
    cohort.values[:, size] = 0.8 * cohort.values[:, size].clip(15)
    results = validate_model(described, cohort)
    assert [entry["finding"] for entry in results["shifted"]] == ["size"]
    assert "'size' is not distributed as in training" in " ".join(results["warnings"])


def test_from_the_command_line_to_a_saved_model(described, tmp_path):
    cohort = clinic_cohort(260, seed=9)
    cohort = cohort.take((cohort.labels == 1) | (np.arange(260) % 3 == 0))
    catalogue = described.catalogue
    lines = [",".join((*catalogue.columns, "diagnosis"))]
    for values, label in zip(cohort.values, cohort.labels, strict=True):
        lines.append(",".join((*(f"{value:g}" for value in values), catalogue.labels[label])))
    (tmp_path / "local.csv").write_text("\n".join(lines))
    tests = [t | {"cost": 70} if t["name"] == "scan" else t for t in CLINIC["tests"]]
    (tmp_path / "local.json").write_text(json.dumps(CLINIC | {"tests": tests}))
    save_model(described, tmp_path / "approved")
    result = workup(
        *("adapt", tmp_path / "approved", tmp_path / "local.csv"),
        *("--catalogue", tmp_path / "local.json", "--out", tmp_path / "local"),
    )
    assert result.code == 0, result.err
    assert "The price of CT scan is 70.00 EUR, and was 60.00 EUR." in result.out
    model = load_model(tmp_path / "local")
    assert f"Saved version {model.version}" in result.out
    assert model.training["adapted_from"] == described.version in render_report(model)
    assert model.classifier.shifts[0] < 0 < model.classifier.shifts[1]
    assert (model.point().policy.graph.sets == described.point().policy.graph.sets).all()
    learnt, kept = (m.reference["findings"]["enzyme"] for m in (described, model))
    assert (kept["high"], kept["patients"]) == (learnt["high"], len(cohort))
