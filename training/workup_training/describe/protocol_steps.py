"""What the patients did at each step of a protocol, in the form of a pathway's nodes."""

import numpy as np

from workup.advice import exit_words
from workup.arrays import Bools, Ints
from workup.decision import REFER, Decisions, Episodes, Stop, play
from workup.model import Model, OperatingPoint, PathwayEdge, PathwayNode
from workup.protocol import CompiledProtocol
from workup_training.fitting import Cohort


def play_and_count(
    model: Model, point: OperatingPoint, protocol: CompiledProtocol, cohort: Cohort
) -> tuple[Episodes, list[PathwayNode]]:
    last = np.zeros(len(cohort), int)
    taken = np.full((len(cohort), len(protocol.steps)), -1)

    def watch(rows: Ints, decisions: Decisions) -> None:
        if (route := decisions.plan.route) is not None:
            last[rows], taken[rows] = route.step, route.taken

    episodes = play(
        model, point, cohort.values, cohort.bounds, unreported=cohort.unreported, watch=watch
    )
    return episodes, [
        _node(protocol, number, episodes, taken[:, number], last == number)
        for number in range(len(protocol.steps))
    ]


def _node(
    protocol: CompiledProtocol, number: int, episodes: Episodes, taken: Ints, stops: Bools
) -> PathwayNode:
    catalogue, step = protocol.catalogue, protocol.steps[number]
    referred, patients = stops & (episodes.disposition == REFER), int(np.sum(stops | (taken >= 0)))
    answers = np.bincount(episodes.diagnosis[stops & ~referred], minlength=len(catalogue.labels))
    edges = []
    for name in dict.fromkeys(way.go for way in step.exits if way.go):
        exits = [place for place, way in enumerate(step.exits) if way.go == name]
        first, *others = protocol.written.steps[name].order or ("",)
        count = int(np.isin(taken, exits).sum())
        edges.append(
            PathwayEdge(
                test=first, together=others, node=protocol.names.index(name), patients=count
            )
        )
    node: PathwayNode = {
        "id": number,
        "step": protocol.names[number],
        "tests": [catalogue.tests[test].name for test in np.flatnonzero(protocol.ordered[number])],
        "patients": patients,
        "stops": int(stops.sum()),
        "diagnoses": {k: int(n) for k, n in zip(catalogue.labels, answers, strict=True) if n},
        "next": edges,
        "rule": {
            "lines": [f"{when}: {action}." for when, action in exit_words(protocol, step)],
            # A protocol's words are the rule itself, so they agree with it for every patient.
            "agreed": patients,
            "patients": patients,
            "fidelity": 1.0,
        },
    }
    if catalogue.has_dispositions:
        node["referred"] = int(referred.sum())
        node["red_flags"] = int(np.sum(stops & (episodes.stop_reason == Stop.RED_FLAG)))
    return node
