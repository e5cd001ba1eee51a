"""Training and decision times on spam, as ratios to scikit-learn within this run."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.pathway.peers import DIME_YARDSTICKS
from benchmarks.pathway.protocol import Setup, split, table
from workup.decision import State, decide, play
from workup.model import Model
from workup_training.describe import describe
from workup_training.fitting import Cohort, Task, as_model
from workup_training.methods.pathway import fit_pathway

_ROUNDS, _PATIENTS = 7, 100


def report(setup: Setup) -> str:
    if "spam" not in setup.sets:
        return "Needs the set spam."
    task, test = split(setup.data / "spam", fold=0)
    with threadpool_limits(1):
        model, training = _training(task, setup.data)
        rows = [training, *_decisions(model, task.cohort, test), _replay(model, task.cohort)]
    return table(["What", "Ours", "Compared with", "Ratio"], rows)


def yardstick(data: Path) -> float:
    """The processor seconds of one fit of boosted trees to four fifths of spam."""
    cohort = split(data / "spam", fold=0)[0].cohort
    booster = HistGradientBoostingClassifier(max_iter=300, early_stopping=False)
    with threadpool_limits(1):
        return _seconds(partial(booster.fit, cohort.values, cohort.labels))


def _training(task: Task, data: Path) -> tuple[Model, list[str]]:
    before, start = yardstick(data), time.process_time()
    model = describe(as_model(task, fit_pathway(task)), task.cohort)
    ours, unit = time.process_time() - start, min(before, yardstick(data))
    ratio = f"{ours / unit:.1f} yardsticks; DIME took {DIME_YARDSTICKS}"
    return model, ["Training at four prices", f"{ours:.1f} s", f"yardstick, {unit:.2f} s", ratio]


def _decisions(model: Model, cohort: Cohort, test: Cohort) -> list[list[str]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network = MLPClassifier((128, 64), max_iter=20).fit(cohort.values, cohort.labels)
    point, tests = model.points[2], np.arange(len(model.catalogue.tests))
    first = play(model, point, test.values[:1]).asked[0, 0]
    rows = []
    for name, refused in (("on", tests < 0), ("off", tests == first)):
        states = _states(model, test, refused)

        def ours(states: list[State] = states) -> None:
            for state in states:
                decide(model, point, state)

        def theirs(states: list[State] = states) -> None:
            for row in range(len(states)):
                network.predict_proba(cohort.values[row : row + 1])

        a, b = (seconds / len(states) * 1e6 for seconds in _alternately(ours, theirs))
        what = f"One decision, {name} the pathway"
        rows.append([what, f"{a:.0f} µs", f"MLP predict_proba, {b:.0f} µs", f"{a / b:.2f}"])
    return rows


def _states(model: Model, test: Cohort, refused: np.typing.NDArray[np.bool_]) -> list[State]:
    """Every state that the first test patients pass through, one patient each."""
    states: list[State] = []
    play(
        model,
        model.points[2],
        test.values[:_PATIENTS],
        unavailable=refused,
        watch=lambda rows, decisions: states.extend(
            State(options.values, options.lost, options.paid, options.last)
            for options in (decisions.options.take(np.array([row])) for row in range(len(rows)))
        ),
    )
    return states


def _replay(model: Model, cohort: Cohort) -> list[str]:
    def one_by_one() -> None:
        for row in range(_PATIENTS):
            play(model, model.points[2], cohort.values[row : row + 1])

    batch, single = _alternately(partial(play, model, model.points[2], cohort.values), one_by_one)
    fast, slow = len(cohort) / batch, _PATIENTS / single
    return [
        "Batch replay",
        f"{fast:,.0f} patients/s",
        f"one by one, {slow:,.0f}",
        f"{fast / slow:.0f}",
    ]


def _alternately(*jobs: Callable[[], object]) -> list[float]:
    """Median times from interleaved rounds, so that a busy machine slows all alike."""
    medians: list[float] = np.median(
        [[_seconds(job) for job in jobs] for _ in range(_ROUNDS)], axis=0
    ).tolist()
    return medians


def _seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start
