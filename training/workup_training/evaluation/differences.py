"""What one way of testing gains and loses against another, on the same patients."""

import numpy as np

from workup.arrays import Bools, Floats
from workup.decision import REFER
from workup.intervals import Estimate, Z, estimate, mean
from workup.model import Difference
from workup_training.evaluation.outcomes import Outcomes
from workup_training.fitting import calls, positive_of


def paired_difference(ours: Outcomes, theirs: Outcomes, their_name: str) -> Difference:
    """Ours minus theirs, as means per patient with 95% intervals."""
    patients, catalogue = ours.cohort.patients, ours.cohort.catalogue

    def amounts(first: Floats, second: Floats) -> Estimate:
        return mean(first - second, patients)

    def events(first: Bools, second: Bools) -> Estimate:
        return _with_room_for_few(amounts(1.0 * first, 1.0 * second), first, second)

    found: Difference = {
        "against": their_name,
        "errors": events(_wrong(ours), _wrong(theirs)),
        "referrals": events(_referred(ours), _referred(theirs)),
        "spend": amounts(ours.episodes.spend, theirs.episodes.spend),
        "return": amounts(ours.returns(), theirs.returns()),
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


def _with_room_for_few(normal: Estimate, first: Bools, second: Bools) -> Estimate:
    """Widened to Bonett and Price's interval for paired proportions, where that reaches further.

    The normal interval is too narrow when few patients differ, and has no width when none does.
    """
    count = len(first) + 2
    gained, lost = (np.sum(first & ~second) + 1) / count, (np.sum(second & ~first) + 1) / count
    reach = Z * np.sqrt((gained + lost - (gained - lost) ** 2) / count)
    ends = [gained - lost - reach, gained - lost + reach]
    ends += [end for end in (normal["low"], normal["high"]) if end is not None]
    return estimate(normal["value"], max(min(ends), -1), min(max(ends), 1))


def _referred(outcomes: Outcomes) -> Bools:
    referred: Bools = outcomes.episodes.disposition == REFER
    return referred


def _wrong(outcomes: Outcomes) -> Bools:
    return ~outcomes.right & ~_referred(outcomes)
