"""Finds the findings for which `blank_is_result` would matter."""

import numpy as np
from scipy.special import chdtrc, entr

from workup.arrays import Ints
from workup_training.fitting.cohort import Cohort

# Both were chosen by hand. A blank must remove this share of the uncertainty about the diagnosis,
_LEAST_SHARE = 0.02
_BY_CHANCE = 0.001  # and chance must bring that about less often than this, in any of the findings


def telling_blanks(cohort: Cohort) -> list[str]:
    """The undeclared findings whose blank, in a test that was done, goes with the diagnosis.

    The most telling come first. Whether a blank is a result, or only reveals the site or the year,
    cannot be told from the table.
    """
    rules, known = cohort.rules, ~np.isnan(cohort.values)
    tested = rules.tests_with(known)[:, rules.test_of_column]
    columns = np.flatnonzero((tested & ~known).any(axis=0) & ~rules.blank_is_result)
    shares = {}
    for column in columns:
        labels, recorded = cohort.labels[tested[:, column]], known[tested[:, column], column]
        whole = _nats(labels)
        removed = whole - _nats(labels[recorded]) - _nats(labels[~recorded])
        chance = chdtrc(max(len(np.unique(labels)) - 1, 1), 2 * max(removed, 0))  # the G-test
        if removed > _LEAST_SHARE * whole and chance < _BY_CHANCE / len(columns):
            shares[cohort.catalogue.columns[column]] = removed / whole
    return sorted(shares, key=lambda name: -shares[name])


def _nats(labels: Ints) -> float:
    """The entropy of the diagnoses, summed over the patients."""
    return float(len(labels) * entr(np.bincount(labels) / max(len(labels), 1)).sum())
