"""What the patients did at each node of a pathway."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.decision import REFER, Decisions, Episodes, Reason, Stop, play
from workup.model import Model, OperatingPoint, PathwayEdge, PathwayNode
from workup.predictors import Graph, Pathway
from workup.wording import titles_of_tests
from workup_training.describe.rule_wording import rule_in_words
from workup_training.fitting import Cohort

_NAMED_CHOICES = 5  # how many of the navigator's choices fit in a flowchart box; chosen by hand


@dataclass(frozen=True)
class _Visits:
    """One row for each patient's first decision at each node."""

    row: Ints
    node: Ints
    test: Ints  # the first of the round, or -1 for a stop
    ordered: Bools  # (n, T) packed into bits, since there may be a thousand tests
    handed_over: Bools
    diagnosis: Ints
    referred: Bools
    flagged: Bools
    probabilities: Floats


def node_visits(
    model: Model,
    point: OperatingPoint,
    cohort: Cohort,
    visit: Callable[[Ints, Ints, Decisions], None],
) -> Episodes:
    """Play the cohort, calling `visit(rows, nodes, decisions)` at each first visit to a node."""
    if (graph := point.policy.graph) is None:
        return play(model, point, cohort.values, cohort.bounds, unreported=cohort.unreported)
    hands_over = point.policy.hands_over if isinstance(point.policy, Pathway) else None
    visited = np.zeros((len(cohort), len(graph.sets)), bool)

    def watch(rows: Ints, decisions: Decisions) -> None:
        nodes = decisions.node.copy()
        # A decision has node -1 when the navigator orders the test, so recover the node from the
        # tests that are done.
        for node in () if hands_over is None else np.flatnonzero(hands_over):
            nodes[(nodes < 0) & (decisions.options.done == graph.sets[node]).all(axis=1)] = node
        # The clinical rules order the root's tests before the root's own decision is made.
        starting = (decisions.test >= 0) & graph.sets[nodes, decisions.test]
        # After a test with no result, a patient is at the same node again.
        first = np.flatnonzero((nodes >= 0) & ~starting & ~visited[rows, nodes])
        if len(first):
            visited[rows[first], nodes[first]] = True
            visit(rows[first], nodes[first], decisions.take(first))

    return play(
        model, point, cohort.values, cohort.bounds, unreported=cohort.unreported, watch=watch
    )


def play_and_describe(
    model: Model, point: OperatingPoint, cohort: Cohort
) -> tuple[Episodes, list[PathwayNode]]:
    seen = []

    def record(rows: Ints, nodes: Ints, made: Decisions) -> None:
        stops = made.test < 0
        seen.append(
            (
                rows,
                nodes,
                made.test,
                np.packbits(made.round, axis=1),
                ~stops & (made.node < 0) & (made.reason == Reason.WORTH_IT),
                made.diagnosis,
                stops & (made.disposition == REFER),
                stops & (made.stop_reason == Stop.RED_FLAG),
                made.options.probabilities,
            )
        )

    episodes = node_visits(model, point, cohort, record)
    if (graph := point.policy.graph) is None or not seen:
        return episodes, []
    columns = [np.concatenate(parts) for parts in zip(*seen, strict=True)]
    return episodes, [
        _node(model, point, cohort, graph, node, _Visits(*(c[columns[1] == node] for c in columns)))
        for node in range(len(graph.sets))
    ]


def _node(
    model: Model, point: OperatingPoint, cohort: Cohort, graph: Graph, node: int, here: _Visits
) -> PathwayNode:
    catalogue, names = model.catalogue, list(model.catalogue.test_index)
    stops = here.test < 0
    answers = np.bincount(here.diagnosis[stops & ~here.referred], minlength=len(catalogue.labels))
    edges, taken = _edges(model, graph, node, here)
    orders = [
        f"order {titles_of_tests(catalogue, [edge['test'], *edge.get('together', ())])}"
        + (" together" if edge.get("together") else "")
        for edge in edges
    ]
    actions = np.where(stops, -1 - here.diagnosis, np.where(here.handed_over, len(edges), taken))
    # Leave red-flagged patients out of the wording, since the flag decided for them, not the node.
    worded = ~here.flagged
    values = cohort.values[here.row[worded]]
    described: PathwayNode = {
        "id": node,
        "tests": [names[done] for done in np.flatnonzero(graph.sets[node])],
        "patients": len(here.row),
        "stops": int(stops.sum()),
        "diagnoses": {k: int(n) for k, n in zip(catalogue.labels, answers, strict=True) if n},
        "next": edges,
        "rule": rule_in_words(
            catalogue,
            point.losses,
            here.probabilities[worded],
            actions[worded],
            np.where(graph.sets[node][model.rules.test_of_column], values, np.nan),
            [*orders, "let the navigator choose the next test"],
            model.referral(point),
        ),
    }
    if catalogue.has_dispositions:
        described["referred"] = int(here.referred.sum())
        described["red_flags"] = int(here.flagged.sum())
    if here.flagged.any() and (rule := described["rule"]):
        rule["lines"].insert(0, "If a red flag holds, stop at once and refer, unless ruled in.")
    if here.handed_over.any():
        tests, counts = np.unique_counts(here.test[here.handed_over])
        commonest = np.argsort(-counts, kind="stable")[:_NAMED_CHOICES]
        described["navigator"] = {
            "patients": int(counts.sum()),
            "tests": {names[tests[place]]: int(counts[place]) for place in commonest},
        }
    return described


def _edges(model: Model, graph: Graph, node: int, here: _Visits) -> tuple[list[PathwayEdge], Ints]:
    """The node's edges, and the index of the edge that each visit took.

    Besides the graph's own edges, any other round that was ordered here becomes one.
    """
    names, own = list(model.catalogue.test_index), graph.edges_of(node)
    going = np.flatnonzero((here.test >= 0) & ~here.handed_over)
    planned = np.packbits(graph.ordered[own], axis=1)
    rounds, which = np.unique(
        np.vstack([planned, here.ordered[going]]), axis=0, return_inverse=True
    )
    # Bits sort with the first test highest, so reversing gives the catalogue's order.
    rounds, which = rounds[::-1], len(rounds) - 1 - which
    children = dict(zip(which[: len(planned)].tolist(), graph.child[own].tolist(), strict=True))
    taken = np.full(len(here.row), -1)
    taken[going] = which[len(planned) :]
    edges = []
    for place, bits in enumerate(rounds):
        first, *others = (names[test] for test in np.flatnonzero(np.unpackbits(bits)))
        if place not in children:
            # A round that a clinical rule asked for can lead to a node as well.
            done = graph.sets[node] | np.unpackbits(bits, count=len(names)).astype(bool)
            for child in np.flatnonzero((graph.sets == model.rules.with_free(done)).all(axis=1)):
                children[place] = int(child)
        edge = PathwayEdge(
            test=first, node=children.get(place), patients=int(np.sum(taken == place))
        )
        if model.catalogue.has_rounds:
            edge["together"] = others
        edges.append(edge)
    return edges, taken
