"""Referral as a third answer: when the probabilities settle nothing, and what that costs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best
from workup.catalogue.rules import loss_matrix
from workup.catalogue.schema import Catalogue

# The default referral cost makes even the dearest test worth ordering if it has this chance of
# settling a doubtful patient. Chosen by hand.
_FAIR_CHANCE = 0.25


@dataclass(frozen=True, eq=False)
class Referral:
    """The probabilities at which a patient is referred, and the costs, at one error price."""

    kind: ClassVar[str] = "referral"

    losses: Floats  # (K, K), [true, predicted], in error prices
    costs: Floats  # (K,): of referring a patient with each true diagnosis, in error prices
    positive: int | None = None
    rule_out: float | None = None  # probabilities of `positive`
    rule_in: float | None = None
    min_confidence: float | None = None

    @property
    def by_probability(self) -> bool:
        """Whether an uncertain probability can cause a referral, and not only a red flag."""
        return self.rule_out is not None or self.min_confidence is not None

    def answers(self, probabilities: Floats) -> tuple[Ints, Bools]:
        """(n,) each: the diagnosis or best guess, and whether it is too doubtful to give."""
        merit = -probabilities @ self.losses
        doubtful = np.zeros(len(merit), bool)
        if self.rule_out is not None and self.rule_in is not None:
            chance = probabilities[:, self.positive]
            low, high = chance <= self.rule_out + TIE, chance >= self.rule_in - TIE
            merit[low, self.positive], merit[high, self.positive] = -np.inf, np.inf
            doubtful = ~(low | high)
        diagnosis = first_best(merit)
        if self.min_confidence is not None:
            doubtful |= probabilities[np.arange(len(merit)), diagnosis] < self.min_confidence - TIE
        return diagnosis, doubtful


def referral_for(catalogue: Catalogue, losses: Floats, error_price: float) -> Referral | None:
    """None if the catalogue has no thresholds, red flags, `refer_to` or `min_confidence`.

    A safety floor makes misses or false alarms dearer in `losses` than the catalogue has them.
    The odds of the matching threshold then become stricter by the same factor.
    """
    if not (catalogue.has_dispositions or catalogue.min_confidence):
        return None
    positive = None if catalogue.positive is None else catalogue.labels.index(catalogue.positive)
    rule_out = rule_in = None
    if positive is not None and (limits := catalogue.thresholds):
        stricter = _mistakes(losses, positive) / _mistakes(loss_matrix(catalogue), positive)
        rule_out = _with_odds_times(limits.rule_out, 1 / max(stricter[0], 1.0))
        rule_in = _with_odds_times(limits.rule_in, max(stricter[1], 1.0))
        costs = _implied_costs(losses, positive, rule_out, rule_in)
        costs += finishing_cost(catalogue) / error_price
    else:
        costs = np.full(len(losses), worst_guess_cost(losses))
        if positive is not None and catalogue.refer_to and catalogue.referral_cost:
            price = catalogue.referral_cost / error_price
            rule_out, rule_in = _break_even(losses, positive, price)
    if catalogue.referral_cost is not None:
        costs = np.full(len(losses), catalogue.referral_cost / error_price)
    return Referral(losses, costs, positive, rule_out, rule_in, catalogue.min_confidence or None)


def finishing_cost(catalogue: Catalogue) -> float:
    """What a referral costs beyond what the thresholds imply, in the currency.

    Someone must still finish a referred patient's work-up. Without this, referring would often
    be cheaper than the test that could settle the patient.
    """
    per_minute = (catalogue.waiting_price or 0) / 60
    prices = (t.cost + t.burden + per_minute * catalogue.minutes(t) for t in catalogue.tests)
    return max(prices) / _FAIR_CHANCE


def worst_guess_cost(losses: Floats) -> float:
    """The expected cost of a guess between diagnoses that all tie: 0.5 for two at equal costs."""
    others = len(losses) - 1
    return float(others / (others / np.maximum(losses.sum(axis=1), TIE)).sum())


def _break_even(losses: Floats, positive: int, referral: float) -> tuple[float, float]:
    """The probabilities between which a referral costs less than either answer's mistakes."""
    miss, false_alarm = np.maximum(_mistakes(losses, positive), TIE)
    tie = false_alarm / (miss + false_alarm)
    return float(min(referral / miss, tie)), float(max(1 - referral / false_alarm, tie))


def _mistakes(losses: Floats, positive: int) -> Floats:
    """The mean cost of a miss, and of a false alarm."""
    others = np.arange(len(losses)) != positive
    return np.array([losses[positive, others].mean(), losses[others, positive].mean()])


def _with_odds_times(probability: float, factor: float) -> float:
    if factor == 1:
        return probability
    return float(probability * factor / (probability * factor + 1 - probability))


def _implied_costs(losses: Floats, positive: int, rule_out: float, rule_in: float) -> Floats:
    """The costs at which referring ties with ruling out, and with ruling in, at the thresholds.

    An expected cost is a line in the probability of `positive`, so two points fix it.
    """
    others = np.arange(len(losses)) != positive
    miss, false_alarm = _mistakes(losses, positive)
    right = losses.diagonal()
    at_rule_out = rule_out * miss + (1 - rule_out) * right[others].mean()
    at_rule_in = rule_in * right[positive] + (1 - rule_in) * false_alarm
    slope = (at_rule_in - at_rule_out) / (rule_in - rule_out)
    # With several other diagnoses, a referral does not choose among them, so add the cost of a
    # guess.
    blind = losses[:, others].mean(axis=1) - right
    costs: Floats = at_rule_out - slope * rule_out + np.where(others, blind, slope)
    return costs
