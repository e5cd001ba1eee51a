"""Measures what the navigator needs to compare whole sets of tests under a budget.

Its regressions are fitted to the tests that it would choose, which are mostly cheap. So they
underrate an expensive, decisive test, and ignore the overlap between tests.
"""

from dataclasses import replace

import numpy as np

from workup.arrays import Floats, Ints
from workup.predictors import Navigator
from workup_training.fitting import Target, answers, as_set
from workup_training.methods.pathway.sample import Sample

# All chosen by hand.
_NORMS = (1.0, 1.15, 1.3, 1.5, 1.75, 2.0, 2.5, 3.0)
_MEASURED_TESTS = 12  # corrections are measured for this many of the most informative tests
# This share of the largest gain is added to both the measured and the predicted gain, since the
# ratio of small gains is mostly noise.
_SHRINKAGE = 0.1


def for_budgets(navigator: Navigator, sample: Sample, target: Target) -> Navigator:
    """Add `norm` and `corrections`, measured at the root.

    They are not needed if prices are equal.
    """
    root = sample.mask(sample.root)
    prices, left = sample.prices(root), np.flatnonzero(~root)
    if len(set(prices[left])) < 2:
        return navigator
    before = sample.probabilities(sample.root)
    information = navigator.information_model.information(
        *sample.fit.shown(sample.rows, root), before
    )
    mean = information.mean(axis=0)
    best_value = left[np.argsort(-mean[left] / (prices[left] + 1e-9), kind="stable")]
    strongest = left[np.argsort(-mean[left], kind="stable")[:_MEASURED_TESTS]]
    predicted = navigator.gains_at(before, target.losses, information).mean(axis=0)[strongest]
    measured = np.array([_gain(sample, target, navigator, test) for test in strongest])
    prior, corrections = _SHRINKAGE * predicted.max() + 1e-9, np.ones(len(root))
    corrections[strongest] = ((measured + prior) / (predicted.clip(0) + prior)).clip(0.5, 2)
    return replace(navigator, norm=_norm(sample, information, best_value), corrections=corrections)


def _gain(sample: Sample, target: Target, navigator: Navigator, test: int) -> float:
    """How much the test lowers the mean error cost, by the probabilities after its result."""
    before, after = (sample.probabilities(sample.root | bit) for bit in (0, 1 << int(test)))
    old, new = (answers(each, target.losses, navigator.referral) for each in (before, after))
    costs, rows = sample.blended_truth(after, slice(None)) @ new.losses, np.arange(len(sample))
    return float((costs[rows, old.answer] - costs[rows, new.answer]).mean())


def _norm(sample: Sample, information: Floats, order: Ints) -> float:
    """The p for which the p-norm of single tests' information best predicts their joint value."""
    before, errors = sample.probabilities(sample.root), np.zeros(len(_NORMS))
    for tests in (order[:size] for size in (2, 4, 8) if size < 2 * len(order)):
        together = as_set(np.isin(np.arange(information.shape[1]), tests))
        moved = ((sample.probabilities(sample.root | together) - before) ** 2).sum(axis=1).mean()
        norms = (np.linalg.norm(information[:, tests], norm, axis=1).mean() for norm in _NORMS)
        errors += [(each - moved) ** 2 for each in norms]
    return _NORMS[errors.argmin()]
