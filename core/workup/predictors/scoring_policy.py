"""Turns a policy's scores for the tests into a plan, with the reason for each stop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, one_hot
from workup.predictors.options import Options
from workup.predictors.plan import Outlook, Plan, Stop


@dataclass(frozen=True)
class Choice:
    """A policy's preferences. The best allowed test is ordered if its worth is above zero."""

    worth: Floats  # (n, T): value over stopping, net of price; -inf where not considered
    node: Ints  # (n,): the node whose rule was followed exactly, or -1 off the pathway
    # (n, T): tests to order with the best one. The decision step drops any that break a rule.
    together: Bools | None = None
    outlook: Outlook | None = None


def best_test(worth: Floats, allowed: Bools) -> Ints:
    """(n,): the test to order, or -1. Ties go to stopping, then to catalogue order."""
    worth = np.where(allowed, worth, -np.inf)
    best = worth.max(axis=1, keepdims=True)
    return np.where(best[:, 0] > TIE, (worth >= best - TIE).argmax(axis=1), -1)


class ScoringPolicy(ABC):
    """The base of every policy: it scores the tests in `choose`, and gets `plan` from here."""

    @abstractmethod
    def choose(self, options: Options, /) -> Choice: ...

    def worth_past_limit(self, options: Options) -> Floats:
        """(n, T): each test's worth, for patients who have already reached `max_tests`."""
        return self.choose(options).worth

    def worth_if_safe(self, options: Options) -> Floats:
        """(n, T): what the contraindicated tests would have been worth."""
        return self.choose(options).worth

    def plan(self, options: Options) -> Plan:
        return self.plan_from(self.choose(options), options)

    def plan_from(self, choice: Choice, options: Options, ended: Bools | None = None) -> Plan:
        """Turn a choice into a plan. A patient marked `ended` wants no further test."""
        test = best_test(choice.worth, options.allowed)
        stop_reason, missed = np.full(len(test), Stop.NOT_WORTH_COST.value), np.full(len(test), -1)
        unexplained = test < 0 if ended is None else (test < 0) & ~ended
        if options.room is not None:
            at_limit, wanted = self._at_limit(options, options.room, test)
            stop_reason[at_limit], missed[at_limit] = Stop.MAX_TESTS, wanted[at_limit]
            test, unexplained = np.where(at_limit, -1, test), unexplained & ~at_limit
        stop_reason[options.done.all(axis=1)] = Stop.EXHAUSTED
        # To find why a patient stopped, score them again as if the tests over the budget, then the
        # unavailable ones, then the contraindicated ones could be ordered.
        rows = np.flatnonzero(unexplained & options.lost.any(axis=1))
        change = np.full(len(test), np.nan)
        if len(rows) and options.budget is not None:
            missed[rows], change[rows] = self._wanted_over_budget(options.take(rows))
            stop_reason[rows[missed[rows] >= 0]] = Stop.BUDGET
        for wanted_closed in (self._wanted_unavailable, self._wanted_contraindicated):
            if len(rows := rows[missed[rows] < 0]):
                missed[rows] = wanted_closed(options.take(rows))
                stop_reason[rows[missed[rows] >= 0]] = Stop.UNAVAILABLE
        ordered = one_hot(test, options.done.shape[1])
        if choice.together is not None:
            ordered |= choice.together & (test >= 0)[:, None]
        return Plan(
            round=ordered,
            test=test,
            node=choice.node,
            stop_reason=stop_reason,
            missed=missed,
            missed_change=change,
            outlook=choice.outlook,
        )

    def _at_limit(self, options: Options, room: Ints, test: Ints) -> tuple[Bools, Ints]:
        """The patients who have reached `max_tests`, and the test that each would have had next."""
        at_limit, wanted = room <= 0, test.copy()
        if len(rows := np.flatnonzero(at_limit)):
            full = options.take(rows)
            wanted[rows] = best_test(self.worth_past_limit(full), full.allowed)
        if options.pending is not None:
            # Tests on order take up room too, unless the advice is to wait for one of them.
            waiting = (test >= 0) & options.pending[np.arange(len(room)), test]
            at_limit |= ~waiting & (room <= (options.pending & ~options.rules.free).sum(axis=1))
        return at_limit, wanted

    def _wanted_over_budget(self, options: Options) -> tuple[Ints, Floats]:
        """The test wanted with no budget, and its chance of changing the answer, or NaN."""
        opened = replace(options.without_budget(options.barred), explain=True)
        choice = self.choose(opened)
        test = best_test(choice.worth, opened.allowed)
        if choice.outlook is None:
            return test, np.full(len(test), np.nan)
        return test, choice.outlook.change[np.arange(len(test)), test]

    def _wanted_unavailable(self, options: Options) -> Ints:
        by_rule = options.rules.with_dependants(options.contraindicated, options.done)
        opened = options.without_budget(by_rule)
        return best_test(self.choose(opened).worth, opened.allowed)

    def _wanted_contraindicated(self, options: Options) -> Ints:
        # These tests were barred in training too, so the policy's usual scores do not cover them.
        if not options.barred_by_rule.any():
            return np.full(len(options.done), -1)
        opened = options.only_contraindicated()
        return best_test(self.worth_if_safe(opened), opened.allowed)


class Unexplained(ScoringPolicy):
    """The base of a policy that has no graph, and whose scores are not expected gains."""

    graph: ClassVar[None] = None
