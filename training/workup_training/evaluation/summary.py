"""Turns a trial into the evaluation that a model stores and its report shows."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto
from functools import partial
from itertools import product
from typing import Any, cast, get_args

from workup.catalogue import finishing_cost
from workup.intervals import Z
from workup.model import (
    RIVALS,
    Design,
    Evaluation,
    EvaluationRow,
    Figures,
    PanelFigures,
    RivalTests,
    at_price,
)
from workup_training.evaluation.differences import paired_difference
from workup_training.evaluation.figures import evaluation_row, full_figures, main_figures
from workup_training.evaluation.outcomes import Outcomes
from workup_training.evaluation.practice import practice_figures
from workup_training.evaluation.trial import Played, Trial

_WITH_INTERVALS = (
    *("accuracy", "sensitivity", "specificity", "auc"),
    *("inconclusive", "mean_cost", "return"),
)


class Role(Enum):
    """A contender's key is (method name, role). The rivals are shared, and have their own keys."""

    MODEL = auto()
    EVERYTHING = auto()
    USUAL_CARE = auto()
    PROTOCOL = auto()
    PANEL = auto()


def evaluations_of(design: Design, trial: Trial, given: Mapping[str, bool]) -> list[Evaluation]:
    """An evaluation for each method. One marked as `given` is compared with those before it."""
    evaluations = trial.adjusted(partial(_evaluations, design, given))
    has_gaps = trial.gaps.exist
    recorded = trial.as_recorded(*((name, Role.MODEL) for name in given)) if has_gaps else {}
    for name, evaluation in evaluations.items():
        for place, figures in enumerate(evaluation["points"]):
            row, plain = evaluation["rows"][place], None
            if has_gaps:
                outcomes = recorded[name, Role.MODEL][place]
                plain, figures["unadjusted"] = (
                    evaluation_row(name, outcomes),
                    main_figures(outcomes),
                )
            evaluation["rows"][place] = _finished_row(row, figures, plain)
        if has_gaps:
            evaluation["adjustment"] = trial.adjustment
    return list(evaluations.values())


def _finished_row(
    row: EvaluationRow, figures: Figures, plain: EvaluationRow | None
) -> EvaluationRow:
    """The row with its intervals and unadjusted figures. A figure that is a range becomes None."""
    estimates, numbers = cast(dict[str, Any], figures), cast(dict[str, Any], plain or row)
    intervals = {key: found for key in _WITH_INTERVALS if (found := estimates.get(key))}
    more: dict[str, Any] = {key: None for key, found in intervals.items() if "range" in found}
    if plain is not None and (ends := intervals["return"])["low"] is not None:
        more["return_se"] = None if "range" in ends else (ends["high"] - ends["low"]) / (2 * Z)
    unadjusted = {key: numbers[key] for key in ("patients", *_WITH_INTERVALS, "mean_tests")}
    return cast(EvaluationRow, {**row, **more, "intervals": intervals, "unadjusted": unadjusted})


def _evaluations(
    design: Design, given: Mapping[str, bool], played: Played
) -> dict[str, Evaluation]:
    evaluations: dict[str, Evaluation] = {}
    for name, is_given in given.items():
        evaluation = _evaluation(design, name, played)
        for ours in played[name, Role.MODEL] if is_given else ():
            row = at_price(evaluation["rows"], ours.error_price)
            assert row is not None
            row["differences"] = [
                paired_difference(ours, theirs, other)
                for other in evaluations
                for theirs in played[other, Role.MODEL]
                if theirs.error_price == ours.error_price
            ]
        evaluations[name] = evaluation
    return evaluations


def _evaluation(design: Design, name: str, played: Played) -> Evaluation:
    points = played[name, Role.MODEL]
    cohort, ours = points[0].cohort, {point.error_price: point for point in points}
    everything = main_figures(played[name, Role.EVERYTHING][0])
    del everything["error_price"], everything["return"]
    evaluation: Evaluation = {
        "design": design,
        "patients": len(cohort),
        "diagnoses": dict(zip(cohort.catalogue.labels, cohort.counts.tolist(), strict=True)),
        "rows": [evaluation_row(name, outcomes) for outcomes in points],
        "points": [full_figures(outcomes) for outcomes in points],
        "panels": [_beside(ours[p.error_price], p) for p in played.get((name, Role.PANEL), ())],
        "rivals": [
            {**_beside(ours[outcomes.error_price], outcomes), "rival": rival, "on": tests}
            for rival, tests in product(RIVALS, get_args(RivalTests))
            for outcomes in played.get((rival, tests), ())
            if outcomes.error_price in ours
        ],
        "usual_care": practice_figures(points, played[name, Role.USUAL_CARE], "usual-care"),
        "finishing_cost": finishing_cost(cohort.catalogue),
        "everything": everything,
        "sites_left_out": [],
        "warnings": [],
    }
    if protocol := played.get((name, Role.PROTOCOL)):
        evaluation["protocol"] = practice_figures(points, protocol, "protocol")
    return evaluation


def _beside(ours: Outcomes, panel: Outcomes) -> PanelFigures:
    """A baseline's figures, with the model's lead over it and the panel chosen most often."""
    [(tests, _)] = Counter(panel.panels).most_common(1)
    difference = paired_difference(ours, panel, "panel")
    figures: PanelFigures = {
        **main_figures(panel),  # type: ignore[typeddict-item]
        "tests": list(tests),
        "advantage": difference["return"],
    }
    if "misses" in difference:
        figures["extra_misses"] = difference["misses"]
    return figures
