"""Which tests have a result that would end a patient's doubt, found by trying their results."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import Referral
from workup.decision import Decisions, State
from workup.model import FindingReference, Model

# At most this many combinations of a test's results are tried: half usual, and half extreme.
_MOST_RESULTS = 128


@dataclass(frozen=True)
class Settling:
    """What each test could do for one patient who is too doubtful to diagnose. Arrays are (T,)."""

    can_settle: Bools  # some result of this test alone would allow a diagnosis
    gain: Floats  # the fall in the expected cost of the answer, in error prices


@dataclass(frozen=True)
class _Results:
    """A test's possible results, within the range seen in training, and how common each was."""

    values: Floats  # (results, the test's findings)
    shares: Floats


def settling_of(
    model: Model, referral: Referral | None, state: State, decisions: Decisions
) -> Settling | None:
    """Which tests could settle the patient. None unless the work-up ends in doubt."""
    ends_in_doubt = decisions.test[0] < 0 and decisions.doubtful[0]
    if referral is None or not ends_in_doubt or decisions.plan.route is not None:
        return None
    options, count = decisions.options, len(model.catalogue.tests)
    settling = Settling(np.zeros(count, bool), np.zeros(count))
    tried = {test: r for test, r in _results_of(model).items() if not options.done[0, test]}
    if not tried:
        return settling
    owner = np.repeat(list(tried), [len(results.shares) for results in tried.values()])
    values = np.repeat(options.values, len(owner), axis=0)
    filled = owner[:, None] == model.rules.test_of_column
    values[filled] = np.concatenate([results.values.ravel() for results in tried.values()])
    unreported = None if state.unreported is None else state.unreported & ~filled
    after = model.classifier.predict(model.classifier.encode(values, unreported))
    diagnosis, doubtful = referral.answers(after)
    # (results, K): what each result saves on a referral, if the patient has each diagnosis.
    saved = np.where(doubtful[:, None], 0.0, referral.costs - referral.losses.T[diagnosis])
    for test, results in tried.items():
        rows = owner == test
        settling.can_settle[test] = not doubtful[rows].all()
        # By Bayes' rule, P(result | diagnosis) is proportional to this.
        likelihood = results.shares[:, None] * after[rows] + 1e-300
        expected = (likelihood * saved[rows]).sum(axis=0) / likelihood.sum(axis=0)
        settling.gain[test] = options.probabilities[0] @ expected
    return settling


@lru_cache(maxsize=32)
def _results_of(model: Model) -> dict[int, _Results]:
    """The possible results of each test, leaving out tests that no training patient had."""
    described, found = model.reference.get("findings", {}), {}
    for index, test in enumerate(model.catalogue.tests):
        grids = [_grid(described.get(column)) for column in test.columns]
        if not all(np.isnan(values).all() for values, _ in grids):
            found[index] = _combined(grids)
    return found


def _grid(seen: FindingReference | None) -> tuple[Floats, Floats]:
    """One finding's values and their shares: each level, or each bin's middle and both ends."""
    if not seen or not seen["patients"]:
        return np.array([np.nan]), np.ones(1)
    if "levels" in seen:
        values, shares = np.arange(len(seen["levels"]), dtype=float), np.array(seen["shares"])
    else:
        middles = map(np.mean, pairwise([seen["low"], *seen["edges"], seen["high"]]))
        values = np.array([seen["low"], *middles, seen["high"]])
        shares = np.array([1 / seen["patients"], *seen["shares"], 1 / seen["patients"]])
    return values[shares > 0], shares[shares > 0] / shares.sum()


def _combined(grids: list[tuple[Floats, Floats]]) -> _Results:
    if math.prod(len(values) for values, _ in grids) <= _MOST_RESULTS:
        values, shares = (np.array(list(product(*part))) for part in zip(*grids, strict=True))
        return _Results(values, shares.prod(axis=1))
    rng, half = np.random.default_rng(0), _MOST_RESULTS // 2
    usual = np.column_stack([rng.choice(values, half, p=shares) for values, shares in grids])
    extreme = np.column_stack([rng.choice(values[[0, -1]], half) for values, _ in grids])
    # All the extreme results together count as much as one usual result.
    return _Results(np.vstack([usual, extreme]), np.repeat([1.0, 1 / half], half))
