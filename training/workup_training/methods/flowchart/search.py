"""Finds a chain of steps, each of which answers some patients and sends the others on.

Steps are added, replaced and removed for as long as the cost falls. Costs are in error prices,
added up over the patients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints
from workup.catalogue import Referral, referral_for, worst_guess_cost
from workup.decision import Clock
from workup_training.fitting import Cohort, Target
from workup_training.methods.flowchart.branches import Actions, Branches, best_branches
from workup_training.methods.flowchart.scales import Scale

MOST_STEPS = 12
_MOST_ITEMS = 24  # of all scores together, so that they fit on the page
_SHORTLIST, _SWEEPS = 3, 2
# To avoid fitting noise, a cut-off must save the cost of one guess, plus a share of the total cost.
_PER_CUT, _SHARE_OF_STAKE = 1.0, 0.001
_PER_ITEM = 0.2  # the penalty for each item of a score, as a share of a cut-off's
# Patients who stop at an earlier step keep this small weight, so that its cut-off can still move.
_ELSEWHERE = 0.02


@dataclass(frozen=True)
class Stage:
    """A step before its branches are fitted."""

    scale: Scale
    tests: Bools  # (T,): the tests that the step reads, and any ordered early for later steps
    weight: Floats  # (n,): a first guess at who gets here


@dataclass(frozen=True)
class Chain:
    stages: list[Stage]  # their weights say who really reaches each step
    branches: list[Branches]
    ahead: list[Floats]  # (n,) each: what a patient costs from that step on
    cost: float  # with the penalties for its size


class Search:
    """A local search for the best chain. Its actions are each diagnosis, referral, and going on.

    Without thresholds or a stated referral cost, only a patient who lacks a result is referred.
    """

    def __init__(
        self, cohort: Cohort, truth: Floats, target: Target, max_tests: int | None, max_steps: int
    ) -> None:
        self.rules, self.price, self.count = cohort.rules, target.error_price, len(cohort)
        self.max_tests, self.max_steps = max_tests, max_steps
        catalogue, losses = cohort.catalogue, target.losses
        self.owed = self.rules.diagnosis_requires.copy()  # (answers, T): tests that rules will add
        for checks, must in zip(self.rules.red_flags, self.rules.must_exclude, strict=True):
            rule_outs = np.arange(len(losses)) != self.rules.positive
            self.owed[np.ix_(rule_outs, min(checks, key=self.rules.price_of).tests)] |= must
        guess = max(worst_guess_cost(target.losses), TIE)
        self.referral = referral = referral_for(catalogue, losses, self.price)
        self.refer, self.onward = len(losses), len(losses) + 1
        refers_by_choice = catalogue.thresholds is not None or catalogue.referral_cost is not None
        self.choices: Ints = np.arange(self.refer + refers_by_choice)
        self.rule_outs: Ints = np.flatnonzero(np.arange(len(losses)) != self.rules.positive)
        if referral:
            losses = np.column_stack([_held_to_thresholds(referral), referral.costs])
        else:
            losses = np.column_stack([losses, np.full(len(losses), guess)])
        self.owed = np.vstack([self.owed, np.zeros_like(self.rules.root)])
        self.errors: Floats = truth @ losses
        stake = self.errors[:, self.choices].sum(axis=0).min()
        self.per_cut = guess * _PER_CUT + _SHARE_OF_STAKE * min(stake, guess * self.count)
        self._bills: dict[bytes, tuple[Bools, float]] = {}
        self._answers: dict[bytes, Floats] = {}

    def best_chain(self, scales: Sequence[Scale]) -> Chain:
        best = self._fitted([])
        while True:
            rival = min(self._neighbours(best, scales), key=lambda chain: chain.cost, default=best)
            if rival.cost >= best.cost - _PER_ITEM * self.per_cut / 2:
                return best
            best = rival

    def answers(self, had: Bools) -> Floats:
        """(n, answers): the cost of each answer, for a patient who has had these tests."""
        if (key := had.tobytes()) not in self._answers:
            extra = [self.bill(had, tests)[1] if tests.any() else 0.0 for tests in self.owed]
            self._answers[key] = self.errors + extra
        return self._answers[key]

    def answer_for_all(self) -> int:
        """The best action if no step is taken."""
        return int(self.answers(self.rules.root)[:, self.choices].sum(axis=0).argmin())

    def bill(self, had: Bools, tests: Bools) -> tuple[Bools, float]:
        """The tests done after ordering `tests`, and the price of that order with its wait."""
        if (key := had.tobytes() + tests.tobytes()) not in self._bills:
            rules = self.rules
            new = rules.with_prerequisites(tests & ~had, had)
            money = rules.round_bill(rules.prices(had[None]), new[None])[0] + rules.burden @ new
            price = (money + rules.waiting_for(new)) / self.price
            self._bills[key] = rules.with_free(had | new), float(price)
        return self._bills[key]

    def _neighbours(self, chain: Chain, scales: Sequence[Scale]) -> Iterator[Chain]:
        stages = chain.stages
        if len(stages) < self.max_steps:
            for place in range(len(stages) + 1):
                yield from self._with_step(chain, place, scales)
        for place in range(len(stages)):
            yield (shorter := self._fitted([*stages[:place], *stages[place + 1 :]]))
            yield from self._with_step(shorter, min(place, len(shorter.stages)), scales)
            if place and self.rules.has_waiting:
                yield self._fitted(_ordered_earlier(stages, place))

    def _with_step(self, chain: Chain, place: int, scales: Sequence[Scale]) -> Iterator[Chain]:
        """The most promising chains that have one more step, inserted at index `place`."""
        before, after = chain.stages[:place], chain.stages[place:]
        had, now = self._prices(before)[0][-1], self._cost_before(chain, place)
        reach = before[-1].weight if before else np.ones(self.count)
        regret = now - self.errors[:, self.choices].min(axis=1)
        weight = _in_doubt(before[-1], regret) if before else reach
        costs = self._action_costs(had, chain.ahead[place] if after else None)
        weighted = costs * weight[:, None]
        gains = np.full(len(scales), -np.inf)
        for number, scale in enumerate(scales):
            then, price = self.bill(had, scale.tests)
            if self.rules.room(then, self.max_tests) < 0 and (then != had).any():
                continue
            if after:
                # A later step's test costs less, or nothing, once this step has ordered it.
                price -= self.bill(had, after[0].tests)[1] - self.bill(then, after[0].tests)[1]
            branches = best_branches(scale, weighted, self.per_cut / 4, self._actions(then, after))
            saved = (now - costs[np.arange(self.count), branches.action] - price) * reach
            # Count only the previous step's bands that gain from this step, since it would send no
            # others here.
            gain = (before[-1].scale.by_band @ saved).clip(0).sum() if before else saved.sum()
            gains[number] = gain - branches.selection_gain - self._penalty(branches)
        for number in np.argsort(-gains, kind="stable")[:_SHORTLIST]:
            if gains[number] > -np.inf:
                stages = [*before, Stage(scales[number], scales[number].tests, weight), *after]
                yield self._fitted(stages)
                if before and self.rules.has_waiting:
                    yield self._fitted(_ordered_earlier(stages, place))

    def _cost_before(self, chain: Chain, place: int) -> Floats:
        """(n,): what each patient costs once the tests of the steps before `place` are paid."""
        if not place:
            return chain.ahead[0]
        return chain.ahead[place - 1] - self._prices(chain.stages[:place])[1][-1]

    def _fitted(self, stages: list[Stage]) -> Chain:
        """Fit the branches from the last step back, update who reaches each step, and repeat."""
        had, prices = self._prices(stages)
        if not stages:
            ahead = [self.answers(had[0])[:, self.answer_for_all()]]
            return Chain([], [], ahead, float(ahead[0].sum()))
        weights = [stage.weight for stage in stages]
        for sweep in range(_SWEEPS, -1, -1):
            fitted: list[Branches] = []
            ahead = []
            for place in reversed(range(len(stages))):
                costs = self._action_costs(had[place + 1], ahead[0] if ahead else None)
                weight = np.maximum(weights[place], _ELSEWHERE * weights[max(place - 1, 0)] * sweep)
                actions = self._actions(had[place + 1], stages[place + 1 :])
                branches = best_branches(
                    stages[place].scale, costs * weight[:, None], self.per_cut, actions
                )
                fitted.insert(0, branches)
                ahead.insert(0, costs[np.arange(self.count), branches.action] + prices[place])
            weights = [np.ones(self.count)]
            for branches in fitted[:-1]:
                weights.append(weights[-1] * (branches.action == self.onward))
        stages = [
            Stage(s.scale, s.tests, weight) for s, weight in zip(stages, weights, strict=True)
        ]
        cost = ahead[0].sum() + sum(self._penalty(each) + each.selection_gain for each in fitted)
        return Chain(stages, fitted, ahead, float(cost) if self._fits(stages, had[-1]) else np.inf)

    def _fits(self, stages: list[Stage], had: Bools) -> bool:
        items = sum(len(scale.items) for scale in {stage.scale for stage in stages})
        within = self.rules.room(had, self.max_tests) >= 0 or (had == self.rules.root).all()
        return items <= _MOST_ITEMS and bool(within) and self._repeats_in_time(stages)

    def _repeats_in_time(self, stages: list[Stage]) -> bool:
        """Whether the chain comes to each repeat before its window has closed."""
        rules, patient = self.rules, np.zeros(1, int)
        if not rules.has_repeats:
            return True
        clock = Clock(rules, rules.root[None])
        for before, after in pairwise(self._prices(stages)[0]):
            left = after & ~before
            while (ordered := left & ~(left @ rules.apart)).any():
                if (clock.lapsed(patient) & ordered).any():
                    return False
                clock.wait_for(patient, ordered)
                left = left & ~ordered
        return True

    def _prices(self, stages: Sequence[Stage]) -> tuple[list[Bools], list[float]]:
        """The tests that are done at the start and after each step, and each step's price."""
        had, prices = [self.rules.root], []
        for stage in stages:
            then, price = self.bill(had[-1], stage.tests)
            had.append(then)
            prices.append(price)
        return had, prices

    def _actions(self, had: Bools, later: Sequence[Stage]) -> Actions:
        return Actions(
            for_bands=np.append(self.choices, self.onward) if later else self.choices,
            refer=self.refer,
            onward=self.onward,
            rule_outs=self.rule_outs,
            tests_further=bool(later) and not (later[0].scale.tests & had).any(),
        )

    def _action_costs(self, had: Bools, onward: Floats | None) -> Floats:
        answers = self.answers(had)
        return answers if onward is None else np.column_stack([answers, onward])

    def _penalty(self, branches: Branches) -> float:
        cuts = max(len(branches.stops) - 1, 1)
        return self.per_cut * (cuts + _PER_ITEM * len(branches.scale.items))


