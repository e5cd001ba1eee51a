"""What a group of sessions spent, and how often the advice was followed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from workup.catalogue import Catalogue
from workup.intervals import proportion
from workup_service.monitoring.answers import DispositionCounts, Interval, Outcomes, patient_numbers
from workup_service.monitoring.replays import Arm
from workup_service.sessions import Session


class Spend(BaseModel):
    currency: str
    total: float = Field(description="Unfinished sessions included.")
    finished: int = Field(description="Sessions that reached a diagnosis or a best guess.")
    mean: Interval | None = Field(description="Per finished session.")
    tests: dict[str, int] = Field(description="How often each test was charged.")


class Uptake(BaseModel):
    followed: int = Field(description="Steps that ordered or reported the advised test.")
    departed: int = Field(description="Steps that declined it, or did another.")
    followed_rate: Interval | None
    inconclusive_rate: Interval | None = Field(description="Of the finished sessions.")


class UsageFigures(BaseModel):
    spend: Spend
    advice: Uptake
    outcomes: Outcomes
    dispositions: dict[str, DispositionCounts] | None = Field(
        description="By rule_out, rule_in and refer, if the model has thresholds or red flags."
    )
    red_flags: dict[str, int] = Field(description="By message, the sessions that each one ended.")


def figures(catalogue: Catalogue, sessions: Sequence[Session], logged: Arm) -> UsageFigures:
    """The sessions' usage figures. `logged` summarises the answers that they were really given."""
    return UsageFigures(
        spend=_spend(catalogue, sessions, logged),
        advice=_uptake(sessions, logged),
        outcomes=logged.outcomes,
        dispositions=logged.dispositions,
        red_flags={
            flag.message: sum(_raised(flag.message, session) for session in sessions)
            for flag in catalogue.red_flags
        },
    )


def _raised(message: str, session: Session) -> bool:
    return any((w.code, w.message) == ("red_flag", message) for w in session.logged_answer.warnings)


def _spend(catalogue: Catalogue, sessions: Sequence[Session], logged: Arm) -> Spend:
    charged = Counter(c.test for session in sessions for c in session.charges if not c.prior)
    return Spend(
        currency=catalogue.currency,
        total=round(sum(session.spent for session in sessions), 6),
        finished=sum(session.logged_answer.diagnosis is not None for session in sessions),
        mean=logged.mean_spend,
        tests={test: charged[test] for test in catalogue.test_index},
    )


def _uptake(sessions: Sequence[Session], logged: Arm) -> Uptake:
    steps = [(s, took) for s in sessions for took in [True] * s.followed + [False] * s.departed]
    taken = np.array([took for _, took in steps], bool)
    return Uptake(
        followed=int(taken.sum()),
        departed=int((~taken).sum()),
        followed_rate=proportion(taken, patient_numbers([session for session, _ in steps])),
        inconclusive_rate=logged.inconclusive_rate,
    )
