"""Runs fitted testing strategies on held-out patients, and adjusts their figures for gaps."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from workup.adjustment import Gaps, World, adjusted
from workup.arrays import Ints
from workup.model import Adjustment, Model
from workup.predictors import Classifier
from workup_training.evaluation.cross_validation import benchmark_folds, map_folds
from workup_training.evaluation.outcomes import Outcomes, outcomes_of, pool
from workup_training.fitting import (
    Cohort,
    Method,
    Runner,
    Task,
    completed,
    gaps_of,
    probabilities_of,
)
from workup_training.methods import fit_model

Figures = TypeVar("Figures")
Played = Mapping[Hashable, list[Outcomes]]
MODEL = "model"  # the name of the only contender in `lineup_of`


@dataclass(frozen=True)
class Contender:
    """One testing strategy in a comparison. It gives an outcome for each of its error prices."""

    play: Callable[[Cohort], list[Outcomes]]
    orders_tests: bool = True  # false for usual care, which has only the recorded results


@dataclass(frozen=True)
class Lineup:
    """The contenders that were fitted without one fold, by name."""

    classifier: Classifier  # used to impute that fold's missing diagnoses
    contenders: Mapping[Any, Contender]


@dataclass(frozen=True)
class Trial:
    """A paired comparison: every contender gets the same patients and the same imputed values."""

    cohort: Cohort
    lineups: Sequence[Lineup]
    folds: Ints | None = None  # None if one lineup plays everyone
    runner: Runner = field(default_factory=Runner)

    def adjusted(self, figures: Callable[[Played], Figures]) -> Figures:
        """The figures, adjusted for gaps in the records: see `workup.adjustment.adjusted`."""
        runner = self.runner.for_one_fit(len(self.cohort))
        return adjusted(self.gaps, partial(self._measure, figures), runner.map)

    def as_recorded(self, *names: Hashable) -> Played:
        """Unadjusted outcomes for the confirmed patients.

        A missing test is charged, with no result.
        """
        played, confirmed = self._play(self.cohort, names), self.cohort.confirmed
        return {name: [each.take(confirmed) for each in played[name]] for name in names}

    @cached_property
    def gaps(self) -> Gaps:
        cohort, probabilities = self.cohort, None
        if not cohort.confirmed.all():
            probabilities = np.empty((len(cohort), len(cohort.catalogue.labels)))
            for rows, lineup in zip(self._rows, self.lineups, strict=True):
                probabilities[rows] = probabilities_of(lineup.classifier, cohort.take(rows))
        return gaps_of(cohort, self.folds, probabilities)

    @property
    def adjustment(self) -> Adjustment:
        gaps = self.gaps
        never = gaps.never_tested(gaps.draw(np.random.default_rng(0)).labels).sum(axis=0)
        tests = gaps.catalogue.test_index
        return {
            "unconfirmed": int(np.sum(~self.cohort.confirmed)),
            "never_confirmed": int(gaps.never_confirmed.sum()),
            "never_tested": {name: int(never[test]) for name, test in tests.items() if never[test]},
        }

    @cached_property
    def _fold_of_row(self) -> Ints:
        return np.zeros(len(self.cohort), int) if self.folds is None else self.folds

    @cached_property
    def _rows(self) -> list[Ints]:
        return [np.flatnonzero(self._fold_of_row == fold) for fold in np.unique(self._fold_of_row)]

    def _measure(
        self, figures: Callable[[Played], Figures], worlds: Sequence[World]
    ) -> list[Figures]:
        contenders = self.lineups[0].contenders
        played = self._play(completed(self.cohort, worlds[0].draw), list(contenders))
        return [
            figures(
                {
                    name: [_judged(each, world, contenders[name].orders_tests) for each in series]
                    for name, series in played.items()
                }
            )
            for world in worlds
        ]

    def _play(self, complete: Cohort, names: Sequence[Hashable]) -> Played:
        recorded = replace(self.cohort, labels=complete.labels)
        results: dict[Hashable, list[list[Outcomes]]] = {name: [] for name in names}
        for rows, lineup in zip(self._rows, self.lineups, strict=True):
            patients = {True: complete.take(rows), False: recorded.take(rows)}
            for name in names:
                contender = lineup.contenders[name]
                results[name].append(contender.play(patients[contender.orders_tests]))
        return {name: pool(recorded, self._fold_of_row, parts) for name, parts in results.items()}


def contender_of(method: Method, model: Model) -> Contender:
    return Contender(partial(_at_every_price, method, model), method.orders_tests)


def lineup_of(method: Method, model: Model) -> Lineup:
    return Lineup(model.classifier, {MODEL: contender_of(method, model)})


def cross_validated_trial(method: Method, task: Task) -> Trial:
    """A cross-validated trial of the method alone, with no baselines."""
    folds = benchmark_folds(task.cohort)
    lineups = map_folds(partial(fitted_lineup, method), task, folds)
    return Trial(task.cohort, lineups, folds, task.runner)


def cross_validated_outcomes(method: Method, task: Task) -> list[Outcomes]:
    """Out-of-fold work-ups of the confirmed patients, on recorded results with no imputation."""
    return cross_validated_trial(method, task).as_recorded(MODEL)[MODEL]


def fitted_lineup(method: Method, task: Task, held_out: Cohort) -> Lineup:
    return lineup_of(method, fit_model(method, task))


def _at_every_price(method: Method, model: Model, cohort: Cohort) -> list[Outcomes]:
    if cohort.catalogue is not model.catalogue:
        # The method's catalogue may allow referrals where the table's does not.
        cohort = replace(cohort, catalogue=model.catalogue)
    return [outcomes_of(method, model, point, cohort) for point in model.points]


def _judged(outcomes: Outcomes, world: World, orders_tests: bool) -> Outcomes:
    if not world.gaps.exist:
        return outcomes
    # Count a request as unanswered if the record lacked the test, even though it was imputed.
    lacked = (outcomes.episodes.tests_asked & ~world.gaps.had).sum(axis=1)
    played = replace(outcomes.episodes, unanswered=lacked)
    labels, episodes = world.judged(played, orders_tests=orders_tests)
    return replace(
        outcomes,
        cohort=outcomes.cohort.with_labels(labels),
        episodes=episodes,
        contrary=world.contrary(played, orders_tests=orders_tests),
    )
