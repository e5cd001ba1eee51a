"""Today's practice: the tests that each patient really had, and the doctors' own answer."""

from dataclasses import replace

import numpy as np

from workup.catalogue import loss_matrix
from workup.decision import REFER, RULE_IN, RULE_OUT, Episodes, Reason, play
from workup.model import Model, OperatingPoint
from workup_training.fitting import Cohort, Fitted, Method, Task
from workup_training.methods import Panel
from workup_training.methods.classifier import fit_classifier

USUAL_CARE = "usual-care"


def play_usual_care(model: Model, point: OperatingPoint, cohort: Cohort) -> Episodes:
    """Usual care's episodes.

    Where the doctors' answer is not recorded, the classifier answers from all their results.

    A table does not say when each test was ordered, so they count as one round: the least wait.
    """
    rules, catalogue = model.rules, model.catalogue
    had, nothing = rules.tests_with(~np.isnan(cohort.values)), np.zeros(len(rules.cost), bool)
    # Use the catalogue's error costs, since a safety floor's weights apply only to the model.
    passive = OperatingPoint(point.error_price, loss_matrix(catalogue), Panel(nothing))
    episodes = play(
        model, passive, cohort.values, cohort.bounds, unreported=cohort.unreported, known=~nothing
    )
    order = np.argsort(~had, axis=1, kind="stable")
    asked = np.where(np.take_along_axis(had, order, axis=1), order, -1).astype(np.int16)
    spend = rules.spend(asked)
    # Without thresholds or red flags, referrals are a protocol's own, and usual care makes none.
    by_rule = catalogue.thresholds or catalogue.red_flags or catalogue.refer_to
    answered = np.full(len(cohort), not by_rule)
    if cohort.referred is not None:
        # A patient who was not sent for the reference test was taken not to have the diagnosis.
        others = np.where(np.arange(len(catalogue.labels)) == rules.positive, -1.0, 0.0)
        cleared = ~cohort.referred
        episodes.diagnosis[cleared] = (episodes.probabilities + others).argmax(axis=1)[cleared]
        episodes.conclusive[:], answered[:] = True, True
    if cohort.usual_answers is not None:
        rows = cohort.usual_answers >= 0
        episodes.diagnosis[rows], episodes.conclusive[rows] = cohort.usual_answers[rows], True
        answered |= rows
    if catalogue.has_dispositions:
        ruled_in = (episodes.diagnosis[answered] == rules.positive) | (rules.positive < 0)
        episodes.disposition[answered] = np.where(ruled_in, RULE_IN, RULE_OUT)
    if cohort.referred is not None:
        episodes.disposition[cohort.referred], episodes.conclusive[cohort.referred] = REFER, False
    return replace(
        episodes,
        asked=asked,
        cost=spend,
        spend=spend,
        reason=np.where(asked < 0, -1, Reason.WORTH_IT),
        round=np.where(asked < 0, -1, 0),
        minutes=rules.minutes_for(had),
    )


def _fit(task: Task) -> Fitted:
    nothing = Panel(np.zeros(len(task.cohort.catalogue.tests), bool))
    points = (OperatingPoint(t.error_price, t.losses, nothing) for t in task.targets)
    return Fitted(fit_classifier(task).served, tuple(points))


USUAL_CARE_METHOD = Method(_fit, servable=False, play=play_usual_care, orders_tests=False)
