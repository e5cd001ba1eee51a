"""How often a model fitted without a patient makes the same choice as the saved pathway."""

import numpy as np

from workup.arrays import Ints
from workup.decision import Decisions, State, decide
from workup.model import Model, OperatingPoint
from workup_training.describe import node_visits
from workup_training.fitting import Cohort


def step_agreement(saved: Model, point: OperatingPoint, other: Model, cohort: Cohort) -> Ints:
    """(nodes, 2): the patients at each node of `point`, and for how many `other` agrees.

    Given the same results, it agrees if it orders the same tests, or stops with the same answer.
    """
    graph = point.policy.graph
    counts = np.zeros((0 if graph is None else len(graph.sets), 2), int)

    def compare(rows: Ints, nodes: Ints, ours: Decisions) -> None:
        options, bounds = ours.options, None if cohort.bounds is None else cohort.bounds[rows]
        state = State(
            values=options.values,
            unavailable=options.barred & ~options.done,
            paid=options.paid,
            last=options.last,
            bounds=bounds,
            unreported=None if cohort.unreported is None else cohort.unreported[rows],
        )
        theirs = decide(other, other.point(point.error_price), state)
        same_answer = np.where(
            ours.doubtful, theirs.doubtful, ~theirs.doubtful & (ours.diagnosis == theirs.diagnosis)
        )
        same = (ours.round == theirs.round).all(axis=1) & ((ours.test >= 0) | same_answer)
        np.add.at(counts, nodes, np.column_stack([np.ones_like(nodes), same]))

    if graph is not None:
        node_visits(saved, point, cohort, compare)
    return counts
