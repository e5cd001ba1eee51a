"""Figures from a set of outcomes, as plain JSON data. Estimates have 95% intervals.

An inconclusive answer counts as its best guess, and is also counted apart. A referral counts as
its best guess in accuracy, but is neither a miss nor a false alarm, and has its own cost in return.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue
from workup.decision import DISPOSITIONS, RULE_IN
from workup.intervals import (
    Estimate,
    limited,
    mean,
    proportion,
    rate,
    standard_error,
    with_rare_events,
)
from workup.model import (
    Calibration,
    ColumnGroup,
    Detection,
    DispositionFigures,
    EvaluationRow,
    Figures,
    FiguresBySite,
    GroupFigures,
    NetBenefit,
    OtherOutcome,
    PointFigures,
)
from workup.wording import demographics
from workup_training.describe import rules_fired, waiting
from workup_training.evaluation import statistics
from workup_training.evaluation.outcomes import Outcomes
from workup_training.fitting import Cohort, calls, positive_of

# All chosen by hand, to keep the report's tables and charts readable.
_THRESHOLDS = tuple(step / 20 for step in range(1, 19))
_GROUP_THRESHOLDS = (0.2, 0.5)
# Below this prevalence, decisions are made at small risks, so the charts must show those.
_RARE = 0.1
_RARE_THRESHOLDS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.02, 0.03, *_THRESHOLDS)
_RARE_GROUP_THRESHOLDS = (0.005, 0.05)
_RARE_BIN_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_MOST_SUBGROUP_FINDINGS = 4
_MOST_LEVELS = 8


def evaluation_row(name: str, outcomes: Outcomes) -> EvaluationRow:
    """The main figures unrounded and without intervals, for tables that compare methods."""
    cohort, episodes, returns = outcomes.cohort, outcomes.episodes, outcomes.returns()
    positive = positive_of(cohort.catalogue)
    hits = {} if positive is None else _detection_hits(outcomes, positive)
    rates = {key: _mean_of(found[rows]) for key, (found, rows) in hits.items()}
    row: EvaluationRow = {
        "method": name,
        "error_price": float(outcomes.error_price),
        "patients": len(cohort),
        "accuracy": float(outcomes.right.mean()),
        "mean_cost": float(episodes.spend.mean()),
        "return": float(returns.mean()),
        "return_se": standard_error(returns, cohort.patients),
        "auc": statistics.auc(cohort.labels, episodes.probabilities),
        "ece": statistics.calibration_error(cohort.labels, episodes.probabilities),
        "sensitivity": rates.get("sensitivity"),
        "specificity": rates.get("specificity"),
        "mean_tests": float(outcomes.test_counts.mean()),
        "inconclusive": float(np.mean(~episodes.conclusive)),
        "unanswered": float(episodes.unanswered.sum() / max(outcomes.test_counts.sum(), 1)),
        "nodes_before": _mean_of([s.get("nodes_before") for s in outcomes.summaries]),
        "nodes_after": _mean_of([s.get("nodes_after") for s in outcomes.summaries]),
    }
    if cohort.catalogue.has_dispositions:
        row["dispositions"] = _dispositions(outcomes)
    if cohort.catalogue.has_rounds:
        row["waiting"] = waiting(cohort, episodes)
    if cohort.groups:
        row["groups"] = column_groups(outcomes)
    if cohort.other_outcomes:
        row["other_outcomes"] = _other_outcomes(outcomes)
    if (marks := outcomes.disagreements) is not None:
        row["protocol_disagrees"] = {
            "patients": int(marks.sum()),
            "wrong": int((marks & ~outcomes.right).sum()),
        }
    return row


def main_figures(outcomes: Outcomes) -> Figures:
    """The headline figures. One that cannot be computed, such as a one-class AUC, is None."""
    cohort, episodes, patients = outcomes.cohort, outcomes.episodes, outcomes.cohort.patients
    figures: Figures = {
        "error_price": float(outcomes.error_price),
        "patients": len(cohort),
        "accuracy": rate(outcomes.right, patients),
        "mean_cost": mean(episodes.spend, patients, least=0),
        "return": mean(outcomes.returns(), patients),
        "auc": statistics.auc_estimate(cohort.labels, episodes.probabilities, patients),
        "inconclusive": rate(~episodes.conclusive, patients),
        "unanswered": rate(episodes.unanswered > 0, patients),
    }
    if (positive := positive_of(cohort.catalogue)) is not None:
        figures["positives"] = int((cohort.labels == positive).sum())
        figures = {**figures, **_detection(outcomes, positive)}
    if cohort.catalogue.has_dispositions:
        figures["dispositions"] = _dispositions(outcomes)
    if cohort.catalogue.has_rounds:
        figures["waiting"] = waiting(cohort, episodes)
    if cohort.other_outcomes:
        figures["other_outcomes"] = _other_outcomes(outcomes)
    return figures


def _figures_of_part(outcomes: Outcomes, rows: Bools) -> Figures:
    """A subgroup's figures, with a wider interval on spend in case it lacks a rare, costly test."""
    figures = main_figures(outcomes.take(rows))
    spend = with_rare_events(
        figures["mean_cost"], float(np.ptp(outcomes.episodes.spend)), int(rows.sum())
    )
    spend["low"] = spend["low"] and max(spend["low"], 0.0)
    figures["mean_cost"] = limited(spend, 0, np.inf)
    return figures


