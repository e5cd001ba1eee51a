"""How often a group of sessions was answered rightly, with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from workup.arrays import Bools, Ints
from workup.catalogue import Catalogue
from workup.decision import DISPOSITIONS, REFER, Episodes
from workup.intervals import Estimate, proportion
from workup_service.sessions import Session


class Interval(BaseModel):
    value: float
    low: float | None
    high: float | None
    range: list[float] | None = Field(
        default=None,
        exclude_if=lambda ends: ends is None,
        description="The least and the most that the records allow, where they allow no single "
        "figure. `value` is then the worst case.",
    )


class Rates(BaseModel):
    accuracy: Interval | None = Field(description="Best guesses included, as in the evaluation.")
    accuracy_when_conclusive: Interval | None
    sensitivity: Interval | None
    specificity: Interval | None


class Outcomes(Rates):
    """The rates are estimates for all finished sessions, and the counts are of confirmed ones."""

    confirmed: int = Field(description="Sessions with a confirmed diagnosis.")
    scored: int = Field(description="Those of them that had finished.")
    correct: int
    coverage: Interval | None = Field(description="The share of finished sessions confirmed.")
    confusion: dict[str, dict[str, int]] = Field(description="By confirmed, then given diagnosis.")
    unadjusted: Rates = Field(description="Of the confirmed sessions that lack no test, alone.")


class DispositionCounts(BaseModel):
    sessions: int
    share: Interval | None = Field(description="Of the finished sessions.")
    confirmed: int
    ill: int | None = Field(description="Those confirmed to have the `positive` diagnosis.")


@dataclass(frozen=True)
class Answers:
    """The answers that were given to, or replayed for, some sessions. All arrays are (n,)."""

    catalogue: Catalogue
    episodes: Episodes  # a session with no answer has the diagnosis -1
    labels: Ints  # the confirmed diagnosis, or else an imputed one
    confirmed: Ints  # -1 where no diagnosis was confirmed
    complete: Bools  # the answer rests on no imputed result
    patients: Ints

    def figures(self, among: Bools) -> dict[str, Any]:
        """The inconclusive rate, outcomes and dispositions of the sessions in `among`, as dicts."""
        finished = among & (self.episodes.diagnosis >= 0)
        return {
            "inconclusive_rate": self._share(~self.episodes.conclusive, finished),
            "outcomes": self._outcomes(among, finished),
            "dispositions": self._dispositions(finished),
        }

    def _outcomes(self, among: Bools, finished: Bools) -> dict[str, Any]:
        names, confirmed = self.catalogue.labels, self.confirmed >= 0
        scored, pairs = finished & confirmed, np.zeros((len(names), len(names)), int)
        np.add.at(pairs, (self.confirmed[scored], self.episodes.diagnosis[scored]), 1)
        return {
            # With no confirmed diagnosis, give no rates. They would only compare the model with
            # diagnoses that it imputed itself.
            **self._rates(finished & scored.any()),
            "unadjusted": self._rates(scored & self.complete),
            "confirmed": int(np.sum(among & confirmed)),
            "scored": int(scored.sum()),
            "correct": int(pairs.trace()),
            "coverage": self._share(confirmed, finished),
            "confusion": {
                true: dict(zip(names, row, strict=True))
                for true, row in zip(names, pairs.tolist(), strict=True)
            },
        }

    def _rates(self, rows: Bools) -> dict[str, Estimate | None]:
        given, referred = self.episodes.diagnosis, self.episodes.disposition == REFER
        ill, positive = self.labels == self._positive, self._positive
        return {
            "accuracy": self._share(given == self.labels, rows),
            "accuracy_when_conclusive": self._share(
                given == self.labels, rows & self.episodes.conclusive
            ),
            # As in the evaluation, a referral is neither a miss nor a false alarm.
            "sensitivity": self._share((given == positive) | referred, rows & ill),
            "specificity": self._share(
                (given != positive) | referred, rows & ~ill & (positive >= 0)
            ),
        }

    def _dispositions(self, finished: Bools) -> dict[str, Any] | None:
        if not self.catalogue.has_dispositions:
            return None
        counts: dict[str, Any] = {}
        for code, name in enumerate(DISPOSITIONS):
            rows = finished & (self.episodes.disposition == code)
            ill = int(np.sum(self.confirmed[rows] == self._positive))
            counts[name] = {
                "sessions": int(rows.sum()),
                "share": self._share(rows, finished),
                "confirmed": int(np.sum(self.confirmed[rows] >= 0)),
                "ill": ill if self._positive >= 0 else None,
            }
        return counts

    @property
    def _positive(self) -> int:
        catalogue = self.catalogue
        return catalogue.labels.index(catalogue.positive) if catalogue.positive else -1

    def _share(self, hits: Bools, rows: Bools) -> Estimate | None:
        return proportion(hits[rows], self.patients[rows])


def patient_numbers(sessions: Sequence[Session]) -> Ints:
    """A number for each patient, so that repeat visits do not narrow the intervals."""
    numbers: dict[object, int] = {}
    names = (s.patient.ref or s.patient.identifiers or s.id for s in sessions)
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
