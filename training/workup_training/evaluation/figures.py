"""The report's figures for one set of held-out episodes, as plain JSON data with 95% intervals.

An inconclusive answer counts as its best guess everywhere, and is also counted apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue
from workup.decision import Episodes
from workup.intervals import Estimate, mean, proportion
from workup.wording import demographics
from workup_training.describe import episodes_asked
from workup_training.evaluation import statistics
from workup_training.evaluation.cross_validation import HeldOut, patient_returns
from workup_training.fitting import Cohort, positive_of

_THRESHOLDS = tuple(step / 20 for step in range(1, 19))
_GROUP_THRESHOLDS = (0.2, 0.5)
_MOST_SUBGROUP_FINDINGS = 4
_MOST_LEVELS = 8


def full_figures(cohort: Cohort, held: HeldOut) -> dict[str, Any]:
    episodes, patients = held.episodes, cohort.patients
    right = episodes.diagnosis == cohort.labels
    return main_figures(cohort, held) | {
        "mean_tests": mean((episodes.asked >= 0).sum(axis=1).astype(float), patients, least=0),
        "accuracy_when_conclusive": _among(right, episodes.conclusive, patients),
        "off_pathway": proportion(~episodes.on_pathway, patients),
        "test_usage": _usage(cohort, episodes, np.ones(len(cohort.catalogue.tests), bool)),
        "calibration": _calibration(cohort, episodes) | _calibration_curve(cohort, episodes),
        "net_benefit": _net_benefit(cohort, episodes, _THRESHOLDS),
        "by_diagnosis": [
            {"label": label, "patients": int((cohort.labels == place).sum())}
            | _detection(cohort, episodes, place)
            for place, label in enumerate(cohort.catalogue.labels)
        ],
        "subgroups": [
            {"finding": column, "group": name} | figures_among(cohort, held, rows)
            for column in subgroup_findings(cohort.catalogue)
            for name, rows in _groups(cohort, column)
            if rows.any()
        ],
        "sites": [
            {"site": site} | figures_among(cohort, held, cohort.sites == site)
            for site in ([] if cohort.sites is None else np.unique(cohort.sites).tolist())
        ],
    }


def main_figures(cohort: Cohort, held: HeldOut) -> dict[str, Any]:
    """A figure that these patients cannot give, such as an AUC of one diagnosis, is None."""
    episodes, patients = held.episodes, cohort.patients
    figures: dict[str, Any] = {
        "error_price": float(held.error_price),
        "patients": len(cohort),
        "accuracy": proportion(episodes.diagnosis == cohort.labels, patients),
        "mean_cost": mean(episodes.spend, patients, least=0),
        "return": mean(patient_returns(cohort, held), patients),
        "auc": statistics.auc_estimate(cohort.labels, episodes.probabilities, patients),
        "inconclusive": proportion(~episodes.conclusive, patients),
        "unanswered": proportion(episodes.unanswered > 0, patients),
    }
    if (positive := positive_of(cohort.catalogue)) is not None:
        figures["positives"] = int((cohort.labels == positive).sum())
        figures |= _detection(cohort, episodes, positive)
    return figures


def figures_among(cohort: Cohort, held: HeldOut, rows: Bools) -> dict[str, Any]:
    """For a subgroup or a site. Tests that nobody in `held` was asked for are left out."""
    episodes = Episodes(*(getattr(held.episodes, field.name)[rows] for field in fields(Episodes)))
    group, used = cohort.take(rows), np.asarray(episodes_asked(held.episodes).any(axis=0))
    return main_figures(group, HeldOut(held.error_price, episodes)) | {
        "commonest": round(float(np.bincount(group.labels).max() / len(group)), 6),
        "test_usage": _usage(group, episodes, used),
        "calibration": _calibration(group, episodes),
        "net_benefit": _net_benefit(group, episodes, _GROUP_THRESHOLDS),
    }


def subgroup_findings(catalogue: Catalogue) -> list[str]:
    """The demographic findings or, with none, the cheapest, which most patients will have."""
    demographic = demographics(catalogue)
    cheapest = min(catalogue.tests, key=lambda test: test.cost).columns[0]
    return list(demographic[:_MOST_SUBGROUP_FINDINGS] or [cheapest])


def _among(hits: Bools, rows: Bools, patients: Ints | None) -> Estimate | None:
    return proportion(hits[rows], None if patients is None else patients[rows])


def _detection(cohort: Cohort, episodes: Episodes, label: int) -> dict[str, Estimate | None]:
    has, called = cohort.labels == label, episodes.diagnosis == label
    groups = {"sensitivity": has, "specificity": ~has, "ppv": called, "npv": ~called}
    return {name: _among(has == called, rows, cohort.patients) for name, rows in groups.items()}


def _usage(cohort: Cohort, episodes: Episodes, tests: Bools) -> dict[str, Estimate | None]:
    asked = episodes_asked(episodes)
    return {
        name: proportion(asked[:, test], cohort.patients)
        for name, test in cohort.catalogue.test_index.items()
        if tests[test]
    }


def _judged(catalogue: Catalogue) -> int | None:
    """The diagnosis whose probability is judged. None means each patient's leading one."""
    if len(catalogue.labels) > 2:
        return None
    return 1 if (positive := positive_of(catalogue)) is None else positive


