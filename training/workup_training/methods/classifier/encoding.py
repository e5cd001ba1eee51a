"""Learns how findings become scores: ranks, categories, sharp thresholds and curves."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.feature_selection import f_classif
from sklearn.tree import DecisionTreeClassifier

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Program, with_derived
from workup.predictors import Curve, Encoder, curve_views
from workup_training.fitting import Cohort

_GRID = ndtr(np.linspace(-2.8, 2.8, 29))  # the quantiles kept for a number, at every 0.2 in z
FEW_VALUES = 12  # a number with at most this many distinct values keeps them all as knots
_COMMON_SHARE = 0.1  # a value that this share of patients have, such as 0, gets knots beside it
LEAST_SPREAD = 0.3  # dividing by less would make a rare category look like an extreme value
_CURVE_FINDINGS = 25  # a test with this many numbers may be a curve
# A curve's neighbouring points differ by less than this share of the mean difference between its
# points.
_CURVE_LIKENESS = 0.8
_KEPT_POINTS, _KEPT_P_VALUE = 3, 0.001  # single points of a curve that are kept beside its modes
_VALUE_MODES, _SPECTRUM_MODES = 5, 6
_STEP_PATIENTS = 1000  # with fewer patients, a fitted threshold is no better than a smooth function
_STEP_LEAVES, _STEP_GAIN = 14, 25  # of the tree that finds thresholds; the gain is in total bits


@dataclass(frozen=True)
class _Lookup:
    finding: int
    knots: Floats
    heights: Floats
    smooth: bool = True


def fit_encoder(
    cohort: Cohort, levels: Ints, programs: tuple[Program, ...]
) -> tuple[Encoder, Ints, Bools, Ints]:
    """The encoder, each score's unit and smoothness, and the findings that are read singly.

    `levels` is each finding's number of categories, or 0 for a number. The `programs` come last.
    """
    values = with_derived(cohort.values, programs)
    curves = _curves(cohort, levels[: cohort.values.shape[1]] == 0)
    summed_up = [
        c for curve in curves for c in np.setdiff1d(curve.columns, _telling_points(curve, cohort))
    ]
    single = np.setdiff1d(np.arange(len(levels)), summed_up)
    lookups = [t for f in single for t in _lookups(int(f), values[:, f], levels[f])]
    lookups += _steps(values, cohort.labels, single[levels[single] == 0])
    lookups = [scaled for lookup in lookups if (scaled := _standardised(lookup, values))]
    # The encoder needs one score, even if nothing varies.
    lookups = lookups or [_Lookup(0, np.array([0.0, 1.0]), np.zeros(2))]
    unit = np.array(
        [lookup.finding for lookup in lookups]
        + [curve.columns[0] for curve in curves for _ in curve.offset]
    )
    smooth = np.ones(len(unit), bool)
    smooth[: len(lookups)] = [lookup.smooth for lookup in lookups]
    return replace(_encoder(lookups, curves), derived=programs or None), unit, smooth, single


def _lookups(finding: int, column: Floats, levels: int) -> list[_Lookup]:
    if levels > 2:
        around = (np.unique(np.clip([k - 1, k, k + 1], 0, levels - 1)) for k in range(levels))
        return [_Lookup(finding, 1.0 * knots, 1.0 * (knots == k)) for k, knots in enumerate(around)]
    seen = np.sort(column[~np.isnan(column)])
    if not len(seen) or seen[0] == seen[-1]:
        return []
    knots = _grid(seen)
    ranks = (np.searchsorted(seen, knots) + np.searchsorted(seen, knots, "right") + 1) / 2
    return [_Lookup(finding, knots, ndtri(np.clip(ranks / (len(seen) + 1), 0.002, 0.998)))]


def _grid(seen: Floats) -> Floats:
    """The knots for a number. Quantiles are used, so that the model stores no patient's value."""
    distinct, counts = np.unique(seen, return_counts=True)
    if len(distinct) <= FEW_VALUES:
        return distinct
    edge = min(2 / len(seen), 0.1)
    quantiles = np.quantile(seen, np.clip(_GRID, edge, 1 - edge))
    common = np.flatnonzero(counts > _COMMON_SHARE * len(seen))
    beside = distinct[np.clip(np.r_[common - 1, common, common + 1], 0, len(distinct) - 1)]
    return np.unique(np.r_[quantiles, beside])


