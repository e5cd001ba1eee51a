"""Each patient's outcome under one testing strategy. Every figure is computed from these."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.decision import Episodes, play
from workup.errors import CohortError
from workup.model import Model, OperatingPoint, PointSummary
from workup.protocol import probabilities_disagree
from workup_training.fitting import Cohort, Method, Target, patient_returns
from workup_training.methods import Panel


@dataclass(frozen=True)
class Outcomes:
    """One episode for each row of the cohort, at one error price."""

    cohort: Cohort
    error_price: float
    episodes: Episodes
    # The summary of the operating point that was played, or one for each fold.
    summaries: tuple[PointSummary, ...] = ()
    panels: tuple[tuple[str, ...], ...] = ()  # for a fixed panel: the tests chosen in each fold
    disagreements: Bools | None = None  # for a protocol: see `protocol_disagreements`
    contrary: Episodes | None = None  # see `World.contrary`

    @property
    def right(self) -> Bools:
        right: Bools = self.episodes.diagnosis == self.cohort.labels
        return right

    @property
    def test_counts(self) -> Floats:
        counts: Floats = (self.episodes.asked >= 0).sum(axis=1).astype(float)
        return counts

    def returns(self, losses: Floats | None = None) -> Floats:
        """Each patient's return, by default under the catalogue's error costs."""
        return patient_returns(self.cohort, self.episodes, self.error_price, losses)

    def beside(self, ours: "Outcomes") -> Self:
        """These outcomes as a comparator for `ours`, judged against the same true diagnoses."""
        cohort = self.cohort.with_labels(ours.cohort.labels)
        return replace(self, cohort=cohort, episodes=self.contrary or self.episodes)

    def take(self, rows: Bools) -> Self:
        arrays = (getattr(self.episodes, field.name)[rows] for field in fields(Episodes))
        marks = None if self.disagreements is None else self.disagreements[rows]
        return replace(
            self,
            cohort=self.cohort.take(rows),
            episodes=Episodes(*arrays),
            disagreements=marks,
            contrary=None,
        )


def outcomes_of(method: Method, model: Model, point: OperatingPoint, cohort: Cohort) -> Outcomes:
    episodes = method.play(model, point, cohort)
    marks = protocol_disagreements(model, point, episodes)
    return Outcomes(cohort, point.error_price, episodes, (point.summary,), disagreements=marks)


def protocol_disagreements(model: Model, point: OperatingPoint, episodes: Episodes) -> Bools | None:
    """Marks the answers that would carry the warning `protocol_disagrees`.

    It is None with no protocol.
    """
    if model.protocol(point) is None:
        return None
    return episodes.conclusive & probabilities_disagree(
        episodes.probabilities, episodes.diagnosis, point.losses, model.referral(point)
    )


def play_panels(panels: Sequence[tuple[Model, Target, Bools]], cohort: Cohort) -> list[Outcomes]:
    return [play_panel(model, target, tests, cohort) for model, target, tests in panels]


def play_panel(model: Model, target: Target, tests: Bools, cohort: Cohort) -> Outcomes:
    """Order the same tests for everyone, as the clinical rules allow, and answer with `model`."""
    point = OperatingPoint(target.error_price, target.losses, Panel(tests))
    if model.catalogue.referrals and model.catalogue.referral_cost is None:
        # Only the protocol needed referrals, so turn them off. A panel then gives an answer even if
        # it lacks a result.
        model = replace(model, catalogue=model.catalogue.model_copy(update={"referrals": False}))
    episodes = play(model, point, cohort.values, cohort.bounds, unreported=cohort.unreported)
    names = tuple(name for name, test in model.catalogue.test_index.items() if tests[test])
    return Outcomes(cohort, target.error_price, episodes, panels=(names,))


def pool(cohort: Cohort, folds: Ints, results: Sequence[Sequence[Outcomes]]) -> list[Outcomes]:
    """Join the folds' outcomes in the cohort's order, at each price that every fold offers."""
    order = np.argsort(np.argsort(folds, kind="stable"))
    by_price = [{outcomes.error_price: outcomes for outcomes in result} for result in results]
    prices = [price for price in by_price[0] if all(price in fold for fold in by_price)]
    if cohort.catalogue is not (played := results[0][0].cohort.catalogue):
        # A protocol's catalogue may allow referrals where the table's does not.
        cohort = replace(cohort, catalogue=played)
    if not prices:
        raise CohortError("The folds have no error price in common, so they cannot be pooled.")
    return [_join(cohort, [fold[price] for fold in by_price], order) for price in prices]


def _join(cohort: Cohort, parts: Sequence[Outcomes], order: Ints) -> Outcomes:
    arrays = (
        np.concatenate([getattr(part.episodes, field.name) for part in parts])[order]
        for field in fields(Episodes)
    )
    summaries = tuple(summary for part in parts for summary in part.summaries)
    panels = tuple(panel for part in parts for panel in part.panels)
    marks = [part.disagreements for part in parts if part.disagreements is not None]
    joined = np.concatenate(marks)[order] if marks else None
    return Outcomes(cohort, parts[0].error_price, Episodes(*arrays), summaries, panels, joined)
