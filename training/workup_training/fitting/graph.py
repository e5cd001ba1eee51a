"""Represents sets of tests as integer bitmasks, and builds a `Graph` from them.

Each test has one bit, in catalogue order.
"""

from collections.abc import Iterable

import numpy as np

from workup.arrays import Bools
from workup.predictors import Graph

TestSet = int
Edge = tuple[TestSet, int, TestSet]  # parent, test, child


def as_mask(tests: TestSet, count: int) -> Bools:
    raw = np.frombuffer(tests.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(raw, count=count, bitorder="little").astype(bool)


def as_set(mask: Bools) -> TestSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def parents_first(sets: Iterable[TestSet]) -> list[TestSet]:
    return sorted(sets, key=lambda tests: (tests.bit_count(), tests))


def build_graph(
    sets: Iterable[TestSet], edges: Iterable[Edge], count: int
) -> tuple[Graph, list[TestSet], list[Edge]]:
    """Build the `Graph` over `count` tests. Also return its sets and edges in the graph's order."""
    nodes = parents_first(sets)
    number = {tests: node for node, tests in enumerate(nodes)}
    ordered = sorted(edges, key=lambda edge: (number[edge[0]], edge[1]))
    table = np.array([(number[a], test, number[b]) for a, test, b in ordered], int).reshape(-1, 3)
    masks = np.array([as_mask(tests, count) for tests in nodes])
    return Graph(masks, *map(np.ascontiguousarray, table.T)), nodes, ordered
