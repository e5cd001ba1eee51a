"""What the catalogue demands before an answer stands: red flags, and a diagnosis's own tests."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints, Rows
from workup.catalogue.rules import Rules


@dataclass(frozen=True)
class FinalChecks:
    """For n patients, if each were to stop now. Training and the decision step share it."""

    flags: Bools  # (n, red flags): those that hold
    for_flags: Bools  # (n, T): tests to order, since they could exclude a red flag
    required: Bools  # (n, T): tests that the diagnosis requires and that have no result
    unchecked: Bools  # (n, T): tests behind a red flag that bars a rule-out and is still open

    def owed(self, rules: Rules, done: Bools, lost: Bools) -> Bools:
        """(n, T): the tests to be had before stopping, with those that they wait for."""
        return rules.with_prerequisites((self.for_flags | self.required) & ~lost, done | lost)

    def take(self, rows: Rows) -> "FinalChecks":
        return FinalChecks(*(part[rows] for part in vars(self).values()))


def judge_red_flags(rules: Rules, values: Floats, bounds: Ints | None) -> tuple[Bools, Bools]:
    """(n, red flags) each: those that hold, and those that are neither shown nor excluded."""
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
    """`lost` marks the tests that cannot be had. Nothing is demanded of a `doubtful` patient.

    Every diagnosis but `positive` counts as a rule-out.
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
