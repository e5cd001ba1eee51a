"""Finds the findings for which `blank_is_result` would matter."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, entr

from workup.arrays import Ints
from workup_training.fitting.cohort import Cohort

# Both were chosen by hand. A blank must remove this share of the entropy of the diagnosis.
_LEAST_SHARE = 0.02
_BY_CHANCE = 0.001  # the significance level, with a Bonferroni correction over the findings
_NAMED = 8  # the most findings that one warning names


def blank_warnings(cohort: Cohort) -> Iterator[str]:
    """Warn where `blank_is_result` would matter and is not set, or is set and has no effect."""
    if names := telling_blanks(cohort):
        yield (
            f"In a test that was done, a blank in {_listed(names)} goes with the diagnosis, and "
            "the model ignores it. If such a blank is a result, such as 'not seen', set "
            "blank_is_result: true on that finding. If it reflects the site or the year, do not."
        )
    alone = (test.columns[0] for test in cohort.catalogue.tests if len(test.columns) == 1)
    if names := [name for name in alone if cohort.catalogue.finding(name).blank_is_result]:
        yield (
            f"blank_is_result has no effect on {_listed(names)}: where a test's only finding is "
            "blank, the test was not done. Record a result such as 'not seen' as a value."
        )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def telling_blanks(cohort: Cohort) -> list[str]:
    """The undeclared findings whose blank, in a test that was done, goes with the diagnosis.

    The most telling come first. Whether a blank is a result, or only reveals the site or the year,
    cannot be told from the table.
    """
    cohort = cohort.take(cohort.confirmed)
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
