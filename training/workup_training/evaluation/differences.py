"""Paired differences between two testing strategies, on the same patients."""

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import loss_matrix
from workup.decision import REFER
from workup.intervals import Estimate, Z, estimate, limited, mean, standard_error, with_rare_events
from workup.model import Difference, MissedBy
from workup_training.evaluation.outcomes import Outcomes
from workup_training.fitting import Cohort, calls, positive_of


def paired_difference(ours: Outcomes, theirs: Outcomes, their_name: str) -> Difference:
    """Ours minus theirs, as means per patient with 95% intervals."""
    theirs = theirs.beside(ours)
    patients, catalogue = ours.cohort.patients, ours.cohort.catalogue

    def amounts(first: Floats, second: Floats) -> Estimate:
        return mean(first - second, patients)

    def events(first: Bools, second: Bools) -> Estimate:
        return _more_events(first, second, patients)

    found: Difference = {
        "against": their_name,
        "errors": events(_wrong(ours), _wrong(theirs)),
        "referrals": events(_referred(ours), _referred(theirs)),
        "spend": amounts(ours.episodes.spend, theirs.episodes.spend),
        "return": lead_in_return(ours.returns() - theirs.returns(), ours.cohort),
    }
    if (positive := positive_of(catalogue)) is not None:
        ill = ours.cohort.labels == positive
        (called, cleared), (called_too, cleared_too) = (
            calls(each.episodes, positive) for each in (ours, theirs)
        )
        found["misses"] = events(cleared & ill, cleared_too & ill)
        found["false_alarms"] = events(called & ~ill, called_too & ~ill)
    if catalogue.has_rounds:
        found["minutes"] = amounts(ours.episodes.minutes, theirs.episodes.minutes)
    return found


def missed_by(ours: Outcomes, today: Outcomes, positive: int) -> MissedBy:
    """How many of the ill were missed by one side only, and how many by both."""
    ill, sides = ours.cohort.labels == positive, (ours, today.beside(ours))
    by_model, by_today = (calls(each.episodes, positive)[1] & ill for each in sides)
    return {
        "model_only": int(np.sum(by_model & ~by_today)),
        "today_only": int(np.sum(by_today & ~by_model)),
        "both": int(np.sum(by_model & by_today)),
    }


def lead_in_return(leads: Floats, cohort: Cohort) -> Estimate:
    """The mean lead in return, with an interval that allows for a rare, very costly mistake."""
    dearest = float(np.ptp(loss_matrix(cohort.catalogue)))
    return with_rare_events(mean(leads, cohort.patients), dearest, len(leads))


def cost_per_error_avoided(ours: Outcomes, theirs: Outcomes) -> Estimate | None:
    """Extra spend per error avoided, with Fieller's interval.

    The interval has no limits if the difference in errors is not significant.

    That difference has the same allowance for few patients as in `paired_difference`.
    """
    theirs = theirs.beside(ours)
    patients, wrong = ours.cohort.patients, (_wrong(theirs), _wrong(ours))
    extra, avoided = ours.episodes.spend - theirs.episodes.spend, 1.0 * wrong[0] - wrong[1]
    found = _more_events(*wrong, patients)
    low, high = found["low"], found["high"]
    if low is None or high is None or low <= 0 <= high:
        return None

    def spread(values: Floats) -> float:
        return (Z * (standard_error(values, patients) or 0.0)) ** 2

    spend, errors = extra.mean(), avoided.mean()
    shared = (spread(extra + avoided) - spread(extra - avoided)) / 4
    # The limits are the ratios r at which spend - r * errors is just within chance of 0.
    square = errors**2 - max((errors - (low if low > 0 else high)) ** 2, spread(avoided))
    if square <= 0:
        return None
    centre = (spend * errors - shared) / square
    reach = np.sqrt(max(centre**2 - (spend**2 - spread(extra)) / square, 0.0))
    return estimate(spend / errors, centre - reach, centre + reach)


def _more_events(first: Bools, second: Bools, patients: Ints | None) -> Estimate:
    found = with_rare_events(mean(1.0 * first - second, patients), 1.0, len(first))
    low, high = found["low"], found["high"]
    if low is None or high is None:
        return estimate(found["value"], -1, 1)
    return limited(estimate(found["value"], max(low, -1), min(high, 1)), -1, 1)


def _referred(outcomes: Outcomes) -> Bools:
    referred: Bools = outcomes.episodes.disposition == REFER
    return referred


def _wrong(outcomes: Outcomes) -> Bools:
    return ~outcomes.right & ~_referred(outcomes)
