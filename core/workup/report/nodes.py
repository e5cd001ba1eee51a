"""A pathway's nodes as plain data, for `show`, the flowchart and the report."""

import numpy as np

from workup.arrays import Bools
from workup.catalogue import Catalogue
from workup.model import Model, OperatingPoint, PathwayEdge, PathwayNode, RuleInWords
from workup.wording import diagnosis_name, title_of_test


def nodes_of(model: Model, point: OperatingPoint) -> list[PathwayNode]:
    """The nodes that training stored or, if it stored none, bare ones from the graph."""
    if stored := point.summary.get("nodes"):
        return list(stored)
    if (graph := point.policy.graph) is None:
        return []
    names = list(model.catalogue.test_index)
    return [
        {
            "id": node,
            "tests": [names[test] for test in np.flatnonzero(tests)],
            "patients": None,
            "stops": None,
            "diagnoses": {},
            "next": [
                _uncounted_edge(model.catalogue, graph.ordered[edge], int(graph.child[edge]))
                for edge in np.flatnonzero(graph.parent == node)
            ],
            "rule": None,
        }
        for node, tests in enumerate(graph.sets)
    ]


def _uncounted_edge(catalogue: Catalogue, ordered: Bools, child: int) -> PathwayEdge:
    first, *others = (catalogue.tests[test].name for test in np.flatnonzero(ordered))
    edge = PathwayEdge(test=first, node=child, patients=None)
    if catalogue.has_rounds:
        edge["together"] = others
    return edge


def edge_title(catalogue: Catalogue, edge: PathwayEdge) -> str:
    """The tests that an edge orders and, for a round, how long it takes."""
    names = [edge["test"], *edge.get("together", ())]
    minutes = max(catalogue.minutes(catalogue.tests[catalogue.test_index[name]]) for name in names)
    titles = " + ".join(title_of_test(catalogue, name) for name in names)
    return f"{titles} ({minutes:g}\u00a0min)" if minutes else titles


def ends_in_words(catalogue: Catalogue, node: PathwayNode, most: int) -> list[tuple[str, int]]:
    """The diagnoses given at a node and their counts, the commonest first, in `most` entries."""
    given = sorted(node["diagnoses"].items(), key=lambda entry: -entry[1])
    shown = given if len(given) <= most else given[: most - 1]
    counts = [(_answer(catalogue, label), count) for label, count in shown]
    if rest := given[len(shown) :]:
        counts.append((f"{len(rest)} other diagnoses", sum(count for _, count in rest)))
    return counts


def _answer(catalogue: Catalogue, label: str) -> str:
    if catalogue.has_dispositions and catalogue.positive and len(catalogue.labels) == 2:
        return "Ruled in" if label == catalogue.positive else "Ruled out"
    return diagnosis_name(catalogue, label)


def node_titles(catalogue: Catalogue, nodes: list[PathwayNode]) -> dict[int, str]:
    """The tests that lead to each node, the most travelled first."""
    steps = [step for node in nodes for step in node["next"]]
    into: dict[int, dict[str, None]] = {node["id"]: {} for node in nodes}
    for step in sorted(steps, key=lambda step: -(step["patients"] or 0)):
        if step["node"] is not None:
            into[step["node"]][edge_title(catalogue, step)] = None
    for number, titles in into.items():
        arrows = [step for step in steps if step["node"] == number]
        if len(titles) > 1 and any(step.get("together") for step in arrows):
            # Rounds into one step overlap, so naming each would repeat most of their tests.
            tests = {test for step in arrows for test in (step["test"], *step.get("together", ()))}
            names = [title_of_test(catalogue, t) for t in catalogue.test_index if t in tests]
            into[number] = {f"Any not yet done: {' + '.join(names)}": None}
    first = ", ".join(title_of_test(catalogue, test) for test in nodes[0]["tests"])
    start = f"Start: {first}" if first else "Start"
    for node in nodes[1:]:
        # No arrow leads to a node that patients only rejoin from off the pathway.
        done = [title_of_test(catalogue, t) for t in node["tests"] if t not in nodes[0]["tests"]]
        into[node["id"]] = into[node["id"]] or {f"After {', '.join(done)}": None}
    return {node: " / ".join(titles) or start for node, titles in into.items()}


def left_out_in_words(rule: RuleInWords) -> str:
    """Describes the actions that the step's lines never mention. Empty if there are none."""
    others = [f"{entry['action']} ({entry['patients']:,})" for entry in rule.get("left_out", ())]
    return f"Not in these words: {'; '.join(others)}." if others else ""


def overall_fidelity(nodes: list[PathwayNode]) -> float | None:
    """The share of decisions that the plain words get right.

    Steps that treat everyone alike are left out, since they would only flatter it.
    """
    if not (rules := [node["rule"] for node in nodes if node["rule"]]):
        return None
    forks = [
        rule
        for rule in rules
        if rule.get("branches", len(rule["lines"])) > 1 or rule["agreed"] < rule["patients"]
    ]
    decisions = sum(rule["patients"] for rule in forks)
    return sum(rule["agreed"] for rule in forks) / decisions if forks else 1.0
