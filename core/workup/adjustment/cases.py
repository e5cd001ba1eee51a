"""Sensitivity analyses, for errors that imputation cannot reveal because no record shows them."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from workup.adjustment.gaps import Draw, Gaps
from workup.arrays import Bools, Ints
from workup.decision import REFER, RULE_IN, RULE_OUT, Episodes

_SURE = 0.999


class Case(Enum):
    AS_DRAWN = auto()
    # Assume a wrong answer (WORST) or a right one (BEST) for every patient in a subgroup where
    # nobody was tested or confirmed.
    WORST = auto()
    BEST = auto()
    # Assume one more recorded error, weighted by the number of patients that one record represents.
    ONE_MORE_ERROR = auto()


@dataclass(frozen=True, eq=False)
class World:
    """One imputed table, and the sensitivity case to assume for it."""

    gaps: Gaps
    draw: Draw
    case: Case = Case.AS_DRAWN

    @cached_property
    def never_tested(self) -> Bools:
        return self.gaps.never_tested(self.draw.labels)

    def judged(self, episodes: Episodes, *, orders_tests: bool) -> tuple[Ints, Episodes]:
        """The true diagnoses and the answers in this case.

        Without `orders_tests`, the episodes used only recorded results, as usual care does.
        """
        if self.case is Case.AS_DRAWN:
            return self.draw.labels, episodes
        answered = episodes.diagnosis >= 0
        drawn = episodes.tests_asked & self.gaps.lacking & orders_tests
        if self.case is Case.ONE_MORE_ERROR:
            relabelled = self._one_record_of_diagnoses(episodes)
            reanswered = self._one_record_of_results(episodes, drawn)
        else:
            relabelled = self.gaps.never_confirmed
            reanswered = np.asarray((drawn & self.never_tested).any(axis=1))
        right = self.case is Case.BEST
        said = self._said(episodes)
        labels = np.where(
            relabelled & answered, said if right else self._other(said), self.draw.labels
        )
        return labels, self._answering(
            episodes, reanswered & answered, labels if right else self._other(labels)
        )

    def contrary(self, episodes: Episodes, *, orders_tests: bool) -> Episodes:
        """The comparator's answers, which take the best case when the model takes the worst."""
        opposite = {Case.WORST: Case.BEST, Case.BEST: Case.WORST}.get(self.case)
        if opposite is None or not orders_tests:
            return episodes
        unknown = np.asarray((episodes.tests_asked & self.never_tested).any(axis=1))
        labels = self.draw.labels
        return self._answering(
            episodes, unknown, labels if opposite is Case.BEST else self._other(labels)
        )

    def _said(self, episodes: Episodes) -> Ints:
        """The true diagnosis that would make each answer right. A referral counts as `positive`."""
        positive = self.gaps.rules.positive
        return np.where(
            (episodes.disposition == REFER) & (positive >= 0), positive, episodes.diagnosis
        )

    def _other(self, labels: Ints) -> Ints:
        """A wrong diagnosis for each label, which is `positive` unless the label already is."""
        positive, count = self.gaps.rules.positive, len(self.gaps.catalogue.labels)
        return np.where((labels == positive) | (positive < 0), (labels + 1) % count, positive)

    def _answering(self, episodes: Episodes, rows: Bools, answers: Ints) -> Episodes:
        if not rows.any():
            return episodes
        positive, count = self.gaps.rules.positive, episodes.probabilities.shape[1]
        settled = np.where((answers == positive) | (positive < 0), RULE_IN, RULE_OUT)
        certain = _SURE * np.eye(count)[answers] + (1 - _SURE) / count
        return replace(
            episodes,
            diagnosis=np.where(rows, answers, episodes.diagnosis),
            disposition=np.where(rows & (episodes.disposition >= 0), settled, episodes.disposition),
            conclusive=episodes.conclusive | rows,
            probabilities=np.where(rows[:, None], certain, episodes.probabilities),
        )

    def _one_record_of_diagnoses(self, episodes: Episodes) -> Bools:
        gaps, chosen = self.gaps, np.zeros(len(episodes.diagnosis), bool)
        confirmed, answered = (
            gaps.labels >= 0,
            (episodes.disposition != REFER) & (episodes.diagnosis >= 0),
        )
        called_ill = episodes.diagnosis == gaps.rules.positive
        for group in (answered & called_ill, answered & ~called_ill):
            unconfirmed = group & ~confirmed & ~gaps.never_confirmed
            stands_for = unconfirmed.sum() / max(np.sum(group & confirmed), 1)
            chosen[self._least_sure(episodes, unconfirmed, stands_for)] = True
        return chosen

    def _one_record_of_results(self, episodes: Episodes, drawn: Bools) -> Bools:
        chosen, ill = np.zeros(len(drawn), bool), self.draw.labels == self.gaps.rules.positive
        drawn = drawn & ~self.never_tested
        for group in (ill, ~ill):
            stands_for = drawn[group].sum(axis=0) / np.maximum(self.gaps.had[group].sum(axis=0), 1)
            test = stands_for.argmax()
            chosen[self._least_sure(episodes, group & drawn[:, test], stands_for[test])] = True
        return chosen

    def _least_sure(self, episodes: Episodes, among: Bools, count: float) -> Ints:
        """The `count` least certain patients in `among` whose answer was right."""
        labels = self.draw.labels
        rows = np.flatnonzero(among & (self._said(episodes) == labels))
        sureness = episodes.probabilities[rows, labels[rows]]
        return rows[np.argsort(sureness, kind="stable")[: round(count)]]