def _calibration(cohort: Cohort, episodes: Episodes) -> dict[str, Any]:
    labels, probabilities, of = cohort.labels, episodes.probabilities, _judged(cohort.catalogue)
    stated, held = statistics.forecasts(labels, probabilities, of)
    errors = (probabilities - np.eye(probabilities.shape[1])[labels]) ** 2
    return {
        "brier": mean(errors.sum(axis=1) if of is None else errors[:, 0], cohort.patients, least=0),
        "gap": mean(stated - held, cohort.patients),
        "slope": statistics.calibration_slope(stated, held, cohort.patients),
    }


def _calibration_curve(cohort: Cohort, episodes: Episodes) -> dict[str, Any]:
    of = _judged(cohort.catalogue)
    stated, held = statistics.forecasts(cohort.labels, episodes.probabilities, of)
    bins = statistics.calibration_bins(stated)
    return {
        "of": None if of is None else cohort.catalogue.labels[of],
        "ece": round(statistics.calibration_error(cohort.labels, episodes.probabilities, of), 6),
        "bins": [
            {
                "patients": int((bins == number).sum()),
                "stated": round(float(stated[bins == number].mean()), 6),
                "observed": _among(held, bins == number, cohort.patients),
            }
            for number in np.unique(bins)
        ],
    }


def _net_benefit(
    cohort: Cohort, episodes: Episodes, thresholds: Sequence[float]
) -> list[dict[str, Any]]:
    """Vickers and Elkin's decision curve for acting on the final probability."""
    if (positive := positive_of(cohort.catalogue)) is None:
        return []
    curve = []
    for threshold in thresholds:
        benefit = np.where(cohort.labels == positive, 1.0, -threshold / (1 - threshold))
        acted = episodes.probabilities[:, positive] >= threshold
        curve.append(
            {
                "threshold": threshold,
                "model": mean(benefit * acted, cohort.patients),
                "treat_all": round(float(benefit.mean()), 6),
            }
        )
    return curve


def _groups(cohort: Cohort, column: str) -> Iterator[tuple[str, Bools]]:
    finding = cohort.catalogue.finding(column)
    values = cohort.values[:, cohort.catalogue.column_index[column]]
    known = ~np.isnan(values)
    if finding.choices:
        counts = np.bincount(values[known].astype(int), minlength=len(finding.levels))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        yield from ((finding.level_names[level], values == level) for level in common)
        yield "any other", known & ~np.isin(values, common)
    else:
        yield from _thirds(values, f" {finding.unit}" if finding.unit else "")
    yield "not recorded", ~known


def _thirds(values: Floats, unit: str) -> Iterator[tuple[str, Bools]]:
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= 3:
        yield from ((f"{value:.12g}{unit}", values == value) for value in distinct)
        return
    thirds = np.quantile(known, (1 / 3, 2 / 3), method="higher")
    cuts = sorted({float(f"{max(cut, distinct[1]):.3g}") for cut in thirds})
    yield f"below {cuts[0]:.12g}{unit}", values < cuts[0]
    for low, high in pairwise(cuts):
        yield f"{low:.12g} to below {high:.12g}{unit}", (low <= values) & (values < high)
    yield f"{cuts[-1]:.12g}{unit} or more", values >= cuts[-1]
