"""Grows the graph by adding nodes where training patients still have an uncertain diagnosis."""

import numpy as np

from workup.arrays import Floats, Ints
from workup.predictors import AnyInformation
from workup_training.fitting import TestSet
from workup_training.methods.pathway.solve import Solution, Solver

_ROUNDS = 8
_FEWEST = 15  # patients needed to judge a test
_PROBE_PATIENTS = 256  # candidate tests are compared on a sample of this size
_SHORTLIST = 5  # candidates that are measured, by gain and again by gain per price
_LONGEST_CHAIN, _BRANCH_CHAIN, _LONGEST_DETOUR = 24, 2, 8  # in tests
_PER_PRICE_SHARE = 0.6  # the share of branches chosen by gain / price, and not by gain - price
_PRICE_SHARE = 0.3  # only this share of a price is subtracted, since a test also leads to others
# A chain continues for patients whose risk exceeds this share of the lowest price.
_RISK_TO_GO_ON = 0.7
# A test's gain mixes how far it moves the probabilities (this share) with its gain on the true
# labels. Movement is less noisy, but only the labels reveal a misleading test.
_MOVEMENT_SHARE = 0.6
# A routing test mainly tells which test to order next. To count as one, that guidance must be worth
# this many times the best test's own information per price.
_ROUTING_RATIO = 4
# Branching after the look-ahead test, as (most branches, N, chain length), where 1 in N patients
# must want a branch. _AFTER_ROUTING was tuned on benchmarks/pathway/context.py.
_AFTER_ROUTING, _AFTER_OTHER = (12, 40, 9), (8, 25, 3)


