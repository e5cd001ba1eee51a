"""Checks every answer of a learnt flowchart against the catalogue's thresholds."""

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Referral
from workup.protocol import Branch, CompiledProtocol, Protocol
from workup_training.fitting import Cohort


def within_thresholds(
    protocol: Protocol, cohort: Cohort, predicted: Floats, referral: Referral | None
) -> Protocol:
    """Replace a branch's answer by a referral if its patients' risk fails the thresholds.

    The search only weighs risks against prices, on a sample. Here each answer is checked on the
    whole cohort, by both the share who were ill and the mean of their `predicted` (n, K) risks.
    """
    if referral is None or referral.rule_out is None or referral.rule_in is None:
        return protocol
    catalogue = cohort.catalogue
    nothing_awaited = np.ones((len(cohort), len(catalogue.tests)), bool)
    route = CompiledProtocol(protocol, catalogue).follow(
        cohort.values, cohort.bounds, nothing_awaited
    )
    risks = np.column_stack([cohort.labels == referral.positive, predicted[:, referral.positive]])
    steps = {}
    for (name, step), taken in zip(protocol.steps.items(), route.taken.T, strict=True):
        branches = []
        for place, branch in enumerate(step.then):
            group = risks[taken == place]
            # A branch that no past patient took has no known risk, so it may not answer.
            low, high = np.sort(group.mean(axis=0)) if len(group) else (0.0, 1.0)
            rules_in = branch.answer == catalogue.positive
            allowed = low >= referral.rule_in if rules_in else high <= referral.rule_out
            branches.append(branch if branch.answer is None or allowed else _referring(branch))
        steps[name] = step.model_copy(update={"then": tuple(branches)})
    return protocol.model_copy(update={"steps": steps})


def _referring(branch: Branch) -> Branch:
    return branch.model_copy(update={"answer": None, "refer": True})
