"""By default the pathway is the smallest that is within noise of the best."""

import numpy as np
import pytest

from tests.support.cohorts import fit_model, plain_cohort
from workup.decision import play


def alike(patients, seed, tests, strength):
    """Tests that are equally good, so that a search finds many routes and none is better."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    return plain_cohort(rng.standard_normal((patients, tests)) + strength * labels[:, None], labels)


def measured(model, cohort):
    [point] = model.points
    episodes = play(model, point, cohort.values)
    return np.mean(episodes.diagnosis == cohort.labels) - episodes.spend.mean() / point.error_price


def test_routes_that_differ_only_in_order_are_dropped_at_no_loss():
    cohort, fresh = alike(500, 0, 6, 1.0), alike(5000, 1, 6, 1.0)
    small, large = (fit_model(cohort, (100,), max_nodes=limit) for limit in (None, 100))
    summary = small.points[0].summary
    assert summary["nodes_after"] <= 8 < large.points[0].summary["nodes_after"]
    assert summary["nodes_best"] == large.points[0].summary["nodes_after"]
    assert not summary["navigator"]
    assert measured(small, fresh) > measured(large, fresh) - 0.005


@pytest.mark.slow
def test_the_navigator_goes_on_where_the_first_steps_end_in_doubt():
    cohort, fresh = alike(900, 0, 18, 0.6), alike(3000, 1, 18, 0.6)
    default, closed = (fit_model(cohort, (1000,), max_nodes=limit) for limit in (None, 8))
    assert default.points[0].summary["navigator"]
    assert not closed.points[0].summary["navigator"]
    assert measured(default, fresh) > measured(closed, fresh) + 0.03