def column_groups(outcomes: Outcomes) -> list[ColumnGroup]:
    return [
        {
            **_figures_of_part(outcomes, names == name),
            "column": column,
            "group": name,
        }
        for column, names in outcomes.cohort.groups.items()
        for name in np.unique(names).tolist()
    ]


def _other_outcomes(outcomes: Outcomes) -> list[OtherOutcome]:
    cleared = calls(outcomes.episodes, outcomes.cohort.rules.positive)[1]
    return [
        {"column": column, "patients": int(had.sum()), "ruled_out": int(np.sum(had & cleared))}
        for column, had in outcomes.cohort.other_outcomes.items()
    ]


def _is_rare(cohort: Cohort) -> bool:
    positive = positive_of(cohort.catalogue)
    return positive is not None and bool(np.mean(cohort.labels == positive) < _RARE)


def by_site(outcomes: Outcomes) -> FiguresBySite:
    sites = outcomes.cohort.sites
    return {
        **main_figures(outcomes),
        "sites": [
            _group_figures(outcomes, sites == site) | {"site": site}
            for site in ([] if sites is None else np.unique(sites).tolist())
        ],
    }


def full_figures(outcomes: Outcomes) -> PointFigures:
    # mypy takes a missing optional key for an error once another dictionary is unpacked.
    cohort, episodes, patients = outcomes.cohort, outcomes.episodes, outcomes.cohort.patients
    return {
        **by_site(outcomes),  # type: ignore[typeddict-item]
        "mean_tests": mean(outcomes.test_counts, patients, least=0),
        "accuracy_when_conclusive": _among(outcomes.right, episodes.conclusive, patients),
        "off_pathway": rate(~episodes.on_pathway, patients),
        "test_usage": _usage(outcomes, np.ones(len(cohort.catalogue.tests), bool)),
        "calibration": _calibration_curve(outcomes),
        "net_benefit": _net_benefit(
            outcomes, _RARE_THRESHOLDS if _is_rare(cohort) else _THRESHOLDS
        ),
        "rules_fired": rules_fired(cohort, episodes),
        "by_diagnosis": [
            {"label": label, "patients": int(np.sum(cohort.labels == k)), **_detection(outcomes, k)}
            for k, label in enumerate(cohort.catalogue.labels)
        ],
        "subgroups": [
            _group_figures(outcomes, rows) | {"finding": column, "group": name}
            for column in _subgroup_findings(cohort.catalogue)
            for name, rows in _groups(cohort, column)
            if rows.any()
        ],
    }


def _group_figures(outcomes: Outcomes, rows: Bools) -> GroupFigures:
    """One subgroup's or site's figures, without tests that nobody in any group was asked for."""
    group, used = outcomes.take(rows), np.asarray(outcomes.episodes.tests_asked.any(axis=0))
    thresholds = _RARE_GROUP_THRESHOLDS if _is_rare(outcomes.cohort) else _GROUP_THRESHOLDS
    return {
        **_figures_of_part(outcomes, rows),  # type: ignore[typeddict-item]
        "commonest": round(float(np.bincount(group.cohort.labels).max() / rows.sum()), 6),
        "test_usage": _usage(group, used),
        "calibration": _calibration(group),
        "net_benefit": _net_benefit(group, thresholds),
    }


def _subgroup_findings(catalogue: Catalogue) -> list[str]:
    """The demographic findings or, with none, the cheapest, which most patients will have."""
    cheapest = min(catalogue.tests, key=lambda test: test.cost).columns[0]
    return demographics(catalogue)[:_MOST_SUBGROUP_FINDINGS] or [cheapest]


