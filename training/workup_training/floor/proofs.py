"""Computes each floor candidate's confidence bounds on the held-out patients."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workup.intervals import Estimate, rate
from workup.model import BinomialTest, FloorMeasure, Model
from workup_training.evaluation import Lineup, Played, Trial, contender_of, lower_bound
from workup_training.fitting import Cohort, Method, calls

CONFIDENCE = 0.95

Proof = dict[FloorMeasure, BinomialTest]


def proofs_of(
    method: Method,
    model: Model,
    held_out: Cohort,
    measures: Collection[FloorMeasure],
    positive: int,
) -> tuple[list[Proof], bool]:
    """A proof for each operating point, and whether they were adjusted for gaps in the records.

    With gaps, the counts are estimates for all the patients. The exact bound is then lowered by as
    much as the adjustment lowers the 95% interval, worst cases included.
    """
    # Several candidates share an error price, so each is a contender of its own.
    contenders = {
        place: contender_of(method, replace(model, points=(point,)))
        for place, point in enumerate(model.points)
    }
    trial = Trial(held_out, [Lineup(model.classifier, contenders)])
    counted = trial.adjusted(partial(_counts, measures, positive))
    proofs = [{name: _bound(**each[name]) for name in measures} for each in counted.values()]
    return proofs, trial.gaps.exist


def _counts(
    measures: Collection[FloorMeasure], positive: int, played: Played
) -> dict[Any, dict[FloorMeasure, dict[str, Any]]]:
    counts = {}
    for place, [outcomes] in played.items():
        ill, (called, cleared) = (
            outcomes.cohort.labels == positive,
            calls(outcomes.episodes, positive),
        )
        right = {"sensitivity": ~cleared[ill], "specificity": ~called[~ill]}
        counts[place] = {
            name: {
                "hits": int(right[name].sum()),
                "of": len(right[name]),
                "share": rate(right[name]),
            }
            for name in measures
        }
    return counts


def _bound(hits: int, of: int, share: Estimate) -> BinomialTest:
    unwidened = rate(np.arange(of) < hits)["low"] or 0.0
    lower = lower_bound(hits, of, CONFIDENCE) - max(unwidened - (share["low"] or 0.0), 0.0)
    # Round down, so that the model's version does not depend on floating-point noise.
    return {"hits": hits, "of": of, "lower": max(math.floor(1e9 * lower) / 1e9, 0.0)}