class Grower:
    """Adds nodes in rounds, and solves the graph after each to see where patients then go."""

    def __init__(self, solver: Solver, model: AnyInformation, rng: np.random.Generator) -> None:
        self._solver, self._sample, self._information, self._rng = solver, solver.sample, model, rng
        self._sets: set[TestSet] = set()
        self._ranked: dict[tuple[TestSet, int], tuple[Ints, Floats]] = {}
        self._routed: dict[TestSet, tuple[dict[int, list[TestSet]], Floats]] = {}

    def grow(self, nodes: int) -> Solution:
        solver, everyone = self._solver, np.arange(len(self._sample))
        self._add(solver.root)
        for per_price in (False, True):
            self._chain(solver.root, everyone, _LONGEST_CHAIN, per_price)
        if self._look_ahead(solver.root, everyone):
            nodes *= 2
        solution = solver.solve(self._sets)
        for done in range(_ROUNDS):
            quota = len(self._sets) + (nodes - len(self._sets)) / (_ROUNDS - done)
            for tests, rows in self._doubtful(solution):
                if len(self._sets) >= quota:
                    break
                self._branch(solution, tests, rows, breadth=2 + done // 3)
            solution = solver.solve(self._sets, earlier=solution)
        return solution

    def _add(self, tests: TestSet) -> TestSet:
        self._solver.include(self._sets, tests)
        return tests

    def _routes(self, tests: TestSet) -> tuple[dict[int, list[TestSet]], Floats]:
        """The nodes on the way to each test, and the (T,) price of getting there.

        A prerequisite may say nothing itself, so it is tried for the test behind it.
        """
        if tests not in self._routed:
            sample, node = self._sample, self._solver.node(tests)
            routes = {int(test): [node.children[test]] for test in sample.next_tests(tests)}
            prices = node.prices.copy()
            for test in sample.rules.steps_to.keys() - routes.keys():
                nodes, price = sample.route(tests, test)
                if nodes:
                    routes[test], prices[test] = nodes, price / self._solver.target.error_price
            self._routed[tests] = routes, prices
        return self._routed[tests]

    def _add_route(self, tests: TestSet, test: int) -> TestSet:
        for step in self._routes(tests)[0][test]:
            self._add(step)
        return step

    def _doubtful(self, solution: Solution) -> list[tuple[TestSet, Ints]]:
        """Groups of patients, by node and by current guess, roughly the riskiest first."""
        groups = []
        for tests, rows in self._solver.visitors(solution).items():
            node = self._solver.node(tests)
            guesses = np.unique(node.guess[rows])
            parts = [rows[node.guess[rows] == guess] for guess in guesses if len(guesses) > 1]
            groups += [
                (node.risk[part].sum() * np.sqrt(self._rng.exponential()), tests, part)
                for part in (rows, *parts)
                if len(part) >= _FEWEST
            ]
        return [(tests, rows) for _, tests, rows in sorted(groups, key=lambda group: -group[0])]

    def _branch(self, solution: Solution, tests: TestSet, rows: Ints, breadth: int) -> None:
        """Add the best new child, then the parent's usual route with it, then a short chain."""
        per_price = self._rng.random() < _PER_PRICE_SHARE
        routes = self._routes(tests)[0]
        for test in self._best(tests, rows, per_price)[:breadth]:
            if self._sets.issuperset(routes[test]):
                continue
            detour = self._add_route(tests, test)
            for _ in range(_LONGEST_DETOUR):
                actions = solution[tests].action[rows]
                if (actions >= 0).sum() < 5:
                    break
                usual = int(np.bincount(actions[actions >= 0]).argmax())
                tests = self._solver.node(tests).children[usual]
                detour = self._add(self._solver.node(detour).children.get(usual, detour))
            self._chain(routes[test][-1], rows, _BRANCH_CHAIN, per_price)
            return

    def _chain(self, tests: TestSet, rows: Ints, length: int, per_price: bool) -> None:
        for _ in range(length):
            node = self._solver.node(tests)
            if not node.children:
                return
            rows = rows[node.risk[rows] > _RISK_TO_GO_ON * node.prices[list(node.children)].min()]
            if len(rows) < _FEWEST or not len(best := self._best(tests, rows, per_price)):
                return
            tests = self._add_route(tests, best[0])

    def _look_ahead(self, tests: TestSet, rows: Ints) -> bool:
        """Try the test that best tells which test to order next, however little it says itself.

        True if it is a routing test. Each of its branches is then a problem of its own, and needs
        a whole route.
        """
        sample, node = self._sample, self._solver.node(tests)
        candidates = sample.next_tests(tests)
        if len(candidates) < 2:
            return False
        probe = self._probe(tests, rows)[: _PROBE_PATIENTS // 2]
        guidance = []
        for test in candidates:
            merit = self._merits(node.children[test], probe)
            guidance.append(merit.max(axis=1).mean() - merit.mean(axis=0).max())
        child = self._add(node.children[candidates[np.argmax(guidance)]])
        wanted = self._merits(child, rows).argmax(axis=1)
        counts = np.bincount(wanted)
        routing = bool(
            max(guidance) > _ROUTING_RATIO * self._merits(tests, probe).mean(axis=0).max()
        )
        branches, one_in, length = _AFTER_ROUTING if routing else _AFTER_OTHER
        for test in np.argsort(-counts, kind="stable")[:branches]:
            if counts[test] >= len(rows) / one_in and test in self._solver.node(child).children:
                start = self._add(self._solver.node(child).children[test])
                self._chain(start, rows[wanted == test], length, per_price=True)
        return routing

    def _merits(self, tests: TestSet, rows: Ints) -> Floats:
        """(rows, T): the predicted information per price."""
        sample, done = self._sample, self._sample.mask(tests)
        probabilities = sample.fit.probabilities(sample.rows[rows], done)
        shown = sample.fit.shown(sample.rows[rows], done)
        information = self._information.information(*shown, probabilities)
        merit: Floats = information * sample.ready(done) / (sample.prices(done) + 1e-9)
        return merit

    def _best(self, tests: TestSet, rows: Ints, per_price: bool) -> Ints:
        if (tests, len(rows)) not in self._ranked:
            self._ranked[tests, len(rows)] = self._measure(tests, rows)
        candidates, gains = self._ranked[tests, len(rows)]
        prices = self._routes(tests)[1][candidates]
        return candidates[np.argsort(-_merit_of(gains, prices, per_price), kind="stable")]

    def _measure(self, tests: TestSet, rows: Ints) -> tuple[Ints, Floats]:
        """The Brier gain of the tests that are predicted to tell most about these patients."""
        sample, node = self._sample, self._solver.node(tests)
        routes, prices = self._routes(tests)
        candidates, done = np.array(sorted(routes), int), sample.mask(tests)
        if not len(candidates):
            return candidates, np.zeros(0)
        probe = self._probe(tests, rows)
        before, rows = node.probabilities[probe], sample.rows[probe]
        expected = self._information.information(*sample.fit.shown(rows, done), before).mean(axis=0)
        ranks = [_merit_of(expected, prices, mode)[candidates] for mode in (False, True)]
        candidates = np.unique([candidates[np.argsort(-r)[:_SHORTLIST]] for r in ranks])
        after = sample.probabilities_at([routes[test][-1] for test in candidates], probe)
        truth = np.eye(before.shape[1])[sample.labels[probe]]
        moved = ((after - before) ** 2).sum(axis=(1, 2))
        improved = ((truth - before) ** 2).sum() - ((truth - after) ** 2).sum(axis=(1, 2))
        gains = _MOVEMENT_SHARE * moved + (1 - _MOVEMENT_SHARE) * improved
        return candidates, np.maximum(gains / len(rows), 1e-6)

    def _probe(self, tests: TestSet, rows: Ints) -> Ints:
        """A random sample of `rows`, weighted towards those in doubt."""
        keys = self._rng.exponential(size=len(rows)) / (self._solver.node(tests).risk[rows] + 0.02)
        return rows[np.argsort(keys)[:_PROBE_PATIENTS]]


def _merit_of(gains: Floats, prices: Floats, per_price: bool) -> Floats:
    return gains / (prices + 1e-9) if per_price else gains - _PRICE_SHARE * prices
