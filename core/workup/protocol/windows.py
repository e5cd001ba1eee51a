"""Finds the repeats that a protocol can only order after their windows have closed."""

from collections.abc import Iterator

import numpy as np

from workup.arrays import Bools
from workup.catalogue import Catalogue, Rules, Test
from workup.protocol.schema import Protocol


def late_repeats(protocol: Protocol, catalogue: Catalogue) -> Iterator[tuple[str, Test, float]]:
    """Yield (step, repeat, minutes) for each repeat that every route reaches too late.

    `minutes` is the shortest possible time since the earlier sample.
    """
    rules, names = Rules(catalogue), list(catalogue.test_index)
    # A clinical rule may order these tests sooner, or bar them, so their steps may take no time.
    by_rule = rules.root | rules.free | np.isin(names, [rule.test for rule in catalogue.must_order])
    uncertain = by_rule | np.array([bool(test.contraindicated_if) for test in catalogue.tests])
    at_once = ~rules.precedes[~rules.root].any(axis=0)
    # On entering each step: the tests that some route has ordered, and each sample's minimum age.
    first = next(iter(protocol.steps))
    maybe_had: dict[str, Bools] = {first: np.zeros(len(names), bool)}
    ages = {first: np.full(len(names), -np.inf)}
    for name in protocol.in_working_order():
        step, had = protocol.steps[name], maybe_had[name]
        ordered = rules.with_prerequisites(np.isin(names, step.order), np.zeros_like(had))
        new = ordered & ~had & ~uncertain
        first_round = rules.own_turnaround[new & at_once].max(initial=0)
        age = np.where(new & at_once, first_round, ages[name])
        for test in (catalogue.tests[index] for index in np.flatnonzero(new)):
            if test.repeats and test.after:
                minutes = float(age[catalogue.test_index[test.repeats]])
                if minutes > test.after[1]:
                    yield name, test, minutes
        wait = rules.own_turnaround[new].max(initial=0)
        age = np.where(new, np.maximum(age, rules.own_turnaround), ages[name] + wait)
        for onward in filter(None, (way.go for way in step.exits)):
            maybe_had[onward] = maybe_had.get(onward, had) | had | ordered
            ages[onward] = np.minimum(ages.get(onward, age), age)
