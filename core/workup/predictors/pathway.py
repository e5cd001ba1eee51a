"""The default policy: a small graph of test sets, with a navigator for those who leave it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.catalogue import Referral
from workup.predictors.budget import BudgetPlans, plan_budgets
from workup.predictors.interfaces import Choice, Graph, Outlook, RemainingBudget, View
from workup.predictors.navigator import Navigator
from workup.predictors.referral_gains import SEPARATIONS, referral_gains
from workup.predictors.uncertainty import doubt_terms


@dataclass(frozen=True)
class Pathway:
    """Each edge has a linear rule on `rule_terms` for the gain of taking it.

    A patient off the pathway borrows the rule of the largest node whose tests they have had,
    applied to all that is known of them, and skips a test that cannot be had. Where that orders
    nothing, the navigator decides.
    """

    kind: ClassVar[str] = "pathway"

    graph: Graph
    gains: Floats  # (E, terms), in error prices
    changes: Floats  # (E, terms): the chance of ending with another diagnosis
    follows: Bools  # (N, T): tests that nearly everyone at the node goes on to need
    navigator: Navigator
    hands_over: Bools | None = None  # (N,): where the rule orders nothing, the navigator decides
    # Off the pathway, the navigator must confirm a prerequisite. None in models of workup 0.1.0.
    confirms_prerequisites: bool | None = None

    @property
    def referral(self) -> Referral | None:
        """The referral that the rules were trained for."""
        return self.navigator.referral

    def choose(self, view: View) -> Choice:
        if view.what_if is not None:
            # No node has an edge past the limit on tests, so only the navigator can say.
            past_limit = view.what_if == "no_limit"
            worth = self.navigator.worth(view) if past_limit else self._worth_by_earlier_nodes(view)
            return Choice(worth, np.full(len(worth), -1))
        choice = self._choose(view)
        if view.budget is None:
            return choice
        plans = self._plans(view, view.budget, choice)
        rows = plans.rows[plans.replaced]
        choice.worth[rows], choice.node[rows] = -np.inf, -1
        choice.worth[rows, plans.first[plans.replaced]] = plans.worth[plans.replaced]
        if choice.together is not None:
            choice.together[plans.rows] &= plans.tests
        return choice

    def outlook(self, view: View, advised: Ints) -> Outlook:
        information = self.navigator.information(view)
        alone = self.navigator.gains_alone(view, information)
        outlook = Outlook(alone.copy(), np.full(alone.shape, np.nan), np.zeros_like(view.done))
        self._add_own_rule(outlook, view, information, advised)
        if view.budget is None:
            return outlook
        plans = self._plans(view, view.budget, self._choose(view))
        if len(rows := plans.rows[plans.replaced]):
            tests = plans.first[plans.replaced]
            only = tests[:, None] == np.arange(alone.shape[1])
            _, expected = self.navigator.propose(
                replace(view.take(rows), allowed=only, chains=None), information[rows]
            )
            outlook.gain[rows], outlook.change[rows] = alone[rows], np.nan
            outlook.gain[rows, tests] = plans.worth[plans.replaced] + view.prices[rows, tests]
            outlook.change[rows, tests], outlook.follows[rows] = expected[:, 1], False
        return outlook

    def _add_own_rule(
        self, outlook: Outlook, view: View, information: Floats, advised: Ints
    ) -> None:
        """Puts what the rule that each patient follows expects in place of the rough estimates."""
        graph, gain, change = self.graph, outlook.gain, outlook.change
        terms = rule_terms(view, self.referral)
        node, worth, on_pathway, off_pathway = self._locate(view, terms)
        if len(rows := np.flatnonzero(off_pathway)):
            tests, expected = self.navigator.propose(view.take(rows), information[rows])
            gain[rows, tests], change[rows, tests] = expected.T
        rows, edges = np.nonzero((node[:, None] == graph.parent) & ~off_pathway[:, None])
        tests = graph.test[edges]
        ruled = (self.gains[edges] * terms[rows]).sum(axis=1)
        change[rows, tests] = (self.changes[edges] * terms[rows]).sum(axis=1)
        # An edge's gain includes the tests after it. A runner-up is shown with its own gain only.
        chosen = tests == first_best(np.where(view.allowed, worth, -np.inf))[rows]
        chosen &= worth[rows, tests] > TIE
        gain[rows, tests] = np.where(chosen, ruled, np.minimum(ruled, gain[rows, tests]))
        taken = (tests == advised[rows]) & on_pathway[rows]
        outlook.follows[rows[taken]] = self.follows[graph.child[edges[taken]]]
        at_root = graph.sets[0, advised] & on_pathway & ~off_pathway
        outlook.follows[at_root] = self.follows[0] | graph.sets[0]

    def _choose(self, view: View) -> Choice:
        node, worth, on_pathway, off_pathway = self._locate(view, rule_terms(view, self.referral))
        if off_pathway.all():
            worth = self.navigator.worth(view)
        elif off_pathway.any():
            worth[off_pathway] = self.navigator.worth(view.take(np.flatnonzero(off_pathway)))
        # A patient who is handed over leaves the pathway only if the navigator orders a test.
        on_pathway &= ~off_pathway | (worth.max(axis=1) <= TIE)
        return Choice(worth, np.where(on_pathway, node, -1))

    def _plans(self, view: View, budget: RemainingBudget, choice: Choice) -> BudgetPlans:
        ahead = self._may_follow(choice)
        if self.hands_over is not None:
            ahead |= self.hands_over.any()
        return plan_budgets(self.navigator, view, budget, choice.tests(view.allowed), ahead)

    def _may_follow(self, choice: Choice) -> Bools:
        """On the pathway, a budget matters only if it costs the patient one of the tests ahead."""
        ahead: Bools = self._ahead[choice.node] | (choice.node < 0)[:, None]
        return ahead

    def _locate(self, view: View, terms: Floats) -> tuple[Ints, Floats, Bools, Bools]:
        """Each patient's nearest node, and the (n, T) worth of the tests by its rule.

        Then two masks: who is exactly there and can obey the rule, and who needs the navigator.
        """
        # The decision step asks everyone for the root's tests, so they count as had.
        root = self.graph.sets[0]
        had, rows = view.done | root, np.arange(len(view.done))
        gains = self._gains_of_edges(terms)
        node, worth, best, wanted = self._nearest_rule(had, gains, view.prices)
        on_pathway = (had == self.graph.sets[node]).all(axis=1)
        if view.lost.any():
            blocked = wanted & view.lost[rows, best]
            on_pathway &= ~blocked & ~(view.lost @ root)
            if blocked.any():
                had |= view.lost & blocked[:, None]
                node, worth, best, wanted = self._nearest_rule(had, gains, view.prices)
        if view.chains is not None:
            futile = wanted & self._futile(view, view.chains.leads[best], node, best)
            on_pathway, wanted = on_pathway & ~futile, wanted & ~futile
        ends = on_pathway if self.hands_over is None else on_pathway & ~self.hands_over[node]
        return node, worth, on_pathway, ~(ends | (wanted & view.allowed[rows, best]))

    def _worth_by_earlier_nodes(self, view: View) -> Floats:
        """(n, T): each test's worth, by the last node on the patient's route with an edge for it.

        A patient who was barred from the test went on to nodes that have no rule for it.
        """
        graph, worth = self.graph, np.full(view.prices.shape, -np.inf)
        passed, gains = ~(~view.done @ graph.sets.T), rule_terms(view, self.referral) @ self.gains.T
        for edge, test in np.argwhere(graph.ordered):
            rows = passed[:, graph.parent[edge]]
            worth[rows, test] = gains[rows, edge]
        worth -= view.prices
        return worth

    def _futile(self, view: View, opened: Bools, node: Ints, test: Ints) -> Bools:
        """Patients for whom `test` is only a prerequisite of a test that they will not have.

        Its gain counts the tests after it, which may be done or lost, or no longer needed by a
        patient who came with other results.
        """
        ahead = self._ahead[node]
        futile: Bools = (opened & ahead & (view.done | view.lost)).sum(axis=1) > 0
        if self.confirms_prerequisites:
            futile |= (opened & ahead).any(axis=1) & (ahead & view.done).any(axis=1)
        if len(rows := np.flatnonzero(futile)):
            worth = self.navigator.worth(view.take(rows))
            futile[rows] = worth[np.arange(len(rows)), test[rows]] <= TIE
        return futile

    @cached_property
    def _ahead(self) -> Bools:
        """(N, T): the tests on some route from each node."""
        graph, ahead = self.graph, self.graph.sets.copy()
        for parent, child in zip(graph.parent[::-1], graph.child[::-1], strict=True):
            ahead[parent] |= ahead[child]
        return ahead & ~graph.sets

    def _nearest_rule(
        self, had: Bools, gains: Floats, prices: Floats
    ) -> tuple[Ints, Floats, Ints, Bools]:
        """The largest node within `had`, its tests' worth, the best test, and if that one pays."""
        node = self._largest_within(had)
        worth = gains[np.arange(len(node))[:, None], self._edge_for_test[node]] - prices
        top = worth.max(axis=1, keepdims=True)
        return node, worth, (worth >= top - TIE).argmax(axis=1), top[:, 0] > TIE

    def _gains_of_edges(self, terms: Floats) -> Floats:
        """(n, E + 1). The last column is that of edge -1, which stands for none."""
        gains = np.full((len(terms), len(self.gains) + 1), -np.inf)
        gains[:, :-1] = terms @ self.gains.T
        return gains

    def _largest_within(self, had: Bools) -> Ints:
        marks, needed = self._subset_test
        node: Ints = (had @ marks - needed).argmax(axis=1)
        return node

    @cached_property
    def _subset_test(self) -> tuple[Floats, Floats]:
        """(A, b) such that `had @ A - b` is a node's size if its tests are had, else below 0."""
        sets = self.graph.sets.astype(float)
        large = sets.shape[1] + 1
        return sets.T * (large + 1), large * sets.sum(axis=1)

    @cached_property
    def _edge_for_test(self) -> Ints:
        """(N, T): the edge by which each node orders each test, or -1."""
        edges = np.full(self.graph.sets.shape, -1)
        edges[self.graph.parent, self.graph.test] = np.arange(len(self.graph.test))
        return edges


def general_terms(probabilities: Floats, losses: Floats, referral: Referral | None) -> Floats:
    """(n, terms) that read only the probabilities. The first is doubt itself."""
    terms = doubt_terms(probabilities, losses)
    if referral is None:
        return terms
    return np.concatenate([terms, referral_gains(referral, probabilities, SEPARATIONS)], axis=1)


def rule_terms(view: View, referral: Referral | None = None) -> Floats:
    """(n, terms): the general terms, then doubt times each known score."""
    terms = general_terms(view.probabilities, view.losses, referral)
    scores = view.scores
    return np.concatenate([terms, np.where(scores == scores, scores, 0) * terms[:, :1]], axis=1)
