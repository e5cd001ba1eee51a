"""What a classifier and a policy must offer to the decision step.

Shapes: n patients, F findings, T tests, K diagnoses. A part that can be saved is a frozen
dataclass of arrays, plain values, tuples and other parts, with a `kind`: see `model/kinds.py`.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, Rows
from workup.predictors.prerequisites import PrerequisiteChains
from workup.predictors.round_costs import RoundPrices
from workup.protocol import Route


class Classifier(Protocol):
    kind: ClassVar[str]

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        """(n, D) scores from (n, F) findings. NaN marks what is not known, in both.

        `unreported` marks the findings that may yet come, which must not be read as blanks.
        """

    def predict(self, scores: Floats) -> Floats:
        """(n, K) probabilities of the diagnoses."""


@dataclass(frozen=True)
class RemainingBudget:
    """What is left of each patient's budget, in the catalogue's currency."""

    left: Floats  # (n,), less the price of the tests on order
    bills: Floats  # (n, T): what each test would take from it
    discounts: Floats  # (T, T): [a, b] is the price of b once a is paid for

    @property
    def affords(self) -> Bools:
        return self.bills <= self.left[:, None] + TIE

    def take(self, rows: Rows) -> Self:
        return replace(self, left=self.left[rows], bills=self.bills[rows])

    def after(self, tests: Ints) -> Self:
        left = np.maximum(self.left - self.bills[np.arange(len(tests)), tests], 0.0)
        return replace(self, left=left, bills=np.minimum(self.bills, self.discounts[tests]))


@dataclass(slots=True)
class View:
    """What a policy may see of a batch of patients."""

    classifier: Classifier
    losses: Floats  # (K, K), [true, predicted], in error prices
    values: Floats  # (n, F)
    scores: Floats  # (n, D), from `classifier.encode`
    probabilities: Floats  # (n, K)
    done: Bools  # (n, T)
    paid: Bools  # (n, T)
    allowed: Bools  # (n, T): may be recommended now
    lost: Bools  # (n, T): not done, and cannot be had
    prices: Floats  # (n, T): price, burden and wait, in error prices; 0 if a rule demands it
    last: Ints  # (n,): the test done most recently, or -1
    chains: PrerequisiteChains | None = None  # only if some test waits for another
    budget: RemainingBudget | None = None  # only under a budget
    rounds: RoundPrices | None = None  # only if waiting has a price
    route: Route | None = None  # only if the policy is a protocol
    # Set when nothing will be ordered, and the question is whether a test would have been worth
    # its price if a rule had not barred it, or if the limit on tests had not been reached.
    what_if: Literal["not_barred", "no_limit"] | None = None

    def take(self, rows: Rows) -> Self:
        return type(self)(
            self.classifier,
            self.losses,
            self.values[rows],
            self.scores[rows],
            self.probabilities[rows],
            self.done[rows],
            self.paid[rows],
            self.allowed[rows],
            self.lost[rows],
            self.prices[rows],
            self.last[rows],
            self.chains and self.chains.take(rows),
            self.budget and self.budget.take(rows),
            self.rounds and self.rounds.take(rows),
            self.route and self.route.take(rows),
            self.what_if,
        )


@dataclass(slots=True)
class Choice:
    """A policy's preferences. The best allowed test is ordered if its worth is above zero."""

    worth: Floats  # (n, T): value over stopping, net of price; -inf where not considered
    node: Ints  # (n,): the node whose rule was followed exactly, or -1 off the pathway
    # (n, T): tests to order with the best one. The decision step drops any that it must.
    together: Bools | None = None

    def tests(self, allowed: Bools) -> Ints:
        """(n,): the test to order, or -1. Ties go to stopping, then to catalogue order."""
        worth = np.where(allowed, self.worth, -np.inf)
        best = worth.max(axis=1, keepdims=True)
        return np.where(best[:, 0] > TIE, (worth >= best - TIE).argmax(axis=1), -1)


@dataclass(frozen=True)
class Outlook:
    """What each patient can expect of each test, for the explanation. NaN where not estimated."""

    gain: Floats  # (n, T): expected fall in error cost before the test's price, in error prices
    change: Floats  # (n, T): the chance that the diagnosis ends up different
    follows: Bools  # (n, T): nearly everyone who is sent for the advised test goes on to these

    def take(self, rows: Rows) -> Self:
        return type(self)(self.gain[rows], self.change[rows], self.follows[rows])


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
    kind: ClassVar[str]

    @property
    def graph(self) -> Graph | None:
        """The pathway that `Choice.node` numbers, if the method has one."""

    def choose(self, view: View) -> Choice:
        """Must answer from any state. The decision step enforces budgets and rules."""

    def outlook(self, view: View, advised: Ints) -> Outlook | None:
        """None if the method's scores are not expected gains. `advised` is a test or -1 each."""


class Unexplained:
    """The base of a policy that has no graph, and whose scores are not expected gains."""

    graph: ClassVar[None] = None

    def outlook(self, view: View, advised: Ints) -> None:
        return None
