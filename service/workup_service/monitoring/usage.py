"""Spend, uptake and accuracy of a group of sessions, with 95% intervals."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel, Field

from workup.advice import Conclusion
from workup.arrays import Ints
from workup.catalogue import Catalogue
from workup.decision import DISPOSITIONS
from workup.intervals import mean, proportion
from workup_service.sessions import Session

Diagnosed = list[tuple[Session, Conclusion]]


class Interval(BaseModel):
    value: float
    low: float | None
    high: float | None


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


class Outcomes(BaseModel):
    confirmed: int = Field(description="Sessions with a confirmed diagnosis.")
    scored: int = Field(description="Those of them that had finished.")
    correct: int
    coverage: Interval | None = Field(description="The share of finished sessions confirmed.")
    accuracy: Interval | None = Field(description="Best guesses included, as in the evaluation.")
    accuracy_when_conclusive: Interval | None
    sensitivity: Interval | None
    specificity: Interval | None
    confusion: dict[str, dict[str, int]] = Field(description="By confirmed, then given diagnosis.")


class DispositionCounts(BaseModel):
    sessions: int
    share: Interval | None = Field(description="Of the finished sessions.")
    confirmed: int
    ill: int | None = Field(description="Those confirmed to have the `positive` diagnosis.")


class UsageFigures(BaseModel):
    spend: Spend
    advice: Uptake
    outcomes: Outcomes
    dispositions: dict[str, DispositionCounts] | None = Field(
        description="By rule_out, rule_in and refer, if the model has thresholds or red flags."
    )
    red_flags: dict[str, int] = Field(description="By message, the sessions that each one ended.")


def figures(catalogue: Catalogue, sessions: Sequence[Session]) -> UsageFigures:
    finished = [
        (s, s.logged_answer.diagnosis) for s in sessions if s.logged_answer.diagnosis is not None
    ]
    return UsageFigures(
        spend=_spend(catalogue, sessions, [session for session, _ in finished]),
        advice=_uptake(sessions, finished),
        outcomes=outcomes_of(catalogue, sessions, finished),
        dispositions=dispositions_of(catalogue, finished) if catalogue.has_dispositions else None,
        red_flags={
            flag.message: sum(_raised(flag.message, session) for session in sessions)
            for flag in catalogue.red_flags
        },
    )


def _raised(message: str, session: Session) -> bool:
    return any((w.code, w.message) == ("red_flag", message) for w in session.logged_answer.warnings)


def dispositions_of(catalogue: Catalogue, finished: Diagnosed) -> dict[str, DispositionCounts]:
    def counts(name: str) -> DispositionCounts:
        outcomes = [session.outcome for session, given in finished if given.disposition == name]
        return DispositionCounts(
            sessions=len(outcomes),
            share=_share(finished, lambda _, given: given.disposition == name),
            confirmed=len(outcomes) - outcomes.count(None),
            ill=outcomes.count(catalogue.positive) if catalogue.positive else None,
        )

    return {name: counts(name) for name in DISPOSITIONS}


def _spend(catalogue: Catalogue, sessions: Sequence[Session], finished: list[Session]) -> Spend:
    charged = Counter(c.test for session in sessions for c in session.charges if not c.prior)
    bills = np.array([session.spent for session in finished])
    return Spend(
        currency=catalogue.currency,
        total=round(sum(session.spent for session in sessions), 6),
        finished=len(finished),
        mean=mean(bills, patient_numbers(finished), least=0) if finished else None,
        tests={test: charged[test] for test in catalogue.test_index},
    )


def _uptake(sessions: Sequence[Session], finished: Diagnosed) -> Uptake:
    steps = [(s, took) for s in sessions for took in [True] * s.followed + [False] * s.departed]
    taken = np.array([took for _, took in steps], bool)
    return Uptake(
        followed=int(taken.sum()),
        departed=int((~taken).sum()),
        followed_rate=proportion(taken, patient_numbers([session for session, _ in steps])),
        inconclusive_rate=inconclusive_rate(finished),
    )


def inconclusive_rate(finished: Diagnosed) -> Interval | None:
    return _share(finished, lambda _, given: not given.conclusive)


def outcomes_of(catalogue: Catalogue, sessions: Sequence[Session], finished: Diagnosed) -> Outcomes:
    positive, labels = catalogue.positive, catalogue.labels
    scored = [(session, given) for session, given in finished if session.outcome is not None]
    pairs = Counter((session.outcome, given.guess.label) for session, given in scored)
    ill = [pair for pair in scored if pair[0].outcome == positive]
    well = [pair for pair in scored if positive is not None and pair[0].outcome != positive]

    def right(session: Session, given: Conclusion) -> bool:
        return session.outcome == given.guess.label

    return Outcomes(
        confirmed=sum(session.outcome is not None for session in sessions),
        scored=len(scored),
        correct=sum(pairs[label, label] for label in labels),
        coverage=_share(finished, lambda session, _: session.outcome is not None),
        accuracy=_share(scored, right),
        accuracy_when_conclusive=_share([pair for pair in scored if pair[1].conclusive], right),
        # As in the evaluation, a referral is neither a miss nor a false alarm.
        sensitivity=_share(ill, lambda _, given: given.guess.label == positive or _referred(given)),
        specificity=_share(
            well, lambda _, given: given.guess.label != positive or _referred(given)
        ),
        confusion={true: {given: pairs[true, given] for given in labels} for true in labels},
    )


def _referred(given: Conclusion) -> bool:
    return given.disposition == "refer"


def _share(among: Diagnosed, holds: Callable[[Session, Conclusion], bool]) -> Interval | None:
    hits = np.array([holds(*pair) for pair in among], bool)
    estimate = proportion(hits, patient_numbers([session for session, _ in among]))
    return None if estimate is None else Interval(**estimate)


def patient_numbers(sessions: Sequence[Session]) -> Ints:
    """A number for each patient, so that repeat visits do not narrow the intervals."""
    numbers: dict[object, int] = {}
    names = (s.patient.ref or s.patient.identifiers or s.id for s in sessions)
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
