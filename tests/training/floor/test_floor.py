from dataclasses import replace

import numpy as np
import pytest

from benchmarks.safety_floor import QUICK, Setting, draw_task, simulate
from tests.support.cohorts import clinic_cohort, plain_cohort, task_for
from workup import CohortError, SettingsError
from workup.advice import Case, advise
from workup.catalogue import Reading
from workup.decision import REFER, RULE_OUT
from workup_training.floor import Floor, fit_to_floor, within_mean_cost
from workup_training.floor.floor import patients_needed

pytestmark = pytest.mark.slow

SETTING = Setting(Floor(0.9), 600)


def broken_promises(cohorts):
    outcomes = simulate(QUICK, SETTING, cohorts, fresh=1024)
    return sum(outcome.breaks(SETTING.floor) for outcome in outcomes), len(outcomes)


def fitted(task, floor=SETTING.floor, method=QUICK):
    return fit_to_floor(method, task, floor, evaluate=False)


def test_the_floor_holds_across_cohorts():
    broken, shipped = broken_promises(60)
    assert shipped >= 54
    assert broken <= 6  # 3 expected at worst; above 6 has a chance of 3%


def test_the_simulation_would_notice_a_floor_that_only_looks_met(monkeypatch):
    monkeypatch.setattr(
        "workup_training.floor.proofs.lower_bound", lambda hits, trials, confidence: hits / trials
    )
    assert broken_promises(60)[0] > 6


def test_a_floor_of_95_percent_needs_59_held_out_positives():
    assert [patients_needed(level) for level in (0.9, 0.95, 0.99)] == [29, 59, 299]
    task = draw_task(Setting(Floor(0.95), 1000), 0)
    ill = task.cohort.labels == 1
    fewer = task.cohort.take(~ill | (ill.cumsum() <= 117))
    with pytest.raises(CohortError, match=r"too small .* 59 held-out positives .* 117 in all"):
        fitted(replace(task, cohort=fewer), Floor(0.95))


def test_the_fit_never_sees_a_tested_patient_and_is_not_repeated():
    task, fits, played = draw_task(Setting(Floor(0.9), 400, visits=3), 1), [], []
    spy = replace(
        QUICK,
        fit=lambda task: fits.append((task.cohort, QUICK.fit(task))) or fits[-1][1],
        play=lambda *step: played.append(step[2]) or QUICK.play(*step),
    )
    model = fitted(task, method=spy)
    [(fitting, result)], tested = fits, played[-1]
    assert not set(fitting.patients) & set(tested.patients)
    assert len(set(tested.patients)) == len(tested)
    assert len(tested) == model.floor["positives"] + model.floor["negatives"]
    assert model.classifier is result.classifier


def test_no_candidate_after_the_first_failure_is_shipped():
    task, tested = draw_task(SETTING, 2), []

    def play(model, point, cohort):
        episodes = QUICK.play(model, point, cohort)
        if not tested:
            tested.append(cohort)  # the fitting patients come first
        elif cohort is not tested[0]:
            tested.append(point)
            episodes.diagnosis[:] *= len(tested) != 3  # the second candidate misses everyone
        return episodes

    model = fitted(task, method=replace(QUICK, play=play))
    assert [point.policy for point in model.points] == [tested[1].policy]
    assert [p.losses.tolist() for p in fitted(task).points] != [tested[1].losses.tolist()]


def test_every_offered_point_has_passed_both_floors():
    model = fitted(draw_task(Setting(Floor(0.85), 3000), 0), Floor(0.85, 0.8))
    proofs = model.floor["points"]
    assert tuple(proof["error_price"] for proof in proofs) == model.error_prices
    assert min(proof["sensitivity"]["lower"] for proof in proofs) >= 0.85
    assert min(proof["specificity"]["lower"] for proof in proofs) >= 0.8


def test_a_floor_beyond_the_tests_is_refused_with_what_was_found():
    with pytest.raises(CohortError, match=r"No pathway .* sensitivity was \d+ of \d+"):
        fitted(draw_task(Setting(Floor(0.9), 2000), 0), Floor(0.97, 0.97))


def test_calling_everyone_ill_is_not_offered():
    rng = np.random.default_rng(0)
    noise = plain_cohort(
        rng.standard_normal((600, 2)), rng.random(600) < 0.5, [1e6] * 2, positive=1
    )
    with pytest.raises(CohortError, match="or gives them the same answer"):
        fitted(task_for(noise, [10]))


