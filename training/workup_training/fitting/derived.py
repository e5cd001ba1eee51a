"""The derived findings that a classifier learns from, and the tests that they wait for."""

import numpy as np

from workup.arrays import Bools, Ints
from workup.catalogue import Catalogue, Program, Rules


def derived_programs(catalogue: Catalogue) -> tuple[Program, ...]:
    """The catalogue's formulas, and the change at each repeat that none of them describes.

    A change that is small beside the level would be lost between two ranked scores.
    """
    described = [set(formula.inputs) for formula in catalogue.formulas.values()]
    pairs = (
        (catalogue.column_index[name], catalogue.column_index[repeat.of])
        for name, repeat in catalogue.repeats.items()
        if not catalogue.is_category(name)
    )
    return catalogue.programs + tuple(
        (("finding", later), ("finding", earlier), ("-", 2))
        for later, earlier in pairs
        if {later, earlier} not in described
    )


def last_tests(rules: Rules, behind: Bools) -> Ints:
    """For each row of (n, T) tests, the one that is likely to be ordered last."""
    order = np.lexsort((rules.cost, rules.leads.sum(axis=0), ~rules.root))[::-1]
    return np.asarray(order[behind[:, order].argmax(axis=1)])
