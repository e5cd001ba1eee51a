"""Fits the flowchart method, which learns a protocol from a cohort."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from workup.arrays import Floats
from workup.catalogue import worst_guess_cost
from workup.protocol import Protocol, reachable
from workup_training.fitting import Cohort, Fitted, Target, Task, positive_of
from workup_training.methods.classifier import CrossFit, fit_classifier
from workup_training.methods.flowchart.scales import Scale, finding_scales
from workup_training.methods.flowchart.scores import Items
from workup_training.methods.flowchart.search import MOST_STEPS, Search
from workup_training.methods.flowchart.thresholds import within_thresholds
from workup_training.methods.flowchart.writing import as_protocol
from workup_training.methods.written import origin_of, protocol_point

# These bound the time that the search takes.
_PATIENTS, _FINDINGS, _SCORED_DIAGNOSES = 6000, 60, 3
# At this cohort size, the labels and the classifier's probabilities get equal weight as targets.
_EVEN_SHARE_PATIENTS = 500
# Point scores are fitted at several trade-offs between fit and price. A test joins a score if it
# adds 3**rate in log likelihood, times its price relative to the cost of guessing.
_RATES = range(-2, 3)


def fit_flowchart(task: Task) -> Fitted:
    fit = fit_classifier(task)
    task.progress("Learning the flowcharts")
    points = (
        protocol_point(target, protocol)
        for target, protocol in zip(task.targets, learn_protocols(task, fit), strict=True)
    )
    return Fitted(fit.served, tuple(points))


def learn_protocols(task: Task, fit: CrossFit) -> list[Protocol]:
    """A protocol for each target, given a classifier that was fitted to the same task."""
    rows = np.sort(np.random.default_rng([task.seed, 5]).permutation(len(task.cohort))[:_PATIENTS])
    everyone, origin = _as_testable(fit.cohort_for(task)), origin_of(task.cohort)
    cohort = everyone.take(rows)
    with threadpool_limits(1):
        every_test = np.ones_like(cohort.rules.root)
        predicted = fit.probabilities(np.arange(len(everyone)), every_test).astype(float)
        # Mixing in out-of-fold probabilities steadies the cut-offs of a small cohort.
        share = len(cohort) / (len(cohort) + _EVEN_SHARE_PATIENTS)
        truth = (1 - share) * predicted[rows]
        truth[np.arange(len(cohort)), cohort.labels] += share
        findings, items = list(finding_scales(cohort, truth)), Items.of(cohort)

        @cache
        def score(diagnosis: int, power: int) -> Scale | None:
            return items.score(truth[:, diagnosis], 3.0**power)

        def learn(target: Target) -> Protocol:
            steps = min(task.max_nodes or MOST_STEPS, MOST_STEPS)
            search = Search(cohort, truth, target, task.max_tests, steps)
            scores = (score(*key) for key in _score_keys(cohort, target))
            distinct = {scale.items: scale for scale in scores if scale is not None}
            chain = search.best_chain([*_most_telling(findings, truth), *distinct.values()])
            protocol = reachable(as_protocol(chain, search, cohort.catalogue))
            protocol = within_thresholds(protocol, everyone, predicted, search.referral)
            # A branch's risk is only a mean, so the thresholds are also checked for each patient.
            held = search.referral is not None and search.referral.by_probability
            return protocol.model_copy(update={"learnt_from": origin, "within_thresholds": held})

        return [learn(target) for target in task.targets]


def _as_testable(cohort: Cohort) -> Cohort:
    """The cohort without the results of tests that the catalogue's rules would have barred."""
    rules = cohort.rules
    none = np.zeros((len(cohort), len(rules.cost)), bool)
    barred = rules.barred(cohort.values, cohort.bounds, none, none)
    return replace(cohort, values=np.where(barred[:, rules.test_of_column], np.nan, cohort.values))


def _score_keys(cohort: Cohort, target: Target) -> Iterator[tuple[int, int]]:
    """The (diagnosis, power of 3) of each score to try. The last power allows no paid test."""
    counts = np.bincount(cohort.labels, minlength=len(target.losses))
    diagnoses = np.argsort(-counts, kind="stable")[:_SCORED_DIAGNOSES].tolist()
    if len(counts) == 2:
        positive = positive_of(cohort.catalogue)
        diagnoses = diagnoses[-1:] if positive is None else [positive]
    stake = target.error_price * max(worst_guess_cost(target.losses), 1e-9)
    for diagnosis in diagnoses:
        yield from ((diagnosis, rate - round(math.log(stake, 3))) for rate in _RATES)
        yield diagnosis, 30


def _most_telling(scales: list[Scale], truth: Floats) -> list[Scale]:
    """The scales whose bands explain most variance in the diagnoses, beyond what noise would."""

    def explained(scale: Scale) -> float:
        sums = (scale.by_band @ (truth - truth.mean(axis=0)))[:-1]
        counts = scale.by_band.sum(axis=1)[:-1]
        noise = (counts > 0).sum() * truth.var(axis=0).sum()
        return float(((sums**2).sum(axis=1) / np.maximum(counts, 1)).sum() - noise)

    return scales if len(scales) <= _FINDINGS else sorted(scales, key=explained)[-_FINDINGS:]