def _mean_of(values: Bools | Sequence[int | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _among(hits: Bools, rows: Bools, patients: Ints | None) -> Estimate | None:
    return proportion(hits[rows], None if patients is None else patients[rows])


def _detection_hits(outcomes: Outcomes, label: int) -> dict[str, tuple[Bools, Bools]]:
    """For each one-against-the-rest rate, two masks: the hits, and the patients counted."""
    has, (called, cleared) = outcomes.cohort.labels == label, calls(outcomes.episodes, label)
    return {
        "sensitivity": (~cleared, has),
        "specificity": (~called, ~has),
        "ppv": (has, called),
        "npv": (~has, cleared),
    }


def _dispositions(outcomes: Outcomes) -> dict[str, DispositionFigures]:
    figures: dict[str, DispositionFigures] = {}
    cohort = outcomes.cohort
    ill = cohort.labels == cohort.rules.positive
    for code, name in enumerate(DISPOSITIONS):
        rows, cases = (
            outcomes.episodes.disposition == code,
            ~outcomes.right if code == RULE_IN else ill,
        )
        figures[name] = DispositionFigures(
            patients=int(rows.sum()),
            share=rate(rows, cohort.patients),
            cases=int(cases[rows].sum()),
            case_share=_among(cases, rows, cohort.patients),
        )
    return figures


def _detection(outcomes: Outcomes, label: int) -> Detection:
    sensitivity, specificity, ppv, npv = (
        _among(hits, rows, outcomes.cohort.patients)
        for hits, rows in _detection_hits(outcomes, label).values()
    )
    return Detection(sensitivity=sensitivity, specificity=specificity, ppv=ppv, npv=npv)


def _usage(outcomes: Outcomes, tests: Bools) -> dict[str, Estimate]:
    asked, cohort = outcomes.episodes.tests_asked, outcomes.cohort
    return {
        name: rate(asked[:, test], cohort.patients)
        for name, test in cohort.catalogue.test_index.items()
        if tests[test]
    }


def _calibrated_label(catalogue: Catalogue) -> int | None:
    """The diagnosis whose calibration is measured. None means each patient's leading one."""
    if len(catalogue.labels) > 2:
        return None
    return 1 if (positive := positive_of(catalogue)) is None else positive


def _calibration(outcomes: Outcomes) -> Calibration:
    cohort, episodes = outcomes.cohort, outcomes.episodes
    labels, probabilities, of = (
        cohort.labels,
        episodes.probabilities,
        _calibrated_label(cohort.catalogue),
    )
    stated, held = statistics.forecasts(labels, probabilities, of)
    errors = (probabilities - np.eye(probabilities.shape[1])[labels]) ** 2
    return {
        "brier": mean(errors.sum(axis=1) if of is None else errors[:, 0], cohort.patients, least=0),
        "gap": with_rare_events(mean(stated - held, cohort.patients), 1.0, len(cohort)),
        "slope": statistics.calibration_slope(stated, held, cohort.patients),
    }


def _calibration_curve(outcomes: Outcomes) -> Calibration:
    cohort, episodes = outcomes.cohort, outcomes.episodes
    of = _calibrated_label(cohort.catalogue)
    stated, held = statistics.forecasts(cohort.labels, episodes.probabilities, of)
    rare = of is not None and _is_rare(cohort)
    bins = np.digitize(stated, _RARE_BIN_EDGES) if rare else statistics.calibration_bins(stated)
    return {
        **_calibration(outcomes),
        "of": None if of is None else cohort.catalogue.labels[of],
        "ece": round(statistics.calibration_error(cohort.labels, episodes.probabilities, of), 6),
        "logarithmic": rare,
        "bins": [
            {
                "band": int(number),
                "patients": int((bins == number).sum()),
                "stated": round(float(stated[bins == number].mean()), 6),
                "observed": rate(held[bins == number], cohort.take(bins == number).patients),
            }
            for number in np.unique(bins)
        ],
    }


def _net_benefit(outcomes: Outcomes, thresholds: Sequence[float]) -> list[NetBenefit]:
    """Vickers and Elkin's decision curve for acting on the final probability."""
    cohort, episodes = outcomes.cohort, outcomes.episodes
    if (positive := positive_of(cohort.catalogue)) is None:
        return []
    curve: list[NetBenefit] = []
    for threshold in thresholds:
        benefit = np.where(cohort.labels == positive, 1.0, -threshold / (1 - threshold))
        acted = episodes.probabilities[:, positive] >= threshold
        curve.append(
            {
                "threshold": threshold,
                "model": with_rare_events(mean(benefit * acted, cohort.patients), 1.0, len(cohort)),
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