def _held_to_thresholds(referral: Referral) -> Floats:
    """The losses, raised until referral is the best action for any risk between the thresholds."""
    losses, ill = referral.losses.astype(float), referral.positive
    if ill is not None and referral.rule_out is not None and referral.rule_in is not None:
        well = np.arange(len(losses)) != ill
        ends = referral.costs[well].mean(), referral.costs[ill]
        low, high = np.interp([referral.rule_out, referral.rule_in], [0, 1], ends)
        losses[ill, well] = np.maximum(losses[ill, well], low / referral.rule_out)
        losses[well, ill] = np.maximum(losses[well, ill], high / (1 - referral.rule_in))
    return losses


def _in_doubt(stage: Stage, regret: Floats) -> Floats:
    """(n,): the patients at this step, weighted by how much their band has left to gain."""
    by_band = stage.scale.by_band
    mean = by_band @ (regret * stage.weight) / np.maximum(by_band @ stage.weight, 1)
    weight: Floats = stage.weight * mean[stage.scale.band]
    return weight / max(float(np.average(weight, weights=weight + TIE)), TIE)


def _ordered_earlier(stages: list[Stage], place: int) -> list[Stage]:
    """The stages with one step's tests moved up to the previous step that orders any."""
    had, earlier = np.zeros_like(stages[0].tests), 0
    for number, stage in enumerate(stages[:place]):
        earlier = number if (stage.tests & ~had).any() else earlier
        had |= stage.tests
    host = stages[earlier]
    joined = Stage(host.scale, host.tests | stages[place].tests, host.weight)
    return [*stages[:earlier], joined, *stages[earlier + 1 :]]