def _steps(values: Floats, labels: Ints, findings: Ints) -> list[_Lookup]:
    """Step functions at a small tree's splits, since thresholds often define a diagnosis."""
    if len(labels) < _STEP_PATIENTS or not len(findings):
        return []
    values = np.clip(values[:, findings], -1e30, 1e30)
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=_STEP_LEAVES,
        min_samples_leaf=10,
        min_impurity_decrease=_STEP_GAIN / len(labels),
        random_state=0,
    ).fit(values, labels)
    lookups = []
    for feature, cut in sorted(set(zip(tree.tree_.feature, tree.tree_.threshold, strict=True))):
        if feature < 0:
            continue
        below, above = (
            values[side(values[:, feature], cut), feature] for side in (np.less_equal, np.greater)
        )
        if len(below) and len(above) and np.ptp(below) + np.ptp(above) > 0:
            knots = np.array([np.quantile(below, 0.998), np.quantile(above, 0.002)])
            lookups.append(_Lookup(findings[feature], knots, np.array([0.0, 1.0]), smooth=False))
    return lookups


def _standardised(lookup: _Lookup, values: Floats) -> _Lookup | None:
    column = values[:, lookup.finding]
    scores = np.interp(column[~np.isnan(column)], lookup.knots, lookup.heights)
    if not len(scores) or scores.std() < 1e-9:
        return None
    heights = (lookup.heights - scores.mean()) / max(scores.std(), LEAST_SPREAD)
    heights[heights == 0] = 1e-6  # exactly zero stands for a score that is not known
    return _Lookup(lookup.finding, lookup.knots, heights, lookup.smooth)


def _encoder(lookups: list[_Lookup], curves: list[Curve]) -> Encoder:
    knots = [
        2 * place + (lookup.knots - lookup.knots[0]) * (1 / (lookup.knots[-1] - lookup.knots[0]))
        for place, lookup in enumerate(lookups)
    ]
    return Encoder(
        source=np.array([lookup.finding for lookup in lookups], int),
        low=np.array([lookup.knots[0] for lookup in lookups]),
        high=np.array([lookup.knots[-1] for lookup in lookups]),
        knots=np.concatenate(knots),
        heights=np.concatenate([lookup.heights for lookup in lookups]),
        curves=tuple(curves),
    )


def _curves(cohort: Cohort, numeric: Bools) -> list[Curve]:
    usable = numeric & ((~np.isnan(cohort.values)).sum(axis=0) > 1)
    curves = []
    for test in range(len(cohort.catalogue.tests)):
        columns = np.flatnonzero(usable & (cohort.rules.test_of_column == test))
        if len(columns) >= _CURVE_FINDINGS and _runs_smoothly(cohort.values[:, columns]):
            curves.append(_curve(cohort.values[:, columns], columns))
    return curves


def _runs_smoothly(values: Floats) -> bool:
    """Whether neighbours are more alike than any two findings, as in a curve and not in a panel."""
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    unlike = 1 - np.abs(unit.T @ unit)
    near = min(np.diagonal(unlike, lag).mean() for lag in (1, 2))
    return bool(near < _CURVE_LIKENESS * unlike[np.triu_indices(len(unlike), 1)].mean())


def _telling_points(curve: Curve, cohort: Cohort) -> Ints:
    """The few points of a curve that clearly tell diagnoses apart where its modes do not."""
    modes = curve.encode(cohort.values)
    rows = ~np.isnan(modes[:, 0])
    points = np.nan_to_num((cohort.values[rows][:, curve.columns] - curve.centre) / curve.spread)
    labels = cohort.labels[rows]
    if not 1 < len(np.unique(labels)) < len(labels) - modes.shape[1]:
        return np.zeros(0, int)
    rest = points - modes[rows] @ np.linalg.lstsq(modes[rows], points)[0]
    varied = np.flatnonzero(rest.std(axis=0) > 1e-6)
    chance = f_classif(rest[:, varied], labels)[1] if len(varied) else np.zeros(0)
    best = np.argsort(chance, kind="stable")[:_KEPT_POINTS]
    return curve.columns[varied[best[chance[best] < _KEPT_P_VALUE / len(curve.columns)]]]


def _curve(values: Floats, columns: Ints) -> Curve:
    centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    spread[spread == 0] = 1
    views = curve_views((values - centre) / spread)
    mean, split = views.mean(axis=0), len(columns)
    modes = np.zeros((views.shape[1], _VALUE_MODES + _SPECTRUM_MODES))
    for rows, first, count in (
        (slice(split), 0, _VALUE_MODES),
        (slice(split, None), _VALUE_MODES, _SPECTRUM_MODES),
    ):
        _, sizes, axes = np.linalg.svd((views - mean)[:, rows], full_matrices=False)
        kept = min(count, int((sizes > 1e-6).sum()))
        modes[rows, first : first + kept] = axes[:kept].T / sizes[:kept] * np.sqrt(len(views))
    return Curve(columns, centre, spread, mean @ modes, modes)
