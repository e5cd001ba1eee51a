"""Pairs each figure of a model's evaluation with the matching figure from real use.

The evaluation plays the pathway alone. So it predicts what the pathway would have spent and
concluded, and not what the doctors spent.
"""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from workup_service.monitoring.answers import Interval
from workup_service.monitoring.replays import Arm

PREDICTED: dict[str, Callable[[Arm], Interval | None]] = {
    "mean_cost": lambda pathway: pathway.mean_spend,
    "accuracy": lambda pathway: pathway.outcomes.accuracy,
    "sensitivity": lambda pathway: pathway.outcomes.sensitivity,
    "specificity": lambda pathway: pathway.outcomes.specificity,
    "inconclusive": lambda pathway: pathway.inconclusive_rate,
}


class Comparison(BaseModel):
    figure: str
    expected: Interval
    observed: Interval | None


def against_expected(evaluated: Mapping[str, Any], pathway: Arm) -> list[Comparison]:
    return [
        Comparison(figure=name, expected=evaluated[name], observed=observed(pathway))
        for name, observed in PREDICTED.items()
        if evaluated.get(name)
    ]
