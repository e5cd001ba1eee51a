"""Computes each patient's answer, under the catalogue's rules, if testing stopped now."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Referral, Rules, final_checks


@dataclass(frozen=True)
class Stop:
    """The result of stopping. Its A answers are the K diagnoses, then a referral if allowed."""

    losses: Floats  # (K, A), [true, answer], in error prices
    answer: Ints  # (n,)
    flagged: Bools | None = None  # (n,): a red flag ends the work-up here
    owed: Bools | None = None  # (n, T): tests that a rule demands before the answer stands
    steps: Bools | None = None  # (n, T): those of them that can be ordered now


def answers(probabilities: Floats, losses: Floats, referral: Referral | None) -> Stop:
    """The `Stop` given by the probabilities alone, before any clinical rule."""
    if referral is None:
        return Stop(losses, (probabilities @ losses).argmin(axis=1))
    diagnosis, doubtful = referral.answers(probabilities)
    with_referral = np.column_stack([losses, referral.costs]).astype(losses.dtype)
    return Stop(with_referral, np.where(doubtful, len(losses), diagnosis))


def known_after(
    rules: Rules, values: Floats, bounds: Ints | None, asked: Bools
) -> tuple[Floats, Bools, Bools]:
    """The values that the `asked` tests reveal, and (n, T) masks of the done and barred tests."""
    values = np.where(asked[..., rules.test_of_column], values, np.nan)
    done = rules.tests_with(~np.isnan(values))
    return values, done, rules.barred(values, bounds, done, asked & ~done)


def stop_after(
    rules: Rules,
    values: Floats,
    bounds: Ints | None,
    asked: Bools,
    probabilities: Floats,
    losses: Floats,
    referral: Referral | None,
) -> Stop:
    """Each patient's answer, red flags and required tests, if they stop after the `asked` tests.

    `asked` is (T,) or (n, T), and `probabilities` are those given its findings.
    """
    stop, refer = answers(probabilities, losses, referral), len(losses)
    if not rules.has_final_checks:
        return stop
    values, done, barred = known_after(rules, values, bounds, asked)
    lost, doubtful = barred & ~done, stop.answer == refer
    checks = final_checks(rules, values, bounds, lost, stop.answer % refer, doubtful)
    flagged: Bools = checks.flags.sum(axis=1) > 0
    owed = checks.owed(rules, done, lost) & ~flagged[:, None]
    answer = stop.answer
    if referral is not None:
        # A red flag is never costed above the answer that it replaces. Otherwise the search would
        # avoid a test for fear of what it might show.
        risks = probabilities @ stop.losses
        cheaper = risks[:, refer] < risks[np.arange(len(answer)), answer]
        unmet = (checks.required | checks.unchecked).any(axis=1) & ~owed.any(axis=1)
        answer = np.where(
            np.where(flagged, cheaper & (answer != rules.positive), unmet), refer, answer
        )
    return Stop(stop.losses, answer, flagged, owed, owed & rules.ready(asked))
