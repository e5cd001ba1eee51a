"""Learns how findings become scores: ranks, categories, sharp thresholds and curves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.feature_selection import f_classif
from sklearn.tree import DecisionTreeClassifier

from workup.arrays import Bools, Floats, Ints
from workup.predictors import Curve, Encoder, curve_views
from workup_training.fitting import Cohort

_GRID = ndtr(np.linspace(-2.8, 2.8, 29))
_CURVE_FINDINGS = 25  # a test with this many numbers may be a curve
_STANDOUTS = 3
_VALUE_MODES, _SPECTRUM_MODES = 5, 6
_SAMPLE = 20_000
_STEP_PATIENTS = 1000  # fewer cannot place a threshold better than a smooth function does


@dataclass(frozen=True)
class Layout:
    """An encoder, and what training needs to know of each of its D scores."""

    encoder: Encoder
    test: Ints  # (D,)
    unit: Ints  # (D,): the finding or curve. Scores of one unit are known together
    smooth: Bools  # (D,): not a step at a threshold

    @property
    def mask_columns(self) -> Ints:
        return np.unique(self.unit, return_index=True)[1]


@dataclass(frozen=True)
class _Table:
    finding: int
    knots: Floats
    heights: Floats
    smooth: bool = True


def fit_layout(cohort: Cohort, rng: np.random.Generator) -> Layout:
    if len(cohort) > _SAMPLE:
        cohort = cohort.take(rng.choice(len(cohort), _SAMPLE, replace=False))
    catalogue, values = cohort.catalogue, cohort.values
    levels = np.array([len(catalogue.finding(column).levels) for column in catalogue.columns])
    curves = _curves(cohort, levels == 0)
    summed_up = [
        c for curve in curves for c in np.setdiff1d(curve.columns, _standouts(curve, cohort))
    ]
    single = np.setdiff1d(np.arange(len(levels)), summed_up)
    tables = [t for f in single for t in _tables(int(f), values[:, f], levels[f])]
    tables += _steps(cohort, single[levels[single] == 0])
    tables = [scaled for table in tables if (scaled := _standardised(table, values))]
    # The encoder needs one score, even if nothing varies.
    tables = tables or [_Table(0, np.array([0.0, 1.0]), np.zeros(2))]
    unit = np.array(
        [table.finding for table in tables]
        + [curve.columns[0] for curve in curves for _ in curve.offset]
    )
    smooth = np.ones(len(unit), bool)
    smooth[: len(tables)] = [table.smooth for table in tables]
    return Layout(_encoder(tables, curves), cohort.rules.test_of_column[unit], unit, smooth)


def _tables(finding: int, column: Floats, levels: int) -> list[_Table]:
    if levels > 2:
        knots = np.arange(levels, dtype=float)
        return [_Table(finding, knots, heights) for heights in np.eye(levels)]
    seen = np.sort(column[~np.isnan(column)])
    if not len(seen) or seen[0] == seen[-1]:
        return []
    knots = _grid(seen)
    ranks = (np.searchsorted(seen, knots) + np.searchsorted(seen, knots, "right") + 1) / 2
    return [_Table(finding, knots, ndtri(np.clip(ranks / (len(seen) + 1), 0.002, 0.998)))]


def _grid(seen: Floats) -> Floats:
    """A few quantiles. The model keeps these, and not its patients' values."""
    distinct, counts = np.unique(seen, return_counts=True)
    if len(distinct) <= 12:
        return distinct
    edge = min(2 / len(seen), 0.1)
    quantiles = np.quantile(seen, np.clip(_GRID, edge, 1 - edge))
    # The rank jumps beside a value that many share, such as zero.
    common = np.flatnonzero(counts > 0.1 * len(seen))
    beside = distinct[np.clip(np.r_[common - 1, common, common + 1], 0, len(distinct) - 1)]
    return np.unique(np.r_[quantiles, beside])


def _steps(cohort: Cohort, findings: Ints) -> list[_Table]:
    """Steps where a small tree splits, since diagnoses are often defined by a threshold."""
    if len(cohort) < _STEP_PATIENTS or not len(findings):
        return []
    values = np.clip(cohort.values[:, findings], -1e30, 1e30)
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=14,
        min_samples_leaf=10,
        min_impurity_decrease=25 / len(cohort),
        random_state=0,
    ).fit(values, cohort.labels)
    tables = []
    for feature, cut in sorted(set(zip(tree.tree_.feature, tree.tree_.threshold, strict=True))):
        if feature < 0:
            continue
        below, above = (
            values[side(values[:, feature], cut), feature] for side in (np.less_equal, np.greater)
        )
        if len(below) and len(above) and np.ptp(below) + np.ptp(above) > 0:
            knots = np.array([np.quantile(below, 0.998), np.quantile(above, 0.002)])
            tables.append(_Table(findings[feature], knots, np.array([0.0, 1.0]), smooth=False))
    return tables


def _standardised(table: _Table, values: Floats) -> _Table | None:
    column = values[:, table.finding]
    scores = np.interp(column[~np.isnan(column)], table.knots, table.heights)
    if not len(scores) or scores.std() < 1e-9:
        return None
    # The floor keeps a rare category from looking like an extreme value.
    heights = (table.heights - scores.mean()) / max(scores.std(), 0.3)
    return _Table(table.finding, table.knots, heights, table.smooth)


def _encoder(tables: list[_Table], curves: list[Curve]) -> Encoder:
    knots = [
        2 * place + (table.knots - table.knots[0]) * (1 / (table.knots[-1] - table.knots[0]))
        for place, table in enumerate(tables)
    ]
    return Encoder(
        source=np.array([table.finding for table in tables], int),
        low=np.array([table.knots[0] for table in tables]),
        high=np.array([table.knots[-1] for table in tables]),
        knots=np.concatenate(knots),
        heights=np.concatenate([table.heights for table in tables]),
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
    return bool(near < 0.8 * unlike[np.triu_indices(len(unlike), 1)].mean())


def _standouts(curve: Curve, cohort: Cohort) -> Ints:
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
    best = np.argsort(chance, kind="stable")[:_STANDOUTS]
    return curve.columns[varied[best[chance[best] < 0.001 / len(curve.columns)]]]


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
