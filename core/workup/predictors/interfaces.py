"""What a classifier and a policy must offer to the decision step.

Shapes: n patients, F findings, T tests, K diagnoses. A part that can be saved is a frozen
dataclass of arrays, plain values, tuples and other parts, with a `kind`: see `model/kinds.py`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from workup.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from workup.predictors.options import Options
    from workup.predictors.plan import Plan


class Classifier(Protocol):
    kind: ClassVar[str]

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        """(n, D) scores from (n, F) findings. NaN marks what is not known, in both.

        `unreported` marks the findings that may yet come, which must not be read as blanks.
        """

    def predict(self, scores: Floats) -> Floats:
        """(n, K) probabilities of the diagnoses."""


@dataclass(frozen=True)
class Graph:
    """Sets of tests, and the steps between them. Node 0 is the root; parents come first."""

    kind: ClassVar[str] = "graph"

    sets: Bools  # (N, T)
    parent: Ints  # (E,), ascending
    test: Ints  # (E,): the test ordered, or the first of a round
    child: Ints  # (E,)
    rounds: Bools | None = None  # (E, T): only if an edge can order several tests

    @property
    def ordered(self) -> Bools:
        """(E, T): the tests that each edge orders."""
        if self.rounds is not None:
            return self.rounds
        single: Bools = self.test[:, None] == np.arange(self.sets.shape[1])
        return single

    def edges_of(self, node: int) -> slice:
        return slice(*np.searchsorted(self.parent, (node, node + 1)))


class Policy(Protocol):
    """A policy that scores tests gets `plan` from `ScoringPolicy`."""

    kind: ClassVar[str]

    @property
    def graph(self) -> Graph | None:
        """The pathway that `Plan.node` numbers, if the method has one."""

    def plan(self, options: "Options") -> "Plan":
        """Plan from any state. The decision step then enforces the catalogue's rules."""
