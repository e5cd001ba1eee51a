import json
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold

from benchmarks.safety_floor import QUICK, Setting, draw_task
from workup import CohortError
from workup.decision import play
from workup_training.evaluation import compared_evaluations
from workup_training.evaluation.figures import full_figures
from workup_training.evaluation.outcomes import Outcomes
from workup_training.evaluation.sites import sites_left_out
from workup_training.fitting import Runner, as_model
from workup_training.floor import Floor

pytestmark = pytest.mark.slow


def task_of(patients=300, visits=1):
    return draw_task(Setting(Floor(0.9), patients, visits), seed=3)


def rows_of(method, task):
    return compared_evaluations({"quick": method}, task)[0]["rows"]


def played(task, place):
    model = as_model(task, QUICK.fit(task))
    point = model.points[place]
    return Outcomes(task.cohort, point.error_price, play(model, point, task.cohort.values))


def spying(seen):
    def fit(task):
        seen.append(task.cohort)
        return QUICK.fit(task)

    return replace(QUICK, fit=fit)


def test_rows_follow_the_benchmark_protocol_whatever_the_seed():
    task = task_of()
    cohort = task.cohort
    right, spend = np.zeros(len(cohort)), np.zeros(len(cohort))
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(cohort.values, cohort.labels)
    for fitting, held_out in folds:
        model = as_model(task, QUICK.fit(replace(task, cohort=cohort.take(fitting))))
        episodes = play(model, model.points[1], cohort.values[held_out])
        right[held_out] = episodes.diagnosis == cohort.labels[held_out]
        spend[held_out] = episodes.spend
    row = rows_of(QUICK, task)[1]
    returns = right - spend / 1000
    assert (row["method"], row["error_price"]) == ("quick", 1000)
    assert [row[key] for key in ("accuracy", "mean_cost", "return", "return_se")] == pytest.approx(
        [right.mean(), spend.mean(), returns.mean(), returns.std(ddof=1) / np.sqrt(len(cohort))]
    )


def test_folds_can_be_sent_to_other_processes():
    class Distant(Runner):
        def map(self, work, items):
            return (pickle.loads(pickle.dumps(partial(work, item)))() for item in items)

    task, stages = task_of(), []
    sent = replace(task, runner=Distant(), progress=lambda stage: stages.append(stage))
    rows = [rows_of(QUICK, t) for t in (task, sent)]
    assert rows[0] == rows[1]
    assert "Evaluating: 5 of 5 folds" in stages


def test_a_request_that_meets_an_empty_cell_is_charged_and_counted():
    task = task_of()
    hidden = replace(
        QUICK, play=lambda model, point, cohort: play(model, point, np.nan * cohort.values)
    )
    row = rows_of(hidden, task)[1]
    assert (row["unanswered"], row["inconclusive"]) == (1, 1)
    assert row["mean_cost"] == task.cohort.rules.full_cost


def test_too_few_patients_for_the_folds_is_a_plain_error():
    task = task_of()
    with pytest.raises(CohortError, match="4 patients are too few"):
        rows_of(QUICK, replace(task, cohort=task.cohort.take(np.arange(4))))


def test_figures_agree_with_a_confusion_matrix():
    task = task_of()
    cohort, held = task.cohort, played(task, 0)
    figures = full_figures(held)
    (tn, fp), (fn, tp) = confusion_matrix(cohort.labels, held.episodes.diagnosis)
    assert [figures[key]["value"] for key in ("sensitivity", "specificity", "ppv", "npv")] == (
        pytest.approx([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)], abs=1e-6)
    )
    [even] = [entry for entry in figures["net_benefit"] if entry["threshold"] == 0.5]
    assert even["model"]["value"] == pytest.approx((tp - fp) / len(cohort), abs=1e-6)
    assert sum(group["patients"] for group in figures["subgroups"]) == len(cohort)
    usage = [share["value"] for share in figures["test_usage"].values()]
    assert usage @ cohort.rules.cost == pytest.approx(figures["mean_cost"]["value"], abs=1e-3)


def test_subgroups_add_up_to_the_whole():
    task = task_of()
    figures = full_figures(played(task, 1))
    groups = figures["subgroups"]

    def values(group):
        [even] = [entry["model"] for entry in group["net_benefit"] if entry["threshold"] == 0.5]
        calibration = group["calibration"]
        found = (even, calibration["gap"], calibration["brier"], group["test_usage"]["t2"])
        return [estimate["value"] for estimate in found]

    parts = np.array([values(group) for group in groups])
    pooled = np.average(parts, axis=0, weights=[group["patients"] for group in groups])
    assert pooled == pytest.approx(values(figures), abs=1e-5)
    assert np.ptp(parts, axis=0).all()


def test_a_site_left_out_takes_its_patients_other_visits_with_it():
    task, seen = task_of(200, visits=2), []
    sites = np.where(task.cohort.patients < 80, "a", "b")
    sites[0] = "b"  # patient 0 was seen at both
    task = replace(task, cohort=replace(task.cohort, sites=sites))
    figures, _ = sites_left_out(spying(seen), task)
    assert [set(cohort.sites) for cohort in seen] == [{"b"}, {"a"}]
    assert not any(0 in cohort.patients for cohort in seen)
    by_site = figures[0]["sites"]
    assert [(site["site"], site["patients"]) for site in by_site] == [("a", 159), ("b", 241)]


def test_a_site_that_cannot_be_left_out_is_named():
    task = task_of()
    sites = np.where(np.arange(300) < 5, "small", "large")
    figures, warnings = sites_left_out(
        QUICK, replace(task, cohort=replace(task.cohort, sites=sites))
    )
    assert [site["site"] for site in figures[0]["sites"]] == ["small"]
    assert "large could not be left out" in warnings[0]


def test_the_stored_evaluation_is_plain_aggregates_with_both_yardsticks(evaluated):
    evaluation = evaluated.evaluation
    assert json.loads(json.dumps(evaluation, allow_nan=False)) == evaluation
    assert max(list_lengths(evaluation)) < 20
    assert [panel["error_price"] for panel in evaluation["panels"]] == [300, 3000]
    for point, panel in zip(evaluation["points"], evaluation["panels"], strict=True):
        lead = point["return"]["value"] - panel["return"]["value"]
        assert panel["advantage"]["value"] == pytest.approx(lead, abs=1e-5)
        assert point["mean_cost"]["value"] < evaluation["everything"]["mean_cost"]["value"]
    # Pregnant patients are spared the scan and the biopsy, even when everything is ordered.
    assert evaluation["everything"]["mean_cost"]["value"] < evaluated.rules.full_cost - 5


def list_lengths(data):
    if isinstance(data, list):
        yield len(data)
    if isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from list_lengths(item)
