"""Plays the training patients through each operating point, and keeps the counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.decision import Decisions, Episodes, play
from workup.model import CohortReference, Model, OperatingPoint, PathwayNode, PointSummary
from workup.predictors import Graph
from workup_training.describe.reference import binned, reference_of
from workup_training.describe.rule_wording import rule_in_words
from workup_training.fitting import Cohort


@dataclass(frozen=True)
class _Steps:
    """Every decision made on the pathway."""

    row: Ints
    node: Ints
    test: Ints
    diagnosis: Ints
    probabilities: Floats


def describe(model: Model, cohort: Cohort) -> Model:
    """The same model, with its reference and each operating point's summary filled in."""
    reference = reference_of(cohort)
    points = tuple(
        replace(point, summary=point.summary | _summary(model, point, cohort, reference))
        for point in model.points
    )
    return replace(model, points=points, reference=reference)


def _summary(
    model: Model, point: OperatingPoint, cohort: Cohort, reference: CohortReference
) -> PointSummary:
    catalogue, graph = model.catalogue, point.policy.graph
    episodes, steps = _watched(model, point, cohort)
    asked = episodes_asked(episodes)
    given = np.bincount(episodes.diagnosis, minlength=len(catalogue.labels)) / len(cohort)
    return {
        "patients": len(cohort),
        "mean_cost": float(episodes.spend.mean()),
        "mean_tests": float(asked.sum(axis=1).mean()),
        "inconclusive": float(np.mean(~episodes.conclusive)),
        "off_pathway": float(np.mean(~episodes.on_pathway)),
        "diagnoses": dict(zip(catalogue.labels, given.round(5).tolist(), strict=True)),
        "test_usage": dict(
            zip(catalogue.test_index, asked.mean(axis=0).round(5).tolist(), strict=True)
        ),
        "findings": {
            column: binned(reference["findings"][column], cohort.values[asked[:, test], place])
            for place, (column, test) in enumerate(
                zip(catalogue.columns, model.rules.test_of_column, strict=True)
            )
            if asked[:, test].any()
        },
        "nodes": []
        if graph is None
        else [_node(cohort, graph, point.losses, steps, node) for node in range(len(graph.sets))],
    }


def episodes_asked(episodes: Episodes) -> Bools:
    """(n, T): the tests that each patient was asked for."""
    rows, steps = np.nonzero(episodes.asked >= 0)
    asked = np.zeros(episodes.asked.shape, bool)
    asked[rows, episodes.asked[rows, steps]] = True
    return asked


def _watched(model: Model, point: OperatingPoint, cohort: Cohort) -> tuple[Episodes, _Steps]:
    seen: list[tuple[Any, ...]] = []

    def watch(rows: Ints, decisions: Decisions) -> None:
        parts = decisions.node, decisions.test, decisions.diagnosis, decisions.view.probabilities
        seen.append(tuple(part[decisions.node >= 0] for part in (rows, *parts)))

    episodes = play(model, point, cohort.values, cohort.bounds, watch=watch)
    return episodes, _Steps(*map(np.concatenate, zip(*seen, strict=True)))


def _node(cohort: Cohort, graph: Graph, losses: Floats, steps: _Steps, node: int) -> PathwayNode:
    catalogue = cohort.catalogue
    names = list(catalogue.test_index)
    # The root's own tests are asked for by rule, before its rule is applied.
    here = np.flatnonzero(
        (steps.node == node) & ~(graph.sets[node][steps.test] & (steps.test >= 0))
    )
    # A patient whose cell was empty may decide here again. Their first decision is the rule's.
    here = here[np.unique(steps.row[here], return_index=True)[1]]
    test, edges = steps.test[here], graph.edges_of(node)
    children = dict(zip(graph.test[edges].tolist(), graph.child[edges].tolist(), strict=True))
    stops = np.bincount(steps.diagnosis[here][test < 0], minlength=len(catalogue.labels))
    return {
        "id": node,
        "tests": [names[done] for done in np.flatnonzero(graph.sets[node])],
        "patients": len(here),
        "stops": int(stops.sum()),
        "diagnoses": {
            label: int(count) for label, count in zip(catalogue.labels, stops, strict=True) if count
        },
        "next": [
            {"test": names[step], "node": children.get(step), "patients": int((test == step).sum())}
            for step in sorted({*children, *test[test >= 0].tolist()})
        ],
        "rule": rule_in_words(
            catalogue,
            losses,
            steps.probabilities[here],
            np.where(test < 0, -1 - steps.diagnosis[here], test),
            np.where(
                graph.sets[node][cohort.rules.test_of_column],
                cohort.values[steps.row[here]],
                np.nan,
            ),
        ),
    }
