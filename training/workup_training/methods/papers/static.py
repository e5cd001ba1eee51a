"""`static-weight` and `static-forward`: one ranked list of tests for everyone (He et al. 2012)."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from workup.arrays import Bools, Floats
from workup.model import OperatingPoint
from workup_training.fitting import Fitted, Target, Task
from workup_training.methods.panel import Panel
from workup_training.methods.papers.evidence import Logits, learn_evidence, margins

Ranking = Literal["weight", "forward"]

_LEAST_PRICE = 1e-9


def ranked_panels(evidence: Logits, ranking: Ranking, losses: Floats) -> Bools:
    """(lengths, T): the root, then one more test each time, by merit for its price."""
    space, merit = evidence.space, _merit(evidence, ranking, losses)
    panels = [space.root]
    while (allowed := space.next_tests(panels[-1])).any():
        value = merit(panels[-1]) / np.maximum(space.prices(panels[-1]), _LEAST_PRICE)
        best = np.where(allowed, value, -np.inf).argmax()
        panels.append(panels[-1] | (np.arange(space.tests) == best))
    return np.array(panels)


def _merit(evidence: Logits, ranking: Ranking, losses: Floats) -> Callable[[Bools], Floats]:
    def margin_gained(done: Bools) -> Floats:
        logits = evidence.logits_of(done[None])
        now = margins(logits, evidence.labels, losses).mean()
        gained: Floats = (
            margins(logits + evidence.parts, evidence.labels, losses).mean(axis=0) - now
        )
        return gained

    # A test's weight is the standard deviation of its contribution to the logits. For one
    # standardised finding in a linear model, that is the absolute value of its coefficient.
    weights = np.sqrt(evidence.parts.var(axis=1).sum(axis=0))
    return margin_gained if ranking == "forward" else lambda done: weights


def fit_static(ranking: Ranking, task: Task) -> Fitted:
    evidence = learn_evidence(task)
    return Fitted(evidence.classifier, tuple(_point(evidence, ranking, t) for t in task.targets))


def _point(evidence: Logits, ranking: Ranking, target: Target) -> OperatingPoint:
    """The operating point that cuts the ranked list where out-of-fold return is highest."""
    panels = ranked_panels(evidence, ranking, target.losses)
    rewards = np.array([evidence.finishing_at(panel, target).mean() for panel in panels])
    best = (rewards - evidence.space.tariff.total(panels) / target.error_price).argmax()
    return OperatingPoint(target.error_price, target.losses, Panel(panels[best]))
