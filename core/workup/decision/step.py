"""The one decision step. The service, replay and every evaluation call `decide`.

It has three stages: the options, the policy's plan, and the catalogue's demands. A policy only
proposes, so the demands bind every kind of policy alike.
"""

from dataclasses import replace

import numpy as np

from workup.arrays import Bools, Ints, first_best
from workup.catalogue import FinalChecks, final_checks
from workup.decision.decisions import REFER, RULE_IN, RULE_OUT, Decisions, Reason
from workup.decision.demands import DEMANDS
from workup.decision.options import options_for, with_owed_tests
from workup.decision.rounds import with_legal_round
from workup.decision.state import State
from workup.model import Model, OperatingPoint
from workup.predictors import Options, Plan, Stop
from workup.protocol import thresholds_forbid

# Every logged answer records this. Raise it in any release that changes what a stored model
# advises or what a session charges, so that `workup audit verify` does not recompute older answers.
ENGINE_VERSION = 1

_LIKELY_TO_CHANGE = 0.2  # chosen by hand


def decide(
    model: Model, point: OperatingPoint, state: State, *, explain: bool = False
) -> Decisions:
    """For each patient, the next round of tests or the answer.

    With `explain`, the plan also holds what to expect of its test and of the runners-up.
    """
    options = options_for(model, point, state, explain=explain)
    decisions = _planned(model, point, state, options)
    for demand in DEMANDS:
        decisions = demand(state, decisions)
    return _with_disposition(model, point, with_legal_round(model, decisions, state.budget))


def _planned(model: Model, point: OperatingPoint, state: State, options: Options) -> Decisions:
    """The decisions as the policy alone would make them."""
    count = len(options.done)
    if referral := model.referral(point):
        diagnosis, doubtful = referral.answers(options.probabilities)
    else:
        diagnosis = first_best(-options.probabilities @ point.losses)
        doubtful = np.zeros(count, bool)
    checks = _checks(state, options, diagnosis, doubtful)
    options = with_owed_tests(options, checks)
    plan = point.policy.plan(options)
    if plan.route is not None:
        # The policy's own answer stands, and the probabilities give only the best guess.
        doubtful = plan.route.answer < 0
        if referral and (protocol := model.protocol(point)) and protocol.written.within_thresholds:
            doubtful |= thresholds_forbid(options.probabilities, plan.route.answer, referral)
        diagnosis = np.where(doubtful, diagnosis, plan.route.answer)
        checks = _checks(state, options, diagnosis, doubtful)
    return Decisions(
        options=options,
        plan=plan,
        checks=checks,
        eligible=np.ones(count, bool),
        diagnosis=diagnosis,
        doubtful=doubtful,
        round=plan.round,
        test=plan.test,
        reason=np.full(count, Reason.WORTH_IT.value),
        stop_reason=plan.stop_reason,
        conclusive=_enough_is_known(model, plan) & ~doubtful,
        missed=plan.missed,
        disposition=np.full(count, -1),
    )


def _enough_is_known(model: Model, plan: Plan) -> Bools:
    """Whether an answer may be given although a test that the policy wanted was unobtainable."""
    if model.catalogue.thresholds is None:
        return plan.missed < 0
    # Passing a threshold means that the evidence is enough, even without the missed test. The
    # exception is a test missed for the caller's budget that might well have changed the answer.
    return np.asarray((plan.stop_reason != Stop.BUDGET) | (plan.missed_change < _LIKELY_TO_CHANGE))


def _checks(state: State, options: Options, diagnosis: Ints, doubtful: Bools) -> FinalChecks | None:
    if not options.rules.has_final_checks:
        return None
    rules, lost = options.rules, options.lost
    checks = final_checks(rules, state.values, state.bounds, lost, diagnosis, doubtful)
    return checks if state.flagged is None else replace(checks, flags=checks.flags | state.flagged)


def _with_disposition(model: Model, point: OperatingPoint, decisions: Decisions) -> Decisions:
    if not model.catalogue.has_dispositions or (referral := model.referral(point)) is None:
        return decisions
    ruled_in = referral.positive is None or decisions.diagnosis == referral.positive
    settled = np.where(ruled_in, RULE_IN, RULE_OUT)
    return replace(decisions, disposition=np.where(decisions.conclusive, settled, REFER))
