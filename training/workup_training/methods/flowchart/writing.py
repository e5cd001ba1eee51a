"""Writes a chain of steps as a protocol."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from workup.catalogue import Catalogue
from workup.protocol import Branch, Outcome, Protocol, Step
from workup_training.methods.flowchart.branches import Branches
from workup_training.methods.flowchart.scales import Scale
from workup_training.methods.flowchart.search import Chain, Search


def as_protocol(chain: Chain, search: Search, catalogue: Catalogue) -> Protocol:
    rules, names = search.rules, list(catalogue.test_index)
    stages = list(takewhile(lambda stage: stage.weight.any(), chain.stages))
    scales = dict.fromkeys(stage.scale for stage in stages if stage.scale.items)
    scores = {scale: chr(ord("A") + number) for number, scale in enumerate(scales)}
    titles = _step_names([stage.scale for stage in stages], scores)

    def outcome(action: int, place: int) -> Outcome:
        if action < len(catalogue.labels):
            return Outcome(answer=catalogue.labels[action])
        goes_on = action == search.onward and place + 1 < len(stages)
        return Outcome(go=titles[place + 1]) if goes_on else Outcome(refer=True)

    had, steps = rules.root, {}
    for place, (stage, branches) in enumerate(zip(stages, chain.branches, strict=False)):
        new = rules.with_prerequisites(stage.tests & ~had, had)
        had = search.bill(had, stage.tests)[0]
        steps[titles[place]] = Step(
            order=tuple(names[test] for test in rules.in_working_order if new[test]),
            then=_branches(branches, scores.get(stage.scale), partial(outcome, place=place)),
            if_missing=outcome(branches.if_missing, place),
        )
    if not steps:
        everyone = outcome(search.answer_for_all(), 0)
        steps["start"] = Step(then=(Branch(**everyone.model_dump()),))
    return Protocol(scores={name: scale.items for scale, name in scores.items()}, steps=steps)


def _branches(
    branches: Branches, score: str | None, outcome: Callable[[int], Outcome]
) -> tuple[Branch, ...]:
    """A step's branches, one for each run of bands.

    The "otherwise" branch is the middle one of three runs or, of two, the run that goes on to
    another step.
    """
    ways = [outcome(action).model_dump() for action in branches.actions]
    runs = list(zip((0, *branches.stops), branches.stops, strict=False))
    rest = int(len(runs) == 3 or (len(runs) == 2 and not ways[0]["go"]))
    conditional = (
        Branch(when=(branches.scale.clause(*run, score),), **ways[number])
        for number, run in enumerate(runs)
        if number != rest
    )
    return (*conditional, Branch(**ways[rest]))


def _step_names(scales: list[Scale], scores: dict[Scale, str]) -> list[str]:
    names: list[str] = []
    for scale in scales:
        name = scale.finding or f"score {scores[scale]}"
        while name in names:
            name += " again"
        names.append(name)
    return names
