"""The best fixed panel: the same tests for everyone. A pathway has to beat it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats
from workup.model import OperatingPoint
from workup.predictors import Choice, Options, Unexplained
from workup_training.fitting import Fitted, Target, Task, TestSet
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.pathway import Sample

# These bound the time that selection takes, and were chosen by hand.
_PATIENTS, _LARGEST = 4000, 24
_RETRIED = 6  # tests whose gain is measured afresh at each step


@dataclass(frozen=True)
class Panel(Unexplained):
    """Orders the marked tests, in catalogue order or, given turnarounds, in one round."""

    kind: ClassVar[str] = "panel"

    tests: Bools

    def choose(self, options: Options) -> Choice:
        worth = np.broadcast_to(np.where(self.tests, 1.0, -np.inf), options.done.shape)
        return Choice(worth, np.full(len(worth), -1), worth > 0)


def fit_panel(task: Task) -> Fitted:
    fit = fit_classifier(task)
    points = (
        OperatingPoint(target.error_price, target.losses, Panel(tests))
        for target, tests in zip(task.targets, best_panels(task, fit), strict=True)
    )
    return Fitted(fit.served, tuple(points))


def best_panels(task: Task, fit: CrossFit) -> list[Bools]:
    """For each target, the (T,) panel from forward selection with the best out-of-fold return."""
    rows = np.random.default_rng([task.seed, 4]).permutation(len(task.cohort))[:_PATIENTS]
    sample = Sample.of(task, fit, np.sort(rows))
    with threadpool_limits(1):
        met = sorted({tests for power in (0.0, 0.5, 1.0) for tests in _forward(sample, power)})
        best = [
            min(met, key=lambda tests: panel_cost(sample, target, tests)) for target in task.targets
        ]
    return [sample.mask(tests) for tests in best]


def _forward(sample: Sample, power: float) -> list[TestSet]:
    """Add tests by Brier gain over price to the `power`. Returns every set on the way."""
    path = [sample.root]
    merit: Floats = np.full(len(sample.rules.cost), np.inf)
    while len(path) <= _LARGEST and len(candidates := sample.next_tests(path[-1])):
        # A test's gain seldom rises as others are added, so only the leaders are measured again.
        ranked = candidates[np.argsort(-merit[candidates], kind="stable")]
        fresh = ranked[: max(_RETRIED, np.isinf(merit[ranked]).sum())]
        before, prices = _brier(sample, path[-1]), sample.prices(sample.mask(path[-1]))
        for test in fresh:
            gain = before - _brier(sample, sample.after(path[-1], test))
            merit[test] = gain / (prices[test] + 1e-9) ** power
        path.append(sample.after(path[-1], fresh[merit[fresh].argmax()]))
    return path


def _brier(sample: Sample, tests: TestSet) -> float:
    probabilities = sample.probabilities(tests)
    right = probabilities[np.arange(len(sample)), sample.labels]
    return float(((probabilities**2).sum(axis=1) - 2 * right).mean())


def panel_cost(sample: Sample, target: Target, tests: TestSet) -> float:
    probabilities, chosen = sample.probabilities(tests), np.flatnonzero(sample.mask(tests))
    stop, rules = sample.stop(tests, target.losses, sample.referral(target)), sample.rules
    guess, errors = stop.answer, sample.blended_truth(probabilities, slice(None)) @ stop.losses
    bill = rules.spend(chosen[None])[0] + rules.burden[chosen].sum()
    bill += rules.waiting_for(sample.mask(tests))
    if stop.owed is not None:
        bill += stop.owed.mean(axis=0) @ sample.prices(sample.mask(tests))
    return float(errors[np.arange(len(guess)), guess].mean() + bill / target.error_price)
