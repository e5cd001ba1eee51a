"""What the pathway would have concluded and spent by itself, beside what was really done.

A session's answer rests on every test that was reported, also those that the doctors chose. To
judge the pathway, each patient is played again, and it sees only the results that it asks for.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from workup.advice import Conclusion, Guess, case_state
from workup.arrays import Floats
from workup.catalogue import Catalogue
from workup.decision import DISPOSITIONS, play
from workup.intervals import mean
from workup.model import Model
from workup_service.monitoring.usage import (
    Diagnosed,
    DispositionCounts,
    Interval,
    Outcomes,
    dispositions_of,
    inconclusive_rate,
    outcomes_of,
    patient_numbers,
)
from workup_service.sessions import Session, unknown_not_blank


class Arm(BaseModel):
    mean_spend: Interval | None
    inconclusive_rate: Interval | None
    outcomes: Outcomes
    dispositions: dict[str, DispositionCounts] | None


class PathwayAlone(BaseModel):
    worked_out: int = Field(description="Sessions that had every test which the pathway asks for.")
    not_worked_out: int = Field(description="Those that lack one. No figure below includes them.")
    ineligible: int
    lacking: dict[str, int] = Field(description="By test, the sessions that lacked it first.")
    pathway: Arm = Field(description="On the tests that the pathway asks for, and no others.")
    as_done: Arm = Field(description="The same sessions, on all the tests that they had.")
    saving: Interval | None = Field(description="The mean of each one's spend less the pathway's.")


@dataclass(frozen=True)
class Replayed:
    """Neither, for a patient to whom the model does not apply."""

    conclusion: Conclusion | None = None
    lacking: str | None = None


def replayed(model: Model, sessions: Sequence[Session]) -> dict[str, Replayed]:
    """By session id. Results known at the start are free, and an unavailable test stays so."""
    alike: dict[tuple[float, float | None], list[Session]] = defaultdict(list)
    for session in sessions:
        alike[session.error_price, session.budget].append(session)
    found: dict[str, Replayed] = {}
    for (price, budget), group in alike.items():
        found |= _played(model, group, price, budget)
    return found


def pathway_alone(
    catalogue: Catalogue, sessions: Sequence[Session], replays: Mapping[str, Replayed]
) -> PathwayAlone:
    alone = [(s, given) for s in sessions if (given := replays[s.id].conclusion)]
    lacking = Counter(test for s in sessions if (test := replays[s.id].lacking))
    same = [session for session, _ in alone]
    as_done = [(s, s.logged_answer.diagnosis) for s in same if s.logged_answer.diagnosis]
    spent, needed = np.array([s.spent for s in same]), np.array([given.cost for _, given in alone])
    patients = patient_numbers(same)

    def arm(finished: Diagnosed, bills: Floats) -> Arm:
        return Arm(
            mean_spend=mean(bills, patients, least=0) if same else None,
            inconclusive_rate=inconclusive_rate(finished),
            outcomes=outcomes_of(catalogue, same, finished),
            dispositions=dispositions_of(catalogue, finished)
            if catalogue.has_dispositions
            else None,
        )

    return PathwayAlone(
        worked_out=len(same),
        not_worked_out=lacking.total(),
        ineligible=len(sessions) - len(same) - lacking.total(),
        lacking=dict(lacking.most_common()),
        pathway=arm(alone, needed),
        as_done=arm(as_done, spent),
        saving=mean(spent - needed, patients) if same else None,
    )


def _played(
    model: Model, sessions: list[Session], price: float, budget: float | None
) -> dict[str, Replayed]:
    catalogue, count = model.catalogue, len(sessions)
    values = np.empty((count, len(catalogue.columns)))
    bounds = np.zeros(values.shape, np.int8)
    known, unavailable = np.zeros((2, count, len(catalogue.tests)), bool)
    for row, session in enumerate(sessions):
        state = case_state(model, session.case)
        values[row], unavailable[row] = state.values[0], state.unavailable[0]
        bounds[row] = 0 if state.bounds is None else state.bounds[0]
        # A repeat whose window passed was simply not done. Nobody reported it as unavailable.
        lapsed = set(session.lapsed).difference(session.unavailable)
        unavailable[row, [catalogue.test_index[test] for test in lapsed]] = False
        known[row, [catalogue.test_index[c.test] for c in session.charges if c.prior]] = True
    had = model.rules.tests_with(~np.isnan(values))
    episodes = play(
        model,
        model.point(price),
        values,
        bounds if bounds.any() else None,
        known=known & had,
        budget=budget,
    )
    never_done, found = ~had & ~unavailable, {}
    for row, session in enumerate(sessions):
        # A replay reads every gap as a blank, so a test with an unknown one cannot be played.
        for name in unknown_not_blank(catalogue, session.results):
            never_done[row, catalogue.test_index[catalogue.test_of[name].name]] = True
        asked, best = episodes.asked[row], episodes.diagnosis[row]
        used = (*np.flatnonzero(known[row] & had[row]), *asked[asked >= 0])
        if lacked := [test for test in used if never_done[row, test]]:
            found[session.id] = Replayed(lacking=catalogue.tests[lacked[0]].name)
        elif best < 0:
            found[session.id] = Replayed()
        else:
            label, disposition = catalogue.labels[best], episodes.disposition[row]
            conclusion = Conclusion.of(
                Guess(
                    label=label,
                    title=catalogue.diagnosis_title(label),
                    probability=episodes.probabilities[row, best],
                ),
                cost=episodes.cost[row],
                conclusive=bool(episodes.conclusive[row]),
                disposition=DISPOSITIONS[disposition] if disposition >= 0 else None,
            )
            found[session.id] = Replayed(conclusion)
    return found
