"""The measurements behind the reward and accuracy curves of He, Daumé and Eisner 2012."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.papers.runs import Row, Run, fit, task_of
from workup.decision import Episodes
from workup.model import Model, OperatingPoint
from workup_training.fitting import Cohort, play_blind
from workup_training.methods import Panel
from workup_training.methods.papers.evidence import learn_evidence, margins, validation_rows
from workup_training.methods.papers.imitation import ROUNDS, Simulator, Variant, imitate
from workup_training.methods.papers.oracle import OraclePolicy, play_oracle
from workup_training.methods.papers.static import Ranking, ranked_panels

SETS = ("ionosphere", "digits", "segmentation")
TRADE_OFFS = (0.0, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0)
# An error price must be finite, so this stands for a trade-off of zero.
_LEAST_TRADE_OFF = 0.01


def _outcome(trade_off: float, episodes: Episodes, held: Cohort) -> Row:
    logits = np.log(episodes.probabilities.T[:, :, None] + 1e-300)
    margin = margins(logits, held.labels, 1 - np.eye(len(logits))).mean()
    cost = episodes.spend.mean() / held.rules.full_cost
    accuracy = (episodes.diagnosis == held.labels).mean()
    reward = margin - trade_off * cost
    return {"lambda": trade_off, "cost": cost, "accuracy": accuracy, "reward": reward}


def _imitated(variant: Variant, method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    task = task_of(train, [1.0])
    evidence, losses = learn_evidence(task), task.targets[0].losses
    model = Model(train.catalogue, evidence.classifier, (), 1.0)
    simulator, validation = Simulator(evidence), validation_rows(task)
    for trade_off in TRADE_OFFS:
        policy = imitate(
            simulator, validation, variant, ROUNDS, task.seed, (losses, trade_off)
        ).policy
        yield _outcome(
            trade_off, play_blind(model, OperatingPoint(1.0, losses, policy), held), held
        )


def _static(ranking: Ranking, method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    """The list is cut where the out-of-fold reward is highest."""
    task = task_of(train, [1.0])
    evidence, losses = learn_evidence(task), task.targets[0].losses
    model = Model(train.catalogue, evidence.classifier, (), 1.0)
    panels = ranked_panels(evidence, ranking, losses)
    margin = margins(evidence.logits_of(panels), train.labels, losses).mean(axis=0)
    for trade_off in TRADE_OFFS:
        best = (margin - trade_off * evidence.space.tariff.share(panels)).argmax()
        point = OperatingPoint(1.0, losses, Panel(panels[best]))
        yield _outcome(trade_off, play_blind(model, point, held), held)


def _oracle(method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    model = fit(method, task_of(train, [1.0], options={"lambda": "1"}))
    for trade_off in TRADE_OFFS:
        point = OperatingPoint(1.0, model.points[0].losses, OraclePolicy(trade_off))
        yield _outcome(trade_off, play_oracle(model, point, held), held)


def _default(method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    """A confident mistake loses a margin of 2, which turns a trade-off into an error price."""
    prices = [2 * train.rules.full_cost / max(t, _LEAST_TRADE_OFF) for t in TRADE_OFFS]
    model = fit(method, task_of(train, prices))
    for trade_off, point in zip(TRADE_OFFS, model.points, strict=True):
        yield _outcome(trade_off, play_blind(model, point, held), held)


SLIDES = [
    Run("slides", name, method, measure)
    for name in SETS
    for method, measure in (
        ("oracle", _oracle),
        ("cloning", partial(_imitated, "cloning")),
        ("dagger", partial(_imitated, "dagger")),
        ("coaching", partial(_imitated, "coaching")),
        ("static-weight", partial(_static, "weight")),
        ("static-forward", partial(_static, "forward")),
        ("pathway", _default),
    )
]
