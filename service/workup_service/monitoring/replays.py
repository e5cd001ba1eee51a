"""What the pathway would have concluded and spent by itself, beside what was really done.

A session's answer rests on every test that was reported, also those that the doctors chose. To
judge the pathway, each patient is played again, and it sees only the results that it asks for.
Missing results and diagnoses are adjusted for as they are in an evaluation.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from workup.adjustment import Gaps, World, adjusted
from workup.advice import case_state
from workup.arrays import Bools, Floats
from workup.decision import DISPOSITIONS, Episodes, blank_episodes, play
from workup.intervals import mean
from workup.model import Model
from workup_service.monitoring.answers import (
    Answers,
    DispositionCounts,
    Interval,
    Outcomes,
    patient_numbers,
)
from workup_service.sessions import Session, unknown_not_blank

_CHUNK = 2048  # sessions scored at once, to bound memory


class Arm(BaseModel):
    mean_spend: Interval | None
    inconclusive_rate: Interval | None
    outcomes: Outcomes
    dispositions: dict[str, DispositionCounts] | None


class PathwayAlone(BaseModel):
    worked_out: int = Field(description="Sessions that had every test which the pathway asks for.")
    not_worked_out: int = Field(description="Those that lack one, which is drawn from others.")
    ineligible: int
    lacking: dict[str, int] = Field(description="By test, the sessions that lacked it first.")
    pathway: Arm = Field(description="On the tests that the pathway asks for, and no others.")
    as_done: Arm = Field(description="The same sessions, on all the tests that they had.")
    saving: Interval | None = Field(description="The mean of each one's spend less the pathway's.")


class Measured(BaseModel):
    """Of one group of sessions."""

    logged: Arm
    pathway_alone: PathwayAlone


def measured(model: Model, sessions: Sequence[Session]) -> dict[float | None, Measured]:
    """The figures for each error price, and for all sessions under the key None."""
    replays = _Replays(model, sessions)
    return {key: Measured(**each) for key, each in adjusted(replays.gaps, replays.measure).items()}


@dataclass
class _Replays:
    """Replays sessions. Results known at the start are free, and unavailable tests stay so."""

    model: Model
    sessions: Sequence[Session]

    def __post_init__(self) -> None:
        catalogue, count = self.model.catalogue, len(self.sessions)
        self.values = np.empty((count, len(catalogue.columns)))
        self.bounds = np.zeros(self.values.shape, np.int8)
        self.unreported = np.zeros(self.values.shape, bool)
        self.known, self.unavailable = np.zeros((2, count, len(catalogue.tests)), bool)
        self.terms: dict[tuple[float, float | None], list[int]] = defaultdict(list)
        self.logged = blank_episodes(self.model, count)
        for row, session in enumerate(self.sessions):
            self._read(row, session)
        places = {label: place for place, label in enumerate(catalogue.labels)}
        labels = np.array([places.get(s.outcome or "", -1) for s in self.sessions], int)
        self.logged.probabilities[:] = self._probabilities()
        self.patients = patient_numbers(self.sessions)
        # A live session that awaits a test has not yet spent all that it will.
        waiting = np.array([not (s.shadow or s.closing) for s in self.sessions], bool)
        self.under_way = waiting & (self.logged.diagnosis < 0)
        self.prices = np.array([session.error_price for session in self.sessions])
        self.had = self.model.rules.tests_with(~np.isnan(self.values))
        self.recorded = blank_episodes(self.model, count)
        self._play(self.recorded, np.ones(count, bool), lambda cells: cells)
        asked, undone = self.recorded.asked, ~self.had & ~self.unavailable
        lacked = np.take_along_axis(undone, asked, axis=1) & (asked >= 0)
        # The first test that the pathway asks for and the session lacks, or -1.
        self.lacked = np.where(
            lacked.any(axis=1), asked[np.arange(count), lacked.argmax(axis=1)], -1
        )
        self.gaps = Gaps(
            catalogue,
            self.model.rules,
            self.values,
            labels,
            probabilities=self.logged.probabilities,
            patients=self.patients,
            every_test=True,
            wanted=undone & (self.lacked >= 0)[:, None],
        )

    def measure(self, worlds: Sequence[World]) -> list[dict[float | None, dict[str, Any]]]:
        replayed = deepcopy(self.recorded)
        self._play(replayed, self.lacked >= 0, worlds[0].draw.cells)
        # A test that no session had cannot be imputed, but its price still counts.
        undrawn = self.gaps.lacking & ~self.had.any(axis=0)
        replayed.cost[:] += (replayed.tests_asked & undrawn) @ self.model.rules.cost
        return [self._figures(world, replayed) for world in worlds]

    def _read(self, row: int, session: Session) -> None:
        catalogue, state = self.model.catalogue, case_state(self.model, session.case)
        self.values[row], self.unavailable[row] = state.values[0], state.unavailable[0]
        self.bounds[row] = 0 if state.bounds is None else state.bounds[0]
        unknown = unknown_not_blank(catalogue, session.results)
        self.unreported[row, [catalogue.column_index[name] for name in unknown]] = True
        # A repeat whose window passed was simply not done. Nobody reported it as unavailable.
        lapsed = set(session.lapsed).difference(session.unavailable)
        self.unavailable[row, [catalogue.test_index[test] for test in lapsed]] = False
        self.known[row, [catalogue.test_index[c.test] for c in session.charges if c.prior]] = True
        self.terms[session.error_price, session.budget].append(row)
        self.logged.cost[row] = session.spent
        if given := session.logged_answer.diagnosis:
            self.logged.diagnosis[row] = catalogue.labels.index(given.guess.label)
            self.logged.conclusive[row] = given.conclusive
            if given.disposition:
                self.logged.disposition[row] = DISPOSITIONS.index(given.disposition)

    def _probabilities(self) -> Floats:
        classifier, found = self.model.classifier, np.empty_like(self.logged.probabilities)
        for start in range(0, len(found), _CHUNK):
            rows = slice(start, start + _CHUNK)
            scores = classifier.encode(self.values[rows], self.unreported[rows])
            found[rows] = classifier.predict(scores)
        return found

    def _play(self, episodes: Episodes, chosen: Bools, filled: Callable[[Any], Any]) -> None:
        """Replay the `chosen` sessions, and write their outcomes into `episodes`."""
        values, bounds, unreported = map(filled, (self.values, self.bounds, self.unreported))
        for (price, budget), alike in self.terms.items():
            rows = [row for row in alike if chosen[row]]
            played = play(
                self.model,
                self.model.point(price),
                values[rows],
                bounds[rows] if bounds.any() else None,
                known=(self.known & self.had)[rows],
                budget=budget,
                unreported=unreported[rows],
            )
            for field in fields(Episodes):
                getattr(episodes, field.name)[rows] = getattr(played, field.name)

    def _figures(self, world: World, replayed: Episodes) -> dict[float | None, dict[str, Any]]:
        gaps, everyone = self.gaps, np.ones(len(self.sessions), bool)

        def answers(episodes: Episodes, complete: Bools, *, orders_tests: bool) -> Answers:
            labels, judged = world.judged(episodes, orders_tests=orders_tests)
            return Answers(gaps.catalogue, judged, labels, gaps.labels, complete, self.patients)

        logged = answers(self.logged, everyone, orders_tests=False)
        alone = answers(replayed, self.lacked < 0, orders_tests=True)
        groups = {None: everyone} | {p: self.prices == p for p in np.unique(self.prices).tolist()}
        figures = {}
        for key, rows in groups.items():
            eligible = rows & (replayed.diagnosis >= 0)
            paid = eligible & ~self.under_way
            lacking = Counter(self.lacked[eligible & (self.lacked >= 0)].tolist())
            figures[key] = {
                "logged": self._arm(logged, rows, paying=rows & (self.logged.diagnosis >= 0)),
                "pathway_alone": {
                    "worked_out": int(eligible.sum()) - lacking.total(),
                    "not_worked_out": lacking.total(),
                    "ineligible": int(np.sum(rows & ~eligible)),
                    "lacking": {gaps.catalogue.tests[t].name: n for t, n in lacking.most_common()},
                    "pathway": self._arm(alone, eligible, paying=eligible),
                    "as_done": self._arm(logged, eligible, paying=paid),
                    "saving": self._mean(self.logged.cost - replayed.cost, paid, -np.inf),
                },
            }
        return figures

    def _arm(self, answers: Answers, rows: Bools, *, paying: Bools) -> dict[str, Any]:
        return answers.figures(rows) | {"mean_spend": self._mean(answers.episodes.cost, paying, 0)}

    def _mean(self, amounts: Floats, rows: Bools, least: float) -> Any:
        return mean(amounts[rows], self.patients[rows], least) if rows.any() else None
