"""The forward-selection oracle of He, Daumé and Eisner 2012. It sees the true diagnosis."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best, group_rows
from workup.decision import Episodes
from workup.errors import SettingsError
from workup.model import Model, OperatingPoint, PointSummary
from workup.predictors import Choice, Options, Unexplained
from workup.predictors.papers import KernelClassifier
from workup_training.fitting import Cohort, Fitted, Task, play_blind
from workup_training.methods.panel import Panel
from workup_training.methods.papers import options
from workup_training.methods.papers.evidence import (
    Logits,
    evidence_of,
    learn_evidence,
    margins,
)
from workup_training.methods.papers.space import Space

# Cost is a share of the price of all tests, so a long catalogue needs a larger λ than the slides'.
_TRADE_OFFS = (32.0, 16.0, 8.0, 4.0, 2.0, 1.0, 0.5, 0.1)

# Returns (rows, T + 1): each row's margin after each further test (-inf if it is unobtainable), and
# last its present margin.
Margins = Callable[[Ints, Bools], Floats]


@dataclass(frozen=True)
class Oracle:
    """Reward is margin − trade_off × cost, with cost as a share of ordering everything."""

    space: Space
    margins: Margins
    trade_off: float
    widest_margin: float = 1.0

    def rewards(self, rows: Ints, done: Bools) -> Floats:
        """(rows, T + 1): the reward after each test, then of stopping."""
        space = self.space
        everything = space.tariff.total(np.ones((1, space.tests), bool))[0] or 1.0
        spent = self.trade_off * space.tariff.share(done)
        rewards = self.margins(rows, done) - spent[:, None]
        rewards[:, :-1] -= self.trade_off / everything * space.prices(done)
        rewards[:, :-1][~space.next_tests(done)] = -np.inf
        return rewards

    def plans(self, rows: Ints, done: Bools, *, first_only: bool = False) -> Ints:
        """(rows, T), padded with -1: the greedy path, as far as the highest reward along it."""
        done, active = done.copy(), np.arange(len(rows))
        path, length = np.full(done.shape, -1), np.zeros(len(rows), int)
        best = np.full(len(rows), -np.inf)
        for step in range(self.space.tests):
            rewards = self.rewards(rows[active], done[active])
            top, test = rewards[:, :-1].max(axis=1), first_best(rewards[:, :-1])
            best[active] = np.maximum(best[active], rewards[:, -1])
            length[active[top > best[active] + TIE]] = step + 1
            path[active, step], done[active, test] = test, True
            ceiling = self.widest_margin - self.trade_off * self.space.tariff.share(done[active])
            going = np.isfinite(top) & (ceiling > best[active])
            active = active[going & (length[active] == 0) if first_only else going]
            if not len(active):
                break
        return np.where(np.arange(done.shape[1]) < length[:, None], path, -1)

    def actions(self, rows: Ints, done: Bools) -> Ints:
        """The next test, or T to stop."""
        first = self.plans(rows, done, first_only=True)[:, 0]
        return np.where(first < 0, self.space.tests, first)


def oracle_for(evidence: Logits, losses: Floats, trade_off: float) -> Oracle:
    return Oracle(evidence.space, partial(_margins, evidence, losses), trade_off, losses.max())


def _margins(evidence: Logits, losses: Floats, rows: Ints, done: Bools) -> Floats:
    now = evidence.logits(rows, done)[:, :, None]
    logits = np.concatenate([now + evidence.parts[:, rows], now], axis=2)
    margin = margins(logits, evidence.labels[rows], losses)
    margin[:, :-1][~evidence.obtainable[rows]] = -np.inf
    return margin


def trade_offs(task: Task) -> tuple[float, ...]:
    """The λ given as an option, or else the candidates for it, largest first."""
    fixed = options.LAMBDA.given(task.options)
    return _TRADE_OFFS if fixed is None else (fixed,)


def final_sets(evidence: Logits, losses: Floats, trade_off: float) -> Bools:
    """(n, T): the tests that the oracle ends with for each patient."""
    done = evidence.space.root & evidence.obtainable
    plans = oracle_for(evidence, losses, trade_off).plans(np.arange(len(done)), done)
    rows, steps = np.nonzero(plans >= 0)
    done[rows, plans[rows, steps]] = True
    return done


@dataclass(frozen=True)
class OraclePolicy(Unexplained):
    kind: ClassVar[str] = "oracle"

    trade_off: float

    def choose(self, offered: Options) -> Choice:
        raise SettingsError("The oracle needs the true diagnosis, so it can only be evaluated.")


def fit_oracle(task: Task) -> Fitted:
    choices = trade_offs(task)
    evidence = learn_evidence(task)
    rows, points = np.arange(len(task.cohort)), []
    for target in task.targets:
        ends = (final_sets(evidence, target.losses, choice) for choice in choices)
        returns = [evidence.returns(rows, done, done, target).mean() for done in ends]
        best = choices[int(np.argmax(returns))]
        summary: PointSummary = {"lambda": best}
        points.append(
            OperatingPoint(target.error_price, target.losses, OraclePolicy(best), summary)
        )
    return Fitted(evidence.classifier, tuple(points))


def play_oracle(model: Model, point: OperatingPoint, cohort: Cohort) -> Episodes:
    """Each patient's tests go through the decision step as a panel of their own."""
    space = Space(cohort.rules, model.max_tests)
    evidence = evidence_of(cast(KernelClassifier, model.classifier), cohort, space)
    panels = final_sets(evidence, point.losses, cast(OraclePolicy, point.policy).trade_off)
    groups = group_rows(panels)
    played = [
        play_blind(model, replace(point, policy=Panel(panels[rows[0]])), cohort.take(rows))
        for rows in groups
    ]
    order = np.argsort(np.concatenate(groups))
    names = (field.name for field in fields(Episodes))
    return Episodes(*(np.concatenate([getattr(e, name) for e in played])[order] for name in names))
