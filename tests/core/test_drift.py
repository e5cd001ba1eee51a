import numpy as np
import pytest
from scipy import stats

from workup.drift import chi_squared_tail, shift_between


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 50, 1001])
def test_the_chi_squared_tail_matches_scipy(degrees):
    for statistic in (0, 1e-12, 0.3, 2, 17, 60, 950, 1e5):
        expected = stats.chi2.sf(statistic, degrees)
        assert chi_squared_tail(statistic, degrees) == pytest.approx(expected, rel=1e-9, abs=1e-300)


def yes_or_no(hits, sessions, trained_hits, trained):
    here, there = hits / sessions, trained_hits / trained
    return shift_between(
        np.array([1 - here, here]), sessions, np.array([1 - there, there]), trained
    )


@pytest.mark.parametrize("sessions", [20, 50])
def test_rare_findings_raise_false_alarms_in_one_report_in_a_hundred(sessions):
    rng = np.random.default_rng(0)
    reports = rng.binomial([sessions, 5000], 0.005, (400, 10, 2))
    flagged = sum(
        any(yes_or_no(here, sessions, there, 5000).among(10).is_notable for here, there in report)
        for report in reports
    )
    assert flagged <= 10  # 4 expected at worst, plus three standard deviations


def test_a_rare_finding_that_becomes_common_is_found_by_the_exact_test():
    shift = yes_or_no(5, 20, 25, 5000)
    tail = stats.fisher_exact([[5, 15], [25, 4975]], alternative="greater").pvalue
    assert shift.p_value == pytest.approx(2 * tail) and shift.among(10).is_notable


def test_a_broad_shift_over_sparse_bins_is_found():
    upper_half = np.repeat([0, 0.2], 5)
    assert shift_between(upper_half, 20, np.full(10, 0.1), 5000).is_notable
