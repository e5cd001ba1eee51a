"""The candidates for a safety floor, and their order. Nothing here sees a held-out patient."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from workup.arrays import Floats
from workup.catalogue import referral_for
from workup.model import FloorMeasure, Model, OperatingPoint
from workup_training.fitting import Cohort, Method, Target, Task, calls, patient_returns

# The constants here were chosen by hand. They affect a floor's usefulness, but not its validity.
_WEIGHT_STEPS = 9
# For `--match-present`: the ratio between successive miss weights, the most weights to try, and the
# lowest miss rate that they must be able to reach.
_MATCHING_FACTOR, _MATCHING_STEPS, _FEWEST_MISSES = 1.5, 16, 0.01
# With two floors: the ratios of miss weight to false-alarm weight, and factors that scale both.
_RATIOS, _SCALES = np.geomspace(1 / 5, 5, 7), (1.0, 8.0)
# Calling everyone ill, or referring everyone, meets any floor on sensitivity, and helps nobody.
# So a candidate must rule out this share of the well or, for specificity, rule in that of the ill.
LEAST_SETTLED = 0.1
_LEAST_RATE = 0.02


@dataclass(frozen=True)
class _Candidate:
    point: OperatingPoint
    margin: float  # how far it exceeds the nearest floor, in standard errors
    mean_return: float
    useful: bool


def candidate_targets(
    task: Task, positive: int, levels: Mapping[FloorMeasure, float]
) -> list[Target]:
    """Copies of each target, with rising weights on misses or on false alarms."""
    ill = int((task.cohort.labels == positive).sum())
    weights = _weights(max(len(task.cohort) - ill, 1) / max(ill, 1), levels)
    return [
        Target(target.error_price, _weighted(target.losses, positive, miss, false_alarm))
        for target in task.targets
        for miss, false_alarm in weights
    ]


def matching_targets(cohort: Cohort, target: Target, positive: int) -> list[Target]:
    """Copies of the target with falling weights on a miss, in finer steps than a floor uses.

    With true probabilities, ruling out at odds of t misses at most t × (well ÷ ill) of the ill,
    which tells how far the weights must reach.
    """
    ill = int(np.sum(cohort.labels == positive))
    referral = referral_for(cohort.catalogue, target.losses, target.error_price)
    odds = 1.0
    if referral and referral.rule_out:
        odds = referral.rule_out / (1 - referral.rule_out)
    top = max(odds * (len(cohort) - ill) / ill / max(1 / ill, _FEWEST_MISSES), 4.0)
    steps = min(round(np.log(top) / np.log(_MATCHING_FACTOR)) + 1, _MATCHING_STEPS)
    return [
        Target(target.error_price, _weighted(target.losses, positive, float(f"{weight:.2g}"), 1.0))
        for weight in np.geomspace(top, 1, steps)
    ]


def targets_between(safer: Target, bolder: Target) -> list[Target]:
    """Targets whose miss costs are spaced geometrically from `safer` towards `bolder`."""
    ratios = np.divide(
        bolder.losses, safer.losses, out=np.ones_like(safer.losses), where=safer.losses > 0
    )
    return [
        Target(
            safer.error_price,
            np.where(ratios < 1, (safer.losses * ratios**part).round(2), safer.losses),
        )
        for part in (0.2, 0.4, 0.6, 0.8)
    ]


def safest_first(
    method: Method,
    model: Model,
    cohort: Cohort,
    positive: int,
    levels: Mapping[FloorMeasure, float],
) -> tuple[list[OperatingPoint], bool]:
    """Order the operating points for testing against the floor, the likeliest to pass first.

    The order is judged on the fitting patients. The second value returned says whether the safest
    point was dropped for giving nearly everyone the same answer.

    A point is also dropped if a safer one at its error price has as good a return, since it could
    only end the testing early.
    """
    candidates = [
        _measured(method, model, point, cohort, positive, levels) for point in model.points
    ]
    best: dict[float, float] = {}
    ordered = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.margin):
        price = candidate.point.error_price
        if candidate.useful and candidate.mean_return > best.get(price, -np.inf):
            best[price] = candidate.mean_return
            ordered.append(candidate.point)
    return ordered, not max(candidates, key=lambda candidate: candidate.margin).useful


def _weights(
    well_per_ill: float, levels: Mapping[FloorMeasure, float]
) -> list[tuple[float, float]]:
    """The (miss, false alarm) pairs of weights to try.

    With true probabilities, a miss weight of w misses at most `well_per_ill / w` of the ill,
    which tells how far the weights must reach.
    """
    sensitivity, specificity = levels.get("sensitivity"), levels.get("specificity")
    if sensitivity is not None and specificity is not None:
        ratios = _RATIOS * well_per_ill * (1 - specificity) / (1 - sensitivity)
        tilted = [(max(ratio, 1.0), max(1 / ratio, 1.0)) for ratio in ratios.tolist()]
        return [(1.0, 1.0), *((a * scale, b * scale) for scale in _SCALES for a, b in tilted)]
    if sensitivity is not None:
        return [(weight, 1.0) for weight in _rising_weights(well_per_ill, sensitivity)]
    return [(1.0, weight) for weight in _rising_weights(1 / well_per_ill, levels["specificity"])]


def _rising_weights(odds: float, level: float) -> list[float]:
    top = max(2 * odds / (1 - level), 4.0)
    return [float(f"{weight:.2g}") for weight in np.geomspace(1, top, _WEIGHT_STEPS)]


def _weighted(losses: Floats, positive: int, miss: float, false_alarm: float) -> Floats:
    weighted = losses.astype(float)
    others = np.arange(len(losses)) != positive
    weighted[positive, others] *= miss
    weighted[others, positive] *= false_alarm
    return weighted


def _measured(
    method: Method,
    model: Model,
    point: OperatingPoint,
    cohort: Cohort,
    positive: int,
    levels: Mapping[FloorMeasure, float],
) -> _Candidate:
    episodes = method.play(model, point, cohort)
    called, cleared = calls(episodes, positive)
    # The label is averaged with the stated probability. On labels alone, all the candidates that
    # miss none of the fitting patients would tie.
    ill = ((cohort.labels == positive) + episodes.probabilities[:, positive]) / 2
    counts = {"sensitivity": (ill, ~cleared), "specificity": (1 - ill, ~called)}
    rates = {name: float(who @ right / who.sum()) for name, (who, right) in counts.items()}
    margin = min(
        (rates[measure] - level) * np.sqrt(counts[measure][0].sum() / (level * (1 - level)))
        for measure, level in levels.items()
    )
    returns = patient_returns(cohort, episodes, point.error_price)
    settled = {
        "sensitivity": np.average(cleared, weights=1 - ill),
        "specificity": np.average(called, weights=ill),
    }
    useful = min(rates.values()) >= _LEAST_RATE and all(settled[m] >= LEAST_SETTLED for m in levels)
    return _Candidate(point, float(margin), float(returns.mean()), useful)
