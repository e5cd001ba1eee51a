"""The choices that training makes around the method, and its independence of where it runs."""

import re
from dataclasses import replace

import numpy as np
import pytest
import yaml

from tests.support.cohorts import clinic_cohort, plain_cohort
from tests.support.tables import WARD
from workup import CohortError, SettingsError, load_catalogue
from workup.catalogue import parse_catalogue
from workup_training.error_prices import default_among, dense_prices, higher_prices, usual_prices
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, train


def priced(*costs):
    tests = [{"name": f"t{n}", "columns": [f"t{n}"], "cost": cost} for n, cost in enumerate(costs)]
    return parse_catalogue({"label": "y", "tests": tests})


@pytest.mark.parametrize(
    "costs, prices",
    [
        ((1, 1, 1), (20, 50, 100, 200)),
        ((0, 0), (20, 50, 100, 200)),
        ((0, 0.01, 0.01), (0.2, 0.5, 1, 2)),
        ((10, 10, 10, 10_000), (200, 2000, 30_000, 300_000)),
    ],
)
def test_the_usual_error_prices_follow_the_prices(costs, prices):
    assert usual_prices(priced(*costs)) == prices
    assert default_among(prices, priced(*costs)) == prices[2]


def test_the_usual_prices_of_the_shipped_catalogue(request):
    heart = load_catalogue(request.config.rootpath / "models" / "heart.catalogue.yaml")
    assert usual_prices(heart) == (100, 300, 1000, 3000)
    assert default_among([50, 700, 9000], heart) == 700


def test_a_limit_on_spend_gets_more_prices_to_choose_from():
    catalogue = parse_catalogue(WARD)
    assert (
        len(dense_prices(catalogue)) == 8
        and dense_prices(catalogue)[0] < usual_prices(catalogue)[0]
    )


@pytest.mark.parametrize(
    "setting, message",
    [
        ({"error_prices": [0]}, "--error-price must be above 0 .* got 0"),
        ({"error_prices": [float("nan")]}, "--error-price"),
        ({"default_error_price": float("inf")}, "--default-error-price"),
        ({"max_tests": -1}, "--max-tests must be a whole number from 0"),
        ({"max_nodes": 2.5}, "--max-nodes"),
        ({"seed": 2**40}, "--seed"),
        ({"jobs": 0}, "--jobs"),
        ({"min_sensitivity": 95}, "--min-sensitivity must be above 0 and below 1"),
        ({"max_mean_cost": -1}, "--max-mean-cost"),
        ({"max_mean_cost": 5, "default_error_price": 100}, "Give one"),
    ],
)
def test_bad_settings_are_refused(setting, message):
    with pytest.raises(SettingsError, match=message):
        TrainingSettings(**setting)


def test_a_model_records_every_setting_but_where_it_was_computed():
    settings = TrainingSettings(error_prices=[50], max_nodes=3, seed=4, patients_per_year=9, jobs=1)
    values = np.random.default_rng(0).standard_normal((40, 1))
    model = train(plain_cohort(values, values[:, 0] > 0), settings, Listener(), evaluate=False)
    assert TrainingSettings.from_record(model.training) == replace(settings, jobs=-1)


def test_a_cohort_that_cannot_teach_is_refused():
    cohort = clinic_cohort(100)
    minors = cohort.values.copy()
    minors[cohort.labels == 0, 0] = 12
    for hopeless, message in (
        (cohort.take(range(9)), "9 eligible patients are too few"),
        (replace(cohort, values=minors), "No eligible patient has the diagnosis 'ill'"),
        (plain_cohort(cohort.values * float("nan"), cohort.labels), "Every finding is empty"),
    ):
        with pytest.raises(CohortError, match=re.escape(message)):
            train(hopeless, TrainingSettings(), Listener())


@pytest.mark.parametrize(("signal", "warned"), [(0, True), (2, False)])
def test_a_model_that_learnt_nothing_says_so(signal, warned):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=120)
    cohort = plain_cohort(rng.standard_normal((120, 2)) + signal * labels[:, None], labels)
    model = train(cohort, TrainingSettings(error_prices=[50]), Listener(), evaluate=False)
    assert any("no better than chance" in text for text in model.training["warnings"]) == warned


def rare(patients, every, signal=2.5, **catalogue):
    ill = np.arange(patients) % every == 0
    values = np.random.default_rng(0).standard_normal((patients, 2)) + signal * ill[:, None]
    return plain_cohort(values, ill, [5, 5], positive="1", **catalogue)


def test_higher_prices_are_added_only_where_little_is_at_stake():
    assert higher_prices(rare(1000, 3)) == ()
    assert higher_prices(rare(1000, 100)) == (5000, 30_000)
    assert higher_prices(rare(1000, 100, error_costs={"1": {"0": 50}})) == ()
    assert higher_prices(rare(1000, 3, error_costs={"0": {"1": 0.1}})) == (5000,)


def test_with_rare_positives_the_default_finds_half_and_idle_pathways_are_named():
    said = []
    cohort = rare(1000, 50, signal=3.5)
    model = train(
        cohort, TrainingSettings(jobs=1), Listener(on_warning=said.append), evaluate=False
    )
    assert model.error_prices[:4] == usual_prices(model.catalogue)
    assert model.point().summary["sensitivity"] >= 0.5
    for words in ("orders no priced test", "misses most patients"):
        [warning] = [text for text in said if words in text]
        assert warning.startswith("At the error price 100") and "10,000" not in warning


def quickly(cohort, **settings):
    return train(cohort, TrainingSettings(jobs=1, **settings), Listener(), evaluate=False)


def test_a_model_that_misses_most_is_refused_with_a_cost_that_finds_them():
    with pytest.raises(SettingsError, match="--min-sensitivity") as refusal:
        quickly(rare(600, 20, signal=1), error_prices=[1000])
    costs = yaml.safe_load(re.search("error_costs: .*", str(refusal.value))[0])
    model = quickly(rare(600, 20, signal=1, **costs), error_prices=[1000])
    assert model.point().summary["sensitivity"] >= 0.5


def test_equal_costs_that_are_stated_are_respected():
    model = quickly(rare(300, 20, signal=1, error_costs={"1": {"0": 1}}), error_prices=[1000])
    assert model.point().summary["sensitivity"] < 0.5


def test_the_default_never_misses_most_while_another_pathway_does_not():
    cohort = rare(400, 40, signal=4)
    assert default_among([100, 100_000], cohort.catalogue) == 100
    assert quickly(cohort, error_prices=[100, 100_000]).default_error_price == 100_000
    with pytest.raises(SettingsError, match="At the error price 100,000, the pathway does find"):
        quickly(cohort, error_prices=[100_000], default_error_price=100)