def test_a_floor_that_needs_nearly_everyone_referred_is_refused():
    def play(model, point, cohort):
        """The safest candidates rule out one in twenty, and the others miss too many."""
        episodes = QUICK.play(model, point, cohort)
        if point.losses.max() > 5:
            spared = (cohort.labels == 0) & (np.arange(len(cohort)) % 20 == 0)
            episodes.disposition[:] = np.where(spared, RULE_OUT, REFER)
            episodes.diagnosis[:] = 0
        else:
            episodes.disposition[::3], episodes.diagnosis[::3] = RULE_OUT, 0
        return episodes

    task = draw_task(replace(SETTING, thresholds=True), 0)
    with pytest.raises(CohortError, match="refer nearly everyone"):
        fitted(task, method=replace(QUICK, play=play))


def test_a_floor_needs_a_positive_diagnosis():
    cohort = plain_cohort(np.zeros((400, 1)), np.arange(400) % 2)
    with pytest.raises(SettingsError, match="Set 'positive'"):
        fitted(task_for(cohort, [10]))


@pytest.mark.parametrize("level", [0, 1, 95, -0.1, float("nan")])
def test_a_floor_is_a_share(level):
    with pytest.raises(SettingsError, match="--min-specificity must be above 0 and below 1"):
        Floor(0.9, level)


def test_an_answer_warns_exactly_when_the_patient_has_left_the_pathway(described):
    model = replace(described, floor={"min_sensitivity": 0.9})
    catalogue, values = model.catalogue, clinic_cohort(40, seed=12).values

    def warns(answer):
        return "floor_not_covered" in [warning.code for warning in answer.warnings]

    followed = 0
    for row in range(len(values)):
        case = Case({})
        while (answer := advise(model, case, 3000)).next is not None and answer.on_pathway:
            assert not warns(answer)
            test = answer.next
            if case.readings:  # past the eligibility check
                followed += 1
                declined = replace(case, unavailable=frozenset({test.test}))
                assert warns(advise(model, declined, 3000))
                assert test.cost == 0 or warns(
                    advise(model, replace(case, budget=case.spent), 3000)
                )
            found = {name: reading(catalogue, name, values[row]) for name in test.findings}
            case = Case(
                {**case.readings, **found},
                paid=case.paid | {test.test},
                spent=case.spent + test.cost,
            )
        assert answer.status == "ineligible" or warns(answer) == (not answer.on_pathway)
    assert followed >= 40


def reading(catalogue, name, values):
    value, finding = values[catalogue.column_index[name]], catalogue.finding(name)
    return Reading(finding.levels[int(value)] if finding.choices else float(value))


def test_a_limit_on_spend_picks_the_dearest_pathway_within_it(described):
    cheap, dear = (point.summary["mean_cost"] for point in described.points)
    assert within_mean_cost(described, dear).default_error_price == 3000
    assert within_mean_cost(described, dear - 0.01).default_error_price == 300
    held_out = {"rows": [{"error_price": 3000, "mean_cost": dear + 1}]}
    assert (
        within_mean_cost(replace(described, evaluation=held_out), dear).default_error_price == 300
    )
    with pytest.raises(SettingsError, match=f"the cheapest spends {cheap:.2f} EUR"):
        within_mean_cost(described, cheap - 0.01)


def test_under_thresholds_the_floor_bounds_the_ill_who_are_ruled_out():
    setting = replace(SETTING, floor=Floor(0.95), patients=1000, thresholds=True)
    outcomes = simulate(QUICK, setting, 30, fresh=1024)
    assert len(outcomes) >= 27
    assert sum(outcome.breaks(setting.floor) for outcome in outcomes) <= 4
    assert 0 < np.median([outcome.referred for outcome in outcomes]) < 0.6


def test_a_referral_counts_as_no_miss_in_the_proof():
    played = []
    spy = replace(QUICK, play=lambda *step: played.append(step[2]) or QUICK.play(*step))
    model = fitted(draw_task(replace(SETTING, thresholds=True), 0), method=spy)
    episodes, ill = QUICK.play(model, model.points[0], played[-1]), played[-1].labels == 1
    assert (episodes.disposition[ill] == REFER).any()
    hits = model.floor["points"][0]["sensitivity"]["hits"]
    assert hits == (episodes.disposition[ill] != RULE_OUT).sum()
