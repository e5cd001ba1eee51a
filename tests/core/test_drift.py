import pytest
from scipy import stats

from workup.drift import chi_squared_tail


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 50, 1001])
def test_the_chi_squared_tail_matches_scipy(degrees):
    for statistic in (0, 1e-12, 0.3, 2, 17, 60, 950, 1e5):
        expected = stats.chi2.sf(statistic, degrees)
        assert chi_squared_tail(statistic, degrees) == pytest.approx(expected, rel=1e-9, abs=1e-300)
