"""Compares a model with what the hospital does today: usual care, or its written protocol."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from workup.arrays import Floats
from workup.catalogue import loss_matrix
from workup.decision import REFER, RULE_IN, RULE_OUT
from workup.intervals import mean, rate
from workup.model import Model, OperatingPoint, PracticeFigures, Scenario
from workup.predictors import ProtocolPolicy
from workup.protocol import Protocol
from workup_training.evaluation.differences import (
    cost_per_error_avoided,
    lead_in_return,
    missed_by,
    paired_difference,
)
from workup_training.evaluation.figures import column_groups, main_figures
from workup_training.evaluation.outcomes import Outcomes, outcomes_of
from workup_training.fitting import Cohort, Task, positive_of
from workup_training.methods import written_method

# For the scenarios, chosen by hand: how many test prices are varied, and the factors applied to
# each price and to the odds of disease.
_MAIN_PRICES, _FACTORS = 4, (0.5, 2.0)
_Practice = Literal["usual-care", "protocol"]


def protocol_outcomes(protocol: Protocol, model: Model, cohort: Cohort) -> list[Outcomes]:
    """The protocol's outcomes at each of the model's error prices.

    The classifier gives the best guess for the referred, so it must not have seen these patients.
    """
    method = written_method(protocol)
    cohort = method.prepared(Task(cohort, ())).cohort
    follower = replace(model, catalogue=cohort.catalogue, max_tests=None)
    policy = ProtocolPolicy.of(protocol)
    # Use the catalogue's error costs, since a safety floor's weights apply only to the model.
    losses = loss_matrix(cohort.catalogue)
    played = [
        outcomes_of(method, follower, OperatingPoint(price, losses, policy), cohort)
        for price in model.error_prices
    ]
    return played if model.catalogue.has_dispositions else [*map(_guessing_at_gaps, played)]


def _guessing_at_gaps(outcomes: Outcomes) -> Outcomes:
    """Score a protocol by its best guess where it lacks a result, if the model cannot refer.

    The model is scored that way too, so neither side pays for such referrals.
    """
    episodes, positive = outcomes.episodes, outcomes.cohort.rules.positive
    forced = (episodes.disposition == REFER) & (episodes.unanswered > 0)
    guess = np.where((episodes.diagnosis == positive) | (positive < 0), RULE_IN, RULE_OUT)
    disposition = np.where(forced, guess, episodes.disposition)
    return replace(outcomes, episodes=replace(episodes, disposition=disposition))


def practice_figures(
    points: Sequence[Outcomes], today: Sequence[Outcomes], against: _Practice
) -> list[PracticeFigures]:
    """The figures of today's practice against the model, one set for each error price."""
    return [
        _at_one_price(ours, theirs, points[:place], against)
        for place, (ours, theirs) in enumerate(zip(points, today, strict=True))
    ]


def _at_one_price(
    ours: Outcomes, theirs: Outcomes, earlier: Sequence[Outcomes], against: _Practice
) -> PracticeFigures:
    others = [(None, theirs), *((each.error_price, each) for each in earlier)]
    cohort = ours.cohort
    answers = cohort.usual_answers if against == "usual-care" else None
    tests = [(o.episodes.tests_asked & ~cohort.rules.free).sum(axis=1) for o in (ours, theirs)]
    figures: PracticeFigures = {
        **main_figures(theirs),  # type: ignore[typeddict-item]
        "against": against,
        "doctors_answers": 0 if answers is None else int(np.sum(answers >= 0)),
        "real_referrals": against == "usual-care" and cohort.referred is not None,
        "errors": round(float(np.mean(~theirs.right & (theirs.episodes.disposition != REFER))), 6),
        "difference": paired_difference(ours, theirs, against),
        "tests_difference": mean(1.0 * (tests[0] - tests[1]), cohort.patients),
        "tested": {
            "model": rate(tests[0] > 0, cohort.patients),
            "today": rate(tests[1] > 0, cohort.patients),
        },
        "scenarios": _scenarios(ours, theirs.beside(ours)),
        "per_error_avoided": [
            {"against": price, "ratio": cost_per_error_avoided(ours, other)}
            for price, other in others
        ],
    }
    if cohort.groups:
        figures["groups"] = column_groups(theirs)
    if (positive := positive_of(cohort.catalogue)) is not None:
        figures["missed_by"] = missed_by(ours, theirs, positive)
    return figures


def _scenarios(ours: Outcomes, theirs: Outcomes) -> list[Scenario]:
    """The differences at other prices and prevalences, if neither side changed what it does."""
    cohort, price = ours.cohort, ours.error_price
    bills = [_bills(outcomes) for outcomes in (ours, theirs)]
    extra, lead = bills[0] - bills[1], ours.returns() - theirs.returns()
    spend, sizes = extra.sum(axis=1), (bills[0] + bills[1]).mean(axis=0)
    main = [test for test in np.argsort(-sizes, kind="stable")[:_MAIN_PRICES] if sizes[test]]
    scenarios = [
        Scenario(
            test=cohort.catalogue.tests[test].name,
            factor=factor,
            spend=mean(spend + (factor - 1) * extra[:, test], cohort.patients),
            lead=lead_in_return(lead - (factor - 1) * extra[:, test] / price, cohort),
        )
        for test in main
        for factor in _FACTORS
    ]
    ill = cohort.labels == positive_of(cohort.catalogue)
    for factor in _FACTORS if 0 < ill.mean() < 1 else ():
        weights = np.where(ill, factor, 1.0)
        weights /= weights.mean()
        scenarios.append(
            Scenario(
                prevalence=round(float(np.mean(weights * ill)), 6),
                factor=factor,
                spend=mean(_reweighed(spend, weights), cohort.patients),
                lead=lead_in_return(_reweighed(lead, weights), cohort),
            )
        )
    return scenarios


def _reweighed(values: Floats, weights: Floats) -> Floats:
    """Values whose plain mean and standard error are those of the weighted mean."""
    centre = np.mean(weights * values)
    reweighed: Floats = centre + weights * (values - centre)
    return reweighed


def _bills(outcomes: Outcomes) -> Floats:
    """(n, T): what each patient was charged for each test, after discounts."""
    rules, asked = outcomes.cohort.rules, outcomes.episodes.asked
    bills, paid = np.zeros(asked.shape), np.zeros(asked.shape, bool)
    for tests in asked.T[(asked >= 0).any(axis=0)]:
        rows = np.flatnonzero(tests >= 0)
        bills[rows, tests[rows]] = rules.prices(paid[rows])[np.arange(len(rows)), tests[rows]]
        paid[rows, tests[rows]] = True
    return bills
