from dataclasses import replace

import numpy as np

from benchmarks.drawn_tests import REASONS, draw_records, estimates
from benchmarks.safety_floor import QUICK
from tests.support.cohorts import clinic_cohort
from workup_training.evaluation.drawn_tests import with_drawn_tests


def fit_on_complete_records(task):
    """The stand-in method takes no gaps, and which model is measured does not matter here."""
    return QUICK.fit(replace(task, cohort=draw_records(REASONS[0], 1000, seed=99)[1]))


def test_the_second_estimate_is_near_the_truth_where_the_first_is_far_too_low():
    method = replace(QUICK, fit=fit_on_complete_records)
    for reason in REASONS[:2]:
        recorded, drawn, true = np.mean([estimates(method, reason, 6000, s) for s in range(3)], 0)
        assert true - recorded > 0.02
        assert abs(drawn - true) < 0.01


def test_only_whole_missing_tests_are_drawn():
    cohort = clinic_cohort(300, missing=0.3)
    rules = cohort.rules
    drawn = with_drawn_tests(cohort, cohort, np.arange(len(rules.cost)))
    done = rules.tests_with(~np.isnan(cohort.values))[:, rules.test_of_column]
    assert np.isnan(cohort.values[done]).any()
    np.testing.assert_array_equal(drawn.values[done], cohort.values[done])
    assert rules.tests_with(~np.isnan(drawn.values)).all()


def test_a_test_that_hardly_anyone_had_stays_missing():
    cohort = clinic_cohort(100)
    cohort.values[5:, -1] = np.nan
    drawn = with_drawn_tests(cohort, cohort, np.arange(len(cohort.rules.cost)))
    assert np.isnan(drawn.values[5:, -1]).all()
