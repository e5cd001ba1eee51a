"""The default policy where waiting has a price: each edge orders a round of tests."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.predictors.interfaces import Choice, Outlook, View
from workup.predictors.navigator import Navigator
from workup.predictors.pathway import Pathway, rule_terms
from workup.predictors.round_costs import RoundPrices

_LARGEST_ROUND = 12  # off the pathway
# Off the pathway, a test joins a round only if the wait that it shares is worth this much of its
# price. Otherwise it is better ordered later, for those who still need it. Chosen by hand.
_WAIT_SAVED = 0.5


@dataclass(frozen=True)
class RoundPathway(Pathway):
    """A patient off the pathway borrows the rule of the largest node whose tests are done or
    lost, for the rounds that are wholly open to them. Where that orders nothing, the navigator
    puts a round together.
    """

    kind: ClassVar[str] = "round_pathway"

    def _add_own_rule(
        self, outlook: Outlook, view: View, information: Floats, advised: Ints
    ) -> None:
        choice, expected = self._plan(view)
        tests = choice.tests(view.allowed)
        rows = np.flatnonzero(tests >= 0)
        outlook.gain[rows, tests[rows]], outlook.change[rows, tests[rows]] = expected[rows].T

    def _choose(self, view: View) -> Choice:
        return self._plan(view)[0]

    def _plan(self, view: View) -> tuple[Choice, Floats]:
        """The choice, with the (n, 2) gain and chance of change of its round."""
        prices, graph, rows = _prices_of(view), self.graph, np.arange(len(view.done))
        terms, had = rule_terms(view, self.referral), view.done | graph.sets[0]
        node, gains = self._largest_within(had), self._gains_of_edges(terms)
        edge, worth = self._best_edge(node, gains, prices, None)
        on_pathway = (had == graph.sets[node]).all(axis=1) & ~(view.lost @ graph.sets[0])
        on_pathway &= (worth <= TIE) | ~(self._rounds[edge] & view.lost).any(axis=1)
        if not on_pathway.all():
            passed = had | view.lost
            borrowed = self._best_edge(self._largest_within(passed), gains, prices, passed)
            edge, worth = (
                np.where(on_pathway, a, b) for a, b in zip((edge, worth), borrowed, strict=True)
            )
        ordered = self._rounds[edge] & (worth > TIE)[:, None]
        expected = np.zeros((len(rows), 2))
        if len(graph.test):
            expected[:, 0] = (self.gains[edge] * terms).sum(axis=1)
            expected[:, 1] = (self.changes[edge] * terms).sum(axis=1)
        ruled = (ordered & view.allowed).any(axis=1)
        if view.chains is not None and len(graph.test):
            test = graph.test[edge]
            opened = view.chains.leads[test] & (ordered.sum(axis=1) == 1)[:, None]
            futile = self._futile(view, opened, graph.parent[edge], test)
            ruled, on_pathway = ruled & ~futile, on_pathway & ~futile
        ends = on_pathway if self.hands_over is None else on_pathway & ~self.hands_over[node]
        if len(off := np.flatnonzero(~ruled & ~ends)):
            ordered[off], worth[off], expected[off] = navigator_round(
                self.navigator, view.take(off)
            )
            on_pathway[off] &= worth[off] <= TIE
        first = np.full(view.prices.shape, -np.inf)
        first[rows, (ordered & view.allowed).argmax(axis=1)] = worth
        return Choice(first, np.where(on_pathway, node, -1), ordered), expected

    def _best_edge(
        self, node: Ints, gains: Floats, prices: RoundPrices, passed: Bools | None
    ) -> tuple[Ints, Floats]:
        """Each patient's best edge at `node` that has no `passed` test, and its worth."""
        edges, rows = self._edge_slots[node], np.arange(len(node))
        rounds = self._rounds[edges]
        worth = gains[rows[:, None], edges] - prices.beyond_owed(rounds)
        if passed is not None:
            worth[(rounds & passed[:, None]).any(axis=2)] = -np.inf
        best = first_best(worth)
        return edges[rows, best], worth[rows, best]

    @cached_property
    def _edge_slots(self) -> Ints:
        """Each node's edges, padded to one length with -1."""
        parent = self.graph.parent
        slot = np.arange(len(parent)) - np.searchsorted(parent, parent)
        edges = np.full((len(self.graph.sets), slot.max(initial=0) + 1), -1)
        edges[parent, slot] = np.arange(len(parent))
        return edges

    @cached_property
    def _rounds(self) -> Bools:
        """(E + 1, T): each edge's tests, then none for the padding's edge, -1."""
        return np.vstack([self.graph.ordered, np.zeros_like(self.graph.sets[0])])


def navigator_round(navigator: Navigator, view: View) -> tuple[Bools, Floats, Floats]:
    """A round for each patient, its (n,) worth over stopping, and its (n, 2) gain and change.

    It starts with the navigator's next test, and grows by the test that adds most.
    """
    prices, rows = _prices_of(view), np.arange(len(view.done))
    information = navigator.information(view)
    first, expected = navigator.propose(view, information)
    alone = expected[:, 0] - view.prices[rows, first]
    ordered = (prices.due | (first[:, None] == np.arange(view.done.shape[1]))) & view.allowed
    for size in range(_LARGEST_ROUND):
        learnt = (information * ordered).sum(axis=1, keepdims=True)
        gains = navigator.gains_alone(view, np.hstack([learnt, learnt + information]))
        wait = (ordered * prices.waits).max(axis=1, keepdims=True)
        shares_sample = ordered @ (prices.earlier | prices.earlier.T)
        price = (prices.prices - prices.savings * shares_sample) * ~prices.owed
        added = gains[:, 1:] - gains[:, :1] - price - np.maximum(prices.waits - wait, 0)
        joins = view.allowed & ~ordered & (added > TIE)
        joins &= np.minimum(prices.waits, wait) >= np.maximum(_WAIT_SAVED * price, TIE)
        growing = np.flatnonzero(joins.any(axis=1))
        if not len(growing) or size == _LARGEST_ROUND - 1:
            break
        ordered[growing, first_best(np.where(joins, added, -np.inf))[growing]] = True
    worth = np.maximum(alone, gains[:, 0] - prices.beyond_owed(ordered[:, None])[:, 0])
    expected[:, 0] = np.maximum(expected[:, 0], gains[:, 0])
    return ordered, np.where(ordered.any(axis=1), worth, -np.inf), expected


def _prices_of(view: View) -> RoundPrices:
    if view.rounds is None:
        raise ValueError("A pathway in rounds needs a catalogue that puts a price on waiting.")
    return view.rounds
