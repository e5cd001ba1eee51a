"""The default policy: a small graph of test sets, with a navigator for those who leave it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best, one_hot
from workup.catalogue import Referral
from workup.predictors.budget import BudgetPlans, plan_budgets
from workup.predictors.interfaces import Graph
from workup.predictors.navigator import Navigator, Proposal
from workup.predictors.options import Options
from workup.predictors.plan import Outlook
from workup.predictors.referral_gains import SEPARATIONS, referral_gains
from workup.predictors.round_costs import RoundPrices
from workup.predictors.scoring_policy import Choice, ScoringPolicy, best_test
from workup.predictors.uncertainty import doubt_terms


@dataclass(frozen=True, kw_only=True)
class _Place:
    """Where each of n patients is on the pathway, and the best edge from that node."""

    node: Ints
    edge: Ints  # the node's best edge, or -1 if it has none
    worth: Floats  # of that edge
    exact: Bools  # the patient is at that very node, and can obey its rule
    astray: Bools  # the node's rule neither orders nor stops, so the navigator decides


@dataclass(frozen=True)
class Pathway(ScoringPolicy):
    """Each edge orders a round, and has a linear rule on `rule_terms` for the gain of taking it.

    Where waiting has no price, every round is one test. A patient off the pathway borrows the rule
    of the largest node whose tests they have had, applied to all that is known of them, and skips
    a test that cannot be had. Where that orders nothing, the navigator decides.
    """

    kind: ClassVar[str] = "pathway"

    graph: Graph
    gains: Floats  # (E, terms), in error prices
    changes: Floats  # (E, terms): the chance of ending with another diagnosis
    follows: Bools  # (N, T): tests that nearly everyone at the node goes on to need
    navigator: Navigator
    hands_over: Bools | None = None  # (N,): where the rule orders nothing, the navigator decides
    # If set, a prerequisite is ordered off the pathway only if the navigator agrees. The oldest
    # models lack this field.
    confirms_prerequisites: bool | None = None

    @property
    def referral(self) -> Referral | None:
        """The referral settings that the pathway was trained for."""
        return self.navigator.referral

    def choose(self, options: Options) -> Choice:
        terms = rule_terms(options, self.referral)
        gains = _by_edge(self.gains, terms, -np.inf)
        place, everyone = self._locate(options, gains), np.arange(len(terms))
        changes = _by_edge(self.changes, terms, 0.0)
        proposal = Proposal(
            tests=self._rounds[place.edge] & (place.worth > TIE)[:, None],
            worth=place.worth.copy(),
            gain=gains[everyone, place.edge],
            change=changes[everyone, place.edge],
        )
        information = self._information(options, place)
        if len(rows := np.flatnonzero(place.astray)):
            astray = options if len(rows) == len(terms) else options.take(rows)
            own = self.navigator.next_round(astray, information[rows], self._round_prices(astray))
            proposal.tests[rows], proposal.worth[rows] = own.tests, own.worth
            proposal.gain[rows], proposal.change[rows] = own.gain, own.change
        # A patient handed to the navigator leaves the pathway only if it orders a test.
        node = np.where(place.exact & ~(place.astray & (proposal.worth > TIE)), place.node, -1)
        worth = np.where(proposal.tests, proposal.worth[:, None], -np.inf)
        choice = Choice(worth, node, proposal.tests)
        if options.explain:
            alone = self.navigator.gains_alone(options, information)
            outlook = self._outlook(options, place, proposal, alone, gains, changes)
            choice = replace(choice, outlook=outlook)
        if options.budget is not None:
            test, ahead = best_test(worth, options.allowed), self._may_follow(node)
            plans = plan_budgets(self.navigator, options, options.budget, information, test, ahead)
            self._keep_to(plans, choice, options, information)
        return choice

    def worth_past_limit(self, options: Options) -> Floats:
        # The graph has no edges beyond `max_tests`, so only the navigator can value another test.
        return self.navigator.worth(options)

    def worth_if_safe(self, options: Options) -> Floats:
        """(n, T): each test's worth, by the last node on the patient's route with an edge for it.

        A patient who was barred from the test went on to nodes that have no rule for it.
        """
        graph, worth = self.graph, np.full(options.prices.shape, -np.inf)
        passed, gains = (
            ~(~options.done @ graph.sets.T),
            rule_terms(options, self.referral) @ self.gains.T,
        )
        for edge, test in np.argwhere(graph.ordered):
            rows = passed[:, graph.parent[edge]]
            worth[rows, test] = gains[rows, edge]
        worth -= options.prices
        return worth

    def _locate(self, options: Options, gains: Floats) -> _Place:
        graph, root = self.graph, self.graph.sets[0]
        # The decision step asks everyone for the root's tests, so they count as done.
        had = options.done | root
        node, edge, worth = self._best_edge(options, gains, had)
        blocked = (worth > TIE) & (self._rounds[edge] & options.lost).any(axis=1)
        exact = (had == graph.sets[node]).all(axis=1) & ~blocked & ~(options.lost @ root)
        # Skip unobtainable tests by treating them as done. This applies if the rule's own test is
        # unobtainable or, for a pathway in rounds, anywhere off the pathway. A round borrowed from
        # a node must then contain no test that is done or unobtainable.
        skips = blocked if graph.rounds is None else ~exact
        if skips.any():
            passed = had | options.lost & skips[:, None]
            closed = None if graph.rounds is None else passed & skips[:, None]
            node, edge, worth = self._best_edge(options, gains, passed, closed)
        ordered = self._rounds[edge] & (worth > TIE)[:, None]
        obeys = (ordered & options.allowed).any(axis=1)
        if options.chains is not None and ordered.any():
            test = graph.test[edge]
            opened = options.chains.leads[test] & (ordered.sum(axis=1) == 1)[:, None]
            futile = self._futile(options, opened, node, test)
            exact, obeys = exact & ~futile, obeys & ~futile
        ends = exact if self.hands_over is None else exact & ~self.hands_over[node]
        return _Place(node=node, edge=edge, worth=worth, exact=exact, astray=~(obeys | ends))

    def _best_edge(
        self, options: Options, gains: Floats, had: Bools, closed: Bools | None = None
    ) -> tuple[Ints, Ints, Floats]:
        """The largest node within `had`, its best edge without `closed` tests, and its worth."""
        marks, needed = self._subset_test
        node = (had @ marks - needed).argmax(axis=1)
        edges, rows = self._edge_slots[node], np.arange(len(node))
        if (prices := self._round_prices(options)) is None:
            costs = options.prices[rows[:, None], self._first_tests[edges]]
        else:
            costs = prices.beyond_owed(self._rounds[edges])
        worth = gains[rows[:, None], edges] - costs
        if closed is not None:
            worth[(self._rounds[edges] & closed[:, None]).any(axis=2)] = -np.inf
        best = first_best(worth)
        return node, edges[rows, best], worth[rows, best]

    def _round_prices(self, options: Options) -> RoundPrices | None:
        """None for a pathway that was trained to order one test at a time."""
        if self.graph.rounds is None:
            return None
        if options.rounds is None:
            raise ValueError("A pathway in rounds needs a catalogue that puts a price on waiting.")
        return options.rounds

    def _futile(self, options: Options, opened: Bools, node: Ints, test: Ints) -> Bools:
        """Patients for whom `test` is only a prerequisite of a test that they will not have.

        Its gain counts the tests after it, which may be done or lost, or no longer needed by a
        patient who came with other results.
        """
        ahead = self._ahead[node]
        futile: Bools = (opened & ahead & (options.done | options.lost)).sum(axis=1) > 0
        if self.confirms_prerequisites:
            futile |= (opened & ahead).any(axis=1) & (ahead & options.done).any(axis=1)
        if len(rows := np.flatnonzero(futile)):
            worth = self.navigator.worth(options.take(rows))
            futile[rows] = worth[np.arange(len(rows)), test[rows]] <= TIE
        return futile

    def _information(self, options: Options, place: _Place) -> Floats:
        """(n, T): each test's information. It is slow to compute, so it is NaN where not needed."""
        if options.explain or options.budget is not None or place.astray.all():
            return self.navigator.information(options)
        information = np.full(options.done.shape, np.nan)
        if len(rows := np.flatnonzero(place.astray)):
            information[rows] = self.navigator.information(options.take(rows))
        return information

    def _outlook(
        self,
        options: Options,
        place: _Place,
        proposal: Proposal,
        alone: Floats,
        gains: Floats,
        changes: Floats,
    ) -> Outlook:
        """The expected gain of the proposed round, and of each runner-up test if ordered alone."""
        graph, gain, change = self.graph, alone.copy(), np.full(alone.shape, np.nan)
        sequel, shown = np.full(alone.shape, -1), proposal.worth > TIE
        if graph.rounds is None:
            # A single-test edge gives a second estimate of that test's gain. Show the lower one.
            rows, edges = np.nonzero((place.node[:, None] == graph.parent) & ~place.astray[:, None])
            cells, shown = (rows, graph.test[edges]), shown | place.astray
            gain[cells] = np.minimum(gain[cells], gains[rows, edges])
            change[cells] = changes[rows, edges]
            sequel[cells] = np.where(place.exact[rows], graph.child[edges], -1)
            sequel[(place.exact & ~place.astray)[:, None] & graph.sets[0]] = 0
        open_ = proposal.tests & options.allowed
        first = np.where(open_.any(axis=1), open_.argmax(axis=1), proposal.tests.argmax(axis=1))
        cells = np.flatnonzero(shown), first[shown]
        gain[cells], change[cells] = proposal.gain[shown], proposal.change[shown]
        return Outlook(gain=gain, change=change, sequel=sequel, sequels=self._sequels)

    def _may_follow(self, node: Ints) -> Bools:
        """(n, T): the tests that may still be ordered, which are all that a budget can affect."""
        hands_over = self.hands_over is not None and self.hands_over.any()
        ahead: Bools = self._ahead[node] | (node < 0)[:, None] | hands_over
        return ahead

    def _keep_to(
        self, plans: BudgetPlans, choice: Choice, options: Options, information: Floats
    ) -> None:
        """Change `choice` in place, so that it follows the budget plans."""
        if choice.together is not None:
            choice.together[plans.rows] &= plans.tests
        if not len(rows := plans.rows[plans.replaced]):
            return
        tests, worth = plans.first[plans.replaced], plans.worth[plans.replaced]
        choice.worth[rows], choice.node[rows] = -np.inf, -1
        choice.worth[rows, tests] = worth
        if (outlook := choice.outlook) is None or outlook.sequel is None:
            return
        only = replace(
            options.take(rows), allowed=one_hot(tests, options.done.shape[1]), chains=None
        )
        outlook.gain[rows] = self.navigator.gains_alone(only, information[rows])
        outlook.gain[rows, tests] = worth + options.prices[rows, tests]
        outlook.change[rows], outlook.sequel[rows] = np.nan, -1
        outlook.change[rows, tests] = self.navigator.propose(only, information[rows])[1][:, 1]

    @cached_property
    def _ahead(self) -> Bools:
        """(N, T): the tests on some route from each node."""
        graph, ahead = self.graph, self.graph.sets.copy()
        for parent, child in zip(graph.parent[::-1], graph.child[::-1], strict=True):
            ahead[parent] |= ahead[child]
        return ahead & ~graph.sets

    @cached_property
    def _subset_test(self) -> tuple[Floats, Floats]:
        """(A, b) such that `had @ A - b` is a node's size if all its tests are done, else < 0."""
        sets = self.graph.sets.astype(float)
        large = sets.shape[1] + 1
        return sets.T * (large + 1), large * sets.sum(axis=1)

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
        """(E + 1, T): each edge's tests. The last row is empty, for the padding edge -1."""
        return np.vstack([self.graph.ordered, np.zeros_like(self.graph.sets[0])])

    @cached_property
    def _first_tests(self) -> Ints:
        """(E + 1,): each edge's first test. The last entry is a dummy, for the padding edge -1."""
        return np.append(self.graph.test, 0)

    @cached_property
    def _sequels(self) -> Bools:
        """(N, T): `follows`, with the root's own tests added to the root's row."""
        sequels = self.follows.copy()
        sequels[0] |= self.graph.sets[0]
        return sequels


def _by_edge(weights: Floats, terms: Floats, padding: float) -> Floats:
    """(n, E + 1): each edge's linear rule applied to `terms`. The last column is padding."""
    ruled = np.full((len(terms), len(weights) + 1), padding)
    ruled[:, :-1] = terms @ weights.T
    return ruled


def general_terms(probabilities: Floats, losses: Floats, referral: Referral | None) -> Floats:
    """(n, terms) that read only the probabilities. The first is doubt itself."""
    terms = doubt_terms(probabilities, losses)
    if referral is None:
        return terms
    return np.concatenate([terms, referral_gains(referral, probabilities, SEPARATIONS)], axis=1)


def rule_terms(options: Options, referral: Referral | None = None) -> Floats:
    """(n, terms): the general terms, then doubt times each known score."""
    terms = general_terms(options.probabilities, options.losses, referral)
    scores = options.scores
    return np.concatenate([terms, np.where(scores == scores, scores, 0) * terms[:, :1]], axis=1)
