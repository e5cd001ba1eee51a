"""Plays the training patients through each operating point, and keeps the counts."""

from dataclasses import replace

import numpy as np

from workup.arrays import Bools
from workup.decision import DISPOSITIONS, REFER
from workup.model import CohortReference, Model, OperatingPoint, PointSummary
from workup_training.describe.counts import rules_fired, waiting
from workup_training.describe.nodes import play_and_describe
from workup_training.describe.protocol_steps import play_and_count
from workup_training.describe.reference import binned, reference_of
from workup_training.fitting import Cohort, as_in_service, calls, positive_of


def describe(model: Model, cohort: Cohort) -> Model:
    """The same model, with its reference and each operating point's summary filled in.

    Every patient must have a diagnosis. Missing tests are drawn, as they would be done in service.
    """
    reference, complete = reference_of(cohort), as_in_service(cohort)
    points = tuple(
        replace(point, summary=point.summary | _summary(model, point, complete, cohort, reference))
        for point in model.points
    )
    return replace(model, points=points, reference=reference)


def _summary(
    model: Model,
    point: OperatingPoint,
    cohort: Cohort,
    recorded: Cohort,
    reference: CohortReference,
) -> PointSummary:
    catalogue = model.catalogue
    if protocol := model.protocol(point):
        episodes, nodes = play_and_count(model, point, protocol, cohort)
    else:
        episodes, nodes = play_and_describe(model, point, cohort)
    asked = episodes.tests_asked
    answers = episodes.diagnosis[episodes.disposition != REFER]
    given = np.bincount(answers, minlength=len(catalogue.labels)) / len(cohort)
    summary: PointSummary = {
        "patients": len(cohort),
        "mean_cost": float(episodes.spend.mean()),
        "mean_tests": float(asked.sum(axis=1).mean()),
        "inconclusive": float(np.mean(~episodes.conclusive)),
        "off_pathway": float(np.mean(~episodes.on_pathway)),
        "diagnoses": dict(zip(catalogue.labels, given.round(5).tolist(), strict=True)),
        "test_usage": dict(
            zip(catalogue.test_index, asked.mean(axis=0).round(5).tolist(), strict=True)
        ),
        "findings": {
            # Count only recorded values, since imputed ones would make the drift test
            # overconfident.
            column: binned(reference["findings"][column], cohort.values[asked[:, test], place])
            | {"patients": int(np.sum(~np.isnan(recorded.values[asked[:, test], place])))}
            for place, (column, test) in enumerate(
                zip(catalogue.columns, model.rules.test_of_column, strict=True)
            )
            if asked[:, test].any()
        },
        "nodes": nodes,
        "rules_fired": rules_fired(cohort, episodes),
    }
    if (positive := positive_of(catalogue)) is not None:
        ill, (called, cleared) = cohort.labels == positive, calls(episodes, positive)
        summary["sensitivity"] = _share(~cleared[ill])
        summary["specificity"] = _share(~called[~ill])
    if catalogue.has_dispositions:
        summary["dispositions"] = {
            name: float(np.mean(episodes.disposition == code))
            for code, name in enumerate(DISPOSITIONS)
        }
        untested = ~(asked & ~(model.rules.root | model.rules.free)).any(axis=1)
        summary["referred_untested"] = float(np.mean(untested & (episodes.disposition == REFER)))
    if catalogue.has_rounds:
        summary["waiting"] = waiting(cohort, episodes)
    return summary


def _share(hits: Bools) -> float | None:
    return float(hits.mean()) if len(hits) else None
