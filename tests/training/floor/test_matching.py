"""`--match-present`: the cheapest pathway that misses no more than today's practice."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.match_present import Setting, draw_task, simulate
from benchmarks.safety_floor import QUICK
from workup import CohortError, SettingsError
from workup.decision import REFER
from workup_training.describe import describe
from workup_training.evaluation import cross_validated_outcomes
from workup_training.fitting import as_model, calls
from workup_training.floor import matched_to_present, refuse_useless_match
from workup_training.floor.matching import _misses_no_more
from workup_training.settings import TrainingSettings

SETTING = Setting(400, 0.3, 0.05)


def held_out_misses(task):
    [outcomes] = cross_validated_outcomes(QUICK, task)
    return np.sum(calls(outcomes.episodes, 1)[1] & (task.cohort.labels == 1))


def test_the_upper_limit_of_the_extra_misses_holds_across_cohorts():
    found = simulate(SETTING, 15)
    assert len(found) == 15 and np.mean([each.extra_misses for each in found]) < 0.015
    assert sum(each.extra_misses > each.upper_limit for each in found) <= 2
    assert np.mean([each.referred for each in found]) < 0.3  # today's protocol refers 65%


def test_usual_care_is_matched_on_held_out_patients_and_more_safety_costs_more():
    task, weights = draw_task(SETTING, 0), []
    ill = task.cohort.labels == 1
    for allowed in (8, 1):
        scanned = ~ill | (ill.cumsum() > allowed)
        usual = replace(task, cohort=replace(task.cohort, referred=scanned), present_protocol=None)
        matched = matched_to_present(QUICK, usual)
        assert held_out_misses(matched) <= allowed
        weights.append(matched.targets[0].losses[1, 0])
    assert weights[0] < weights[1]


def test_a_match_that_is_no_cheaper_than_today_says_so():
    task, warnings = draw_task(SETTING, 0), []
    matched_to_present(QUICK, task, warnings.append)
    assert not warnings

    def dear(model, point, cohort):
        episodes = QUICK.play(model, point, cohort)
        return replace(episodes, spend=episodes.spend + 1000)

    matched_to_present(replace(QUICK, play=dear), task, warnings.append)
    assert "no reason to change" in warnings[0]


def test_no_candidate_is_judged_on_a_patient_that_it_was_fitted_to():
    fitted, judged = {}, set()

    def fit(task):
        found = QUICK.fit(task)
        fitted[found.classifier.means.tobytes()] = task.cohort
        return found

    def play(model, point, cohort):
        seen = fitted[model.classifier.means.tobytes()]
        assert not set(cohort.values[:, 0]) & set(seen.values[:, 0])
        judged.update(cohort.values[:, 0])
        return QUICK.play(model, point, cohort)

    spy = replace(QUICK, fit=fit, play=play)
    matched_to_present(spy, draw_task(SETTING, 1))
    assert len(judged) == SETTING.patients


@pytest.mark.parametrize(
    ("disposition", "words"), [(REFER, "refer nearly everyone"), (0, "safest candidate missed")]
)
def test_a_match_that_is_useless_or_out_of_reach_is_refused(disposition, words):
    def play(model, point, cohort):
        episodes = QUICK.play(model, point, cohort)
        episodes.disposition[:], episodes.diagnosis[:] = disposition, 0
        return episodes

    with pytest.raises(CohortError, match=words):
        matched_to_present(replace(QUICK, play=play), draw_task(SETTING, 0))


def test_a_handful_of_cases_is_refused():
    with pytest.raises(CohortError, match="at least 10 patients with ill"):
        matched_to_present(QUICK, draw_task(Setting(200, 0.02, 0.05), 0))


@pytest.mark.parametrize("other", ["min_sensitivity", "min_specificity", "max_mean_cost"])
def test_it_is_not_combined_with_another_way_of_choosing(other):
    with pytest.raises(SettingsError, match="--match-present"):
        TrainingSettings(match_present=True, **{other: 0.9})


def test_a_final_fit_that_refers_nearly_everyone_is_refused():
    task = draw_task(SETTING, 0)
    model = describe(as_model(task, QUICK.fit(task)), task.cohort)
    refuse_useless_match(model)
    model.points[0].summary["dispositions"] = {"rule_out": 0.005, "rule_in": 0, "refer": 0.995}
    with pytest.raises(CohortError, match=r"rules out only 0\.5%"):
        refuse_useless_match(model)


@pytest.mark.parametrize(
    "model_only, extra, matches",
    [
        (1, {"value": 0.00003}, True),
        (2, {"value": 0.00007}, False),
        (1, {"value": 0.002, "range": [0.0, 0.002]}, False),
    ],
)
def test_a_tie_in_whole_patients_matches_unless_the_records_allow_worse(model_only, extra, matches):
    missed_by = {"model_only": model_only, "today_only": 1, "both": 3}
    assert _misses_no_more({"missed_by": missed_by, "extra_misses": extra}) == matches
