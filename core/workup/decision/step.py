"""The one decision step. The service, replay and every evaluation call `decide`.

It works out which tests may be ordered, and lets the policy choose among them. It then finds why
each patient who stops has stopped, overrides the policy with the catalogue's rules, and completes
the round. A policy only proposes tests, so the rules bind every kind of policy alike.
"""

import numpy as np

from workup.arrays import Bools, first_best
from workup.catalogue import final_checks
from workup.decision.access import chains_to_tests, remaining_budget, unaffordable
from workup.decision.overrides import due_now, override_by_rules
from workup.decision.rounds import complete_rounds
from workup.decision.state import REFER, RULE_IN, RULE_OUT, Decisions, State
from workup.decision.stop_reasons import find_stop_reasons
from workup.model import Model, OperatingPoint
from workup.predictors import View, round_prices

# Every logged answer records this. Raise it in any release that changes what a stored model
# advises or what a session charges, so that `workup audit verify` does not recompute older answers.
ENGINE_VERSION = 1


def decide(model: Model, point: OperatingPoint, state: State) -> Decisions:
    """For each patient, the next round of tests or the answer."""
    decisions = _if_stopped_now(model, point, state)
    view = decisions.view
    _price_owed_tests(model, point, state, decisions)
    choice = point.policy.choose(view)
    decisions.test, decisions.node = choice.tests(view.allowed), choice.node
    if decisions.together is not None and choice.together is not None:
        decisions.together |= choice.together
    find_stop_reasons(model, point, state, decisions)
    if model.catalogue.thresholds is not None:
        # A threshold is the committee's own word that the evidence is enough.
        decisions.conclusive[:] = True
    decisions.conclusive &= ~decisions.doubtful
    override_by_rules(model, state, decisions)
    complete_rounds(model, state, decisions)
    if model.catalogue.has_dispositions and (referral := model.referral(point)):
        ruled_in = referral.positive is None or decisions.diagnosis == referral.positive
        settled = np.where(ruled_in, RULE_IN, RULE_OUT)
        decisions.disposition = np.where(decisions.conclusive, settled, REFER)
    return decisions


def _if_stopped_now(model: Model, point: OperatingPoint, state: State) -> Decisions:
    """Each patient's probabilities and answer, and the view of the tests that are left."""
    rules, count = model.rules, len(state.values)
    done = rules.tests_with(~np.isnan(state.values))
    prices = rules.prices(state.paid)
    if state.settled is not None:
        prices[state.settled] = 0.0
    barred = rules.barred(state.values, state.bounds, done, state.unavailable)
    chains = chains_to_tests(model, point, state, done | barred, prices)
    too_dear = unaffordable(state, prices, chains)
    lost = (barred if too_dear is None else barred | too_dear) & ~done
    scores = model.classifier.encode(state.values, state.unreported)
    probabilities = model.classifier.predict(scores)
    view = View(
        model.classifier,
        point.losses,
        state.values,
        scores,
        probabilities,
        done,
        state.paid,
        rules.ready(done, barred) & ~lost,
        lost,
        (prices + rules.burden + rules.waiting) / point.error_price,
        state.last,
        chains,
        remaining_budget(rules, state, prices),
    )
    if referral := model.referral(point):
        diagnosis, doubtful = referral.answers(probabilities)
    else:
        diagnosis, doubtful = first_best(-probabilities @ point.losses), np.zeros(count, bool)
    if protocol := model.protocol(point):
        # Its answer replaces that of the probabilities, which give only the best guess.
        reported = done if state.incomplete is None else done & ~state.incomplete
        view.route = protocol.follow(state.values, state.bounds, reported | barred, state.pending)
        doubtful = view.route.answer < 0
        diagnosis = np.where(doubtful, diagnosis, view.route.answer)
    checks = None
    if rules.has_final_checks:
        checks = final_checks(rules, state.values, state.bounds, lost, diagnosis, doubtful)
    test, node, missed, disposition = np.full((4, count), -1)
    reason, stop_reason = np.zeros((2, count), int)
    eligible, conclusive = np.ones((2, count), bool)
    return Decisions(
        view=view,
        barred=barred,
        checks=checks,
        prices=prices,
        eligible=eligible,
        test=test,
        together=np.zeros_like(done) if model.catalogue.has_rounds else None,
        reason=reason,
        node=node,
        diagnosis=diagnosis,
        doubtful=doubtful,
        stop_reason=stop_reason,
        conclusive=conclusive,
        missed=missed,
        disposition=disposition,
    )


def _price_owed_tests(
    model: Model, point: OperatingPoint, state: State, decisions: Decisions
) -> None:
    """A test that a rule demands before stopping is as good as paid for, so it is shown as free."""
    rules, view, checks = model.rules, decisions.view, decisions.checks
    owed: Bools = np.zeros_like(view.done)
    if checks is not None:
        owed = checks.owed(rules, view.done, view.lost)
        view.prices[owed] = 0.0
    if rules.has_waiting:
        due = due_now(rules, state, view) & ~rules.root
        view.rounds = round_prices(rules, decisions.prices, due, owed, point.error_price)
