"""Plays a table of patients through a model, revealing only what is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints, one_hot
from workup.decision.clock import Clock
from workup.decision.decisions import Decisions
from workup.decision.rounds import reasons_in_round
from workup.decision.state import State
from workup.decision.step import decide
from workup.model import Model, OperatingPoint
from workup.predictors import Stop

# Chosen by hand: small enough for a batch's arrays to stay in the processor's cache.
_BATCH = 1024

Watcher = Callable[[Ints, Decisions], None]


@dataclass(frozen=True)
class Episodes:
    """How each patient's work-up ended. An ineligible one has diagnosis -1 and no probabilities."""

    probabilities: Floats  # (n, K)
    diagnosis: Ints
    asked: Ints  # (n, T): test numbers in order, unavailable ones too, padded with -1
    cost: Floats  # what a session would be charged: an unavailable test is free
    spend: Floats  # what an evaluation charges: every request
    unanswered: Ints  # how many requested tests had no result in the table
    stop_reason: Ints
    conclusive: Bools
    on_pathway: Bools  # the last decision was made on the pathway
    disposition: Ints  # -1 if the catalogue has no thresholds or red flags
    flags: Bools  # (n, red flags): those that held at the end
    reason: Ints  # (n, T): why each test of `asked` was asked for, padded with -1
    round: Ints  # (n, T): the round of each test of `asked`, from 0, padded with -1
    minutes: Floats  # from the first order to the answer

    @property
    def tests_asked(self) -> Bools:
        """(n, T): the tests that each patient was asked for."""
        return self.asked_where(self.asked >= 0)

    def asked_where(self, requests: Bools) -> Bools:
        """(n, T): a mask of the tests selected by `requests`, which is a mask over `asked`."""
        rows, steps = np.nonzero(requests)
        tests = np.zeros(self.asked.shape, bool)
        tests[rows, self.asked[rows, steps]] = True
        return tests


def play(
    model: Model,
    point: OperatingPoint,
    values: Floats,
    bounds: Ints | None = None,
    *,
    known: Bools | None = None,
    unavailable: Bools | None = None,
    budget: float | None = None,
    unreported: Bools | None = None,
    watch: Watcher | None = None,
) -> Episodes:
    """Work up every row of `values`, (n, F) with NaN for an empty cell.

    `known` marks tests whose results are there at the start, and `unavailable` those refused
    from the start; each is (T,) or (n, T). `unreported` (n, F) marks empty cells that are no
    blanks. `watch` sees every step, with the rows it concerns.
    """
    rules = model.rules
    count, tests = len(values), len(rules.cost)
    present = rules.tests_with(~np.isnan(values))
    nothing = np.zeros((count, tests), bool)
    given = nothing if known is None else nothing | known
    state = State(
        values=np.where(given[:, rules.test_of_column], values, np.nan),
        unavailable=(given & ~present) | (nothing if unavailable is None else unavailable),
        paid=nothing.copy(),
        last=np.full(count, -1),
        bounds=bounds,
        unreported=unreported,
        budget=None if budget is None else np.full(count, float(budget)),
    )
    episodes = blank_episodes(model, count)
    active, requests = np.arange(count), np.zeros(count, int)
    clock = Clock(rules, given)
    for step in range(tests + 1):
        going = []
        for start in range(0, len(active), _BATCH):
            rows = active[start : start + _BATCH]
            if rules.has_repeats:
                state.unavailable[rows] |= clock.lapsed(rows)
            decisions = decide(model, point, state.take(rows))
            if watch is not None:
                watch(rows, decisions)
            _record_stops(episodes, rows, decisions)
            for asking, test, reason in _requests(decisions):
                who = rows[asking]
                answered = present[who, test]
                price = rules.prices(state.paid[who])[np.arange(len(who)), test] * answered
                place = who, requests[who]
                episodes.asked[place], episodes.reason[place] = test, reason
                episodes.round[place] = step
                requests[who] += 1
                episodes.cost[who] += price
                episodes.unanswered[who] += ~answered
                _reveal(state, rules.test_of_column, values, who, test, answered)
                if state.budget is not None:
                    state.budget[who] -= price
            if model.catalogue.has_rounds:
                clock.wait_for(rows, decisions.round)
            if len(asking := rows[decisions.test >= 0]):
                going.append(asking)
        if not going:
            break
        active = np.concatenate(going)
    episodes.minutes[:] = clock.now
    episodes.spend[:] = episodes.cost
    if len(gaps := np.flatnonzero(episodes.unanswered)):
        episodes.spend[gaps] = rules.spend(episodes.asked[gaps, : requests.max()])
    return episodes


def _requests(decisions: Decisions) -> list[tuple[Ints, Ints, Ints]]:
    """The round's requests as (rows, tests, reasons), with each patient's first test first."""
    rows = np.flatnonzero(decisions.test >= 0)
    requests = [(rows, decisions.test[rows], decisions.reason[rows])] if len(rows) else []
    others = decisions.round & ~one_hot(decisions.test, decisions.round.shape[1])
    if others.any():
        reasons = reasons_in_round(decisions)
        for test in np.flatnonzero(others.any(axis=0)):
            rows = np.flatnonzero(others[:, test])
            requests.append((rows, np.full(len(rows), test), reasons[rows, test]))
    return requests


def _reveal(
    state: State, test_of_column: Ints, values: Floats, rows: Ints, test: Ints, answered: Bools
) -> None:
    state.unavailable[rows, test] = ~answered
    state.paid[rows, test] = answered
    state.last[rows[answered]] = test[answered]
    places, columns = np.nonzero(test[:, None] == test_of_column)
    state.values[rows[places], columns] = values[rows[places], columns]


def _record_stops(episodes: Episodes, rows: Ints, decisions: Decisions) -> None:
    if decisions.checks is not None:
        # A red flag refers even a patient to whom the model does not apply.
        episodes.flags[rows] = decisions.checks.flags
        flagged = decisions.checks.flags.any(axis=1)
        episodes.stop_reason[rows[flagged]] = Stop.RED_FLAG
        episodes.disposition[rows[flagged]] = decisions.disposition[flagged]
    stops = np.flatnonzero((decisions.test < 0) & decisions.eligible)
    if len(stops):
        rows = rows[stops]
        episodes.probabilities[rows] = decisions.options.probabilities[stops]
        episodes.diagnosis[rows] = decisions.diagnosis[stops]
        episodes.stop_reason[rows] = decisions.stop_reason[stops]
        episodes.conclusive[rows] = decisions.conclusive[stops]
        episodes.on_pathway[rows] = decisions.node[stops] >= 0
        episodes.disposition[rows] = decisions.disposition[stops]


def blank_episodes(model: Model, count: int) -> Episodes:
    """Work-ups that have no answer yet."""
    catalogue = model.catalogue
    tests, diagnoses, flags = map(len, (catalogue.tests, catalogue.labels, catalogue.red_flags))
    return Episodes(
        probabilities=np.full((count, diagnoses), np.nan),
        diagnosis=np.full(count, -1),
        asked=np.full((count, tests), -1, np.int16),
        cost=np.zeros(count),
        spend=np.zeros(count),
        unanswered=np.zeros(count, int),
        stop_reason=np.zeros(count, int),
        conclusive=np.zeros(count, bool),
        on_pathway=np.zeros(count, bool),
        disposition=np.full(count, -1),
        flags=np.zeros((count, flags), bool),
        reason=np.full((count, tests), -1, np.int8),
        round=np.full((count, tests), -1, np.int16),
        minutes=np.zeros(count),
    )
