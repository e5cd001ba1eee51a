"""The interface that every training method sits behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from workup.arrays import Floats
from workup.decision import Episodes, play
from workup.model import Model, OperatingPoint
from workup.predictors import Classifier
from workup.protocol import Protocol
from workup_training.fitting.cohort import Cohort
from workup_training.fitting.runner import Runner
from workup_training.settings import FitSettings


@dataclass(frozen=True)
class Target:
    """What one policy is optimised for."""

    error_price: float
    losses: Floats  # [true, predicted], in error prices


@dataclass(frozen=True)
class Task(FitSettings):
    """One fit. The cohort holds eligible patients only."""

    cohort: Cohort
    targets: Sequence[Target]
    seed: int = 0
    # What the hospital follows today. Only an evaluation reads it.
    present_protocol: Protocol | None = None
    runner: Runner = field(default_factory=Runner)
    progress: Callable[[str], None] = lambda stage: None


@dataclass(frozen=True)
class Fitted:
    """One operating point per target, in their order.

    A method with a graph puts `nodes_before` and `nodes_after` regularisation in each summary.
    """

    classifier: Classifier
    points: tuple[OperatingPoint, ...]


def play_blind(model: Model, point: OperatingPoint, cohort: Cohort) -> Episodes:
    return play(model, point, cohort.values, cohort.bounds, unreported=cohort.unreported)


@dataclass(frozen=True)
class Method:
    fit: Callable[[Task], Fitted]
    servable: bool = True
    options: tuple[str, ...] = ()
    # How an evaluation works up held-out patients. Only an oracle may read their labels.
    play: Callable[[Model, OperatingPoint, Cohort], Episodes] = play_blind
    upper_bound: bool = False
    refers: bool = False  # it can refer a patient, whatever the catalogue says
    orders_tests: bool = True  # false for usual care, which has only the recorded results
    takes_unconfirmed: bool = False  # if false, missing diagnoses are filled in before it is fitted
    protocol: Protocol | None = None  # the written protocol that it follows, if it learns none

    def prepared(self, task: Task) -> Task:
        """The task with a catalogue that allows this method's answers."""
        if not self.refers or task.cohort.catalogue.has_dispositions:
            return task
        catalogue = task.cohort.catalogue.model_copy(update={"referrals": True})
        return replace(task, cohort=replace(task.cohort, catalogue=catalogue))


def as_model(task: Task, fitted: Fitted) -> Model:
    """A bare model that can be played, with no summaries or evaluation yet."""
    return Model(
        task.cohort.catalogue,
        fitted.classifier,
        fitted.points,
        default_error_price=fitted.points[0].error_price,
        max_tests=task.max_tests,
    )
