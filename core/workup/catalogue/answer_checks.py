"""The checks before an answer is given: red flags, and the tests that a diagnosis requires."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue.rules import Rules


@dataclass(frozen=True)
class FinalChecks:
    """The red flags and required tests of n patients, if each were to stop now.

    Training and the decision step both use these checks.
    """

    flags: Bools  # (n, red flags): the flags that hold
    for_flags: Bools  # (n, T): tests to order, since they could exclude a red flag
    required: Bools  # (n, T): tests that the diagnosis requires and that have no result
    unchecked: Bools  # (n, T): tests needed by an undecided red flag that blocks a rule-out

    def owed(self, rules: Rules, done: Bools, lost: Bools) -> Bools:
        """(n, T): the tests that must be done before stopping, with their prerequisites."""
        return rules.with_prerequisites((self.for_flags | self.required) & ~lost, done | lost)

    def take(self, rows: Rows) -> "FinalChecks":
        return FinalChecks(*(part[rows] for part in vars(self).values()))


def judge_red_flags(rules: Rules, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
    """Two (n, red flags) masks: the flags that hold, and the flags that are still undecided."""
    held = np.ones((len(values), len(rules.red_flags)), bool)
    excluded = np.zeros_like(held)
    for flag, checks in enumerate(rules.red_flags):
        for check in checks:
            met, unmet = check.judge(values, bounds)
            held[:, flag] &= met
            excluded[:, flag] |= unmet
    return held, ~(held | excluded)


def final_checks(
    rules: Rules,
    values: Floats,
    bounds: Ints | None,
    lost: Bools,
    diagnosis: Ints,
    doubtful: Bools,
) -> FinalChecks:
    """Find the tests that red flags and the diagnosis require before each patient can stop.

    `lost` marks the unobtainable tests. No test is required of a `doubtful` patient. Every
    diagnosis but `positive` counts as a rule-out.
    """
    done = rules.tests_with(~np.isnan(values))
    held, undecided = judge_red_flags(rules, values, bounds)
    undecided &= rules.must_exclude & (~doubtful & (diagnosis != rules.positive))[:, None]
    for_flags, unchecked = np.zeros((2, *done.shape), bool)
    for checks, waiting in zip(rules.red_flags, undecided.T, strict=True):
        if not waiting.any():
            continue
        # One failed condition excludes the flag, so its tests are tried one by one, cheapest first.
        unasked = waiting.copy()
        for check in sorted(checks, key=rules.price_of):
            behind = rules.tests_with(check.unsettled(values, bounds)) & waiting[:, None]
            unchecked |= behind
            asks = behind & ~(done | lost) & unasked[:, None]
            for_flags |= asks
            unasked &= ~asks.any(axis=1)
    required = rules.diagnosis_requires[diagnosis] & ~done & ~doubtful[:, None]
    return FinalChecks(held, for_flags, required, unchecked)
