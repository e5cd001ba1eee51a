"""Fills in the tests that past patients never had, for a second estimate of return.

Where doctors chose the tests, an evaluation charges for a test that has no result on record and
learns nothing from it, so it understates a model that would get the result in service. Here each
missing test is copied from a similar patient who had it (hot-deck imputation from the leaves of a
random forest). The diagnosis helps to find that patient, as it must if the copy is to be as
informative as a real result.

This assumes that the recorded findings and the diagnosis explain who was tested. It can flatter,
so nothing is ever fitted, chosen or promised on these values.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from workup.arrays import Floats, Ints
from workup_training.fitting import Cohort

# Chosen by hand: a tiny forest is enough to find a neighbour, and many trees would only be slow.
_TREES, _LEAF, _MOST_DONORS, _MOST_FEATURES = 4, 5, 4000, 40
_FEWEST_DONORS = 10


def with_drawn_tests(cohort: Cohort, donors: Cohort, wanted: Ints) -> Cohort:
    """`cohort` with those `wanted` tests that it lacks. One with too few donors stays empty."""
    rules, rng = cohort.rules, np.random.default_rng(0)
    values = cohort.values.copy()
    bounds = None if cohort.bounds is None else cohort.bounds.copy()
    unreported = np.zeros(values.shape, bool) | (
        False if cohort.unreported is None else cohort.unreported
    )
    lacking, had = ~rules.tests_with(~np.isnan(values)), rules.tests_with(~np.isnan(donors.values))
    # The commonest tests come first, so that a rare one is drawn to fit with them.
    for test in wanted[np.argsort(-had[:, wanted].sum(axis=0), kind="stable")]:
        rows, own = np.flatnonzero(lacking[:, test]), rules.test_of_column == test
        givers = rng.permutation(np.flatnonzero(had[:, test]))[:_MOST_DONORS]
        if not len(rows) or len(givers) < _FEWEST_DONORS:
            continue
        chosen = np.empty(len(rows), int)
        for label in np.unique(cohort.labels[rows]):
            among, same = cohort.labels[rows] == label, givers[donors.labels[givers] == label]
            pool = same if len(same) else givers
            theirs = donors.values[pool]
            picks = _neighbours(theirs[:, ~own], theirs[:, own], values[rows[among]][:, ~own], rng)
            chosen[among] = pool[picks]
        values[np.ix_(rows, own)] = donors.values[np.ix_(chosen, own)]
        if bounds is not None and donors.bounds is not None:
            bounds[np.ix_(rows, own)] = donors.bounds[np.ix_(chosen, own)]
        if donors.unreported is not None:
            unreported[np.ix_(rows, own)] = donors.unreported[np.ix_(chosen, own)]
    return replace(
        cohort, values=values, bounds=bounds, unreported=unreported if unreported.any() else None
    )


def _neighbours(inputs: Floats, results: Floats, asking: Floats, rng: np.random.Generator) -> Ints:
    """For each row of `asking`, a random row of `inputs` from the same leaf of a random tree."""
    known = ~np.isnan(inputs).all(axis=0)
    if len(inputs) < 4 * _LEAF or not known.any():
        return rng.integers(len(inputs), size=len(asking))
    inputs, asking = (np.clip(part[:, known], -1e30, 1e30) for part in (inputs, asking))
    ranks = rankdata(np.nan_to_num(results, nan=-np.inf), axis=0)
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_LEAF,
        max_features=min(inputs.shape[1], _MOST_FEATURES),
        random_state=int(rng.integers(2**31)),
    ).fit(inputs, ranks.squeeze())
    # Numbering the leaves of all trees in one sequence lets one search serve them all.
    leaves, trees = (
        forest.apply(inputs) * _TREES + np.arange(_TREES),
        rng.integers(_TREES, size=len(asking)),
    )
    sought = forest.apply(asking)[np.arange(len(asking)), trees] * _TREES + trees
    order = np.argsort(leaves, axis=None, kind="stable")
    first, last = (
        np.searchsorted(leaves.ravel()[order], sought, side) for side in ("left", "right")
    )
    picks: Ints = order[rng.integers(first, last)] // _TREES
    return picks
