"""`paper-exact`, `paper-sampled` and `paper-random`, as published by Bernardino et al. 2026."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Literal, Self

import numpy as np

from workup.arrays import Bools
from workup.errors import SettingsError
from workup.model import OperatingPoint, PointSummary
from workup.predictors.papers import KernelPolicy
from workup_training.fitting import Fitted, Target, Task, TestSet, as_set, parents_first, regularise
from workup_training.methods.papers import options
from workup_training.methods.papers.evidence import Logits, learn_evidence, validation_rows
from workup_training.methods.papers.exploration import SampledReturn, explore, open_nodes
from workup_training.methods.papers.induction import Induction, Move, single_tests
from workup_training.methods.papers.regression import Regressor
from workup_training.methods.papers.space import Space

Search = Literal["exact", "sampled", "random"]
Moves = dict[TestSet, dict[int, Move]]

MOST_SUBSETS = 10_000
_MOST_VALUES = 100_000_000  # bounds memory, since every node keeps a value for every patient
# The paper does not say how many supersets Equation 6 takes, and the search depends on it: many
# keep it shallow, and one (the node itself) makes it greedy.
SAMPLE_COUNTS = (16, 1)


@dataclass(frozen=True)
class PaperOptions:
    alpha: float
    q: float
    double_q: bool
    nodes: int
    patience: int
    samples: int | None
    seed: int
    max_nodes: int | None

    @classmethod
    def of(cls, task: Task) -> Self:
        nodes = int(options.NODES.read(task.options, 200))
        samples = options.SAMPLES.given(task.options)
        return cls(
            alpha=options.ALPHA.read(task.options, 0.0),
            q=options.Q.read(task.options, 0.5),
            double_q=bool(options.DOUBLE_Q.read(task.options, False)),
            nodes=nodes,
            patience=int(options.PATIENCE.read(task.options, nodes)),
            samples=None if samples is None else int(samples),
            seed=task.seed,
            max_nodes=task.max_nodes,
        )


def fit_paper(search: Search, task: Task) -> Fitted:
    settings = PaperOptions.of(task)
    graph = every_subset(task) if search == "exact" else None
    evidence = learn_evidence(task)
    task.progress("Solving the graph")
    work = partial(_fit_point, evidence, validation_rows(task), settings, search, graph)
    return Fitted(evidence.classifier, tuple(task.runner.map(work, task.targets)))


def every_subset(task: Task) -> Moves:
    space = Space(task.cohort.rules, task.max_tests)
    most = min(MOST_SUBSETS, _MOST_VALUES // len(task.cohort))
    graph: Moves = {}
    level = {as_set(space.root)}
    while level:
        if len(graph) + len(level) > most:
            raise SettingsError(
                f"paper-exact solves every subset of the tests, and these {space.tests} tests "
                f"have more than the {most:,} subsets that it can take for this cohort. "
                "Use --method paper-sampled, or a smaller --max-tests."
            )
        graph |= {node: single_tests(space, node) for node in level}
        level = {move.child for node in level for move in graph[node].values()}
    return graph


def new_induction(evidence: Logits, target: Target, settings: PaperOptions) -> Induction:
    heads: Bools = np.ones((1, len(evidence.labels)), bool)
    if settings.double_q:
        half = np.random.default_rng(settings.seed).permutation(heads.size) % 2 == 0
        heads = np.array([half, ~half])
    return Induction(Regressor(evidence, target, heads), target.error_price)


def _fit_point(
    evidence: Logits,
    held: Bools,
    settings: PaperOptions,
    search: Search,
    graph: Moves | None,
    target: Target,
) -> OperatingPoint:
    induction = new_induction(evidence, target, settings)
    if graph is not None:
        induction.solve(graph)
    elif search == "sampled" and settings.samples is None:
        induction.solve(validated_graph(evidence, held, target, settings))
    else:
        _search(induction, target, settings, settings.samples if search == "sampled" else None)
    return operating_point(induction, target, settings)


def validated_graph(evidence: Logits, held: Bools, target: Target, settings: PaperOptions) -> Moves:
    """Search once for each sample count, and keep the graph that does best on `held` patients."""
    regressor = Regressor(evidence, target, ~held[None])

    def trial(samples: int) -> tuple[float, Moves]:
        induction = Induction(regressor, target.error_price)
        _search(induction, target, settings, samples)
        graph = {tests: node.moves for tests, node in induction.nodes.items()}
        return float(induction.returns()[held].mean()), graph

    return max(map(trial, SAMPLE_COUNTS), key=itemgetter(0))[1]


def _search(
    induction: Induction, target: Target, settings: PaperOptions, samples: int | None
) -> None:
    """Grow the graph by Equation 6, or at random if there are no samples."""
    evidence = induction.regressor.evidence
    heuristic = SampledReturn(evidence, target, samples, settings.seed) if samples else None
    opening = explore(induction, heuristic, settings.seed)
    open_nodes(induction, opening, settings.nodes, settings.patience)


def operating_point(induction: Induction, target: Target, settings: PaperOptions) -> OperatingPoint:
    """Regularise a solved graph, which is left as it was, and pack its rules."""
    pruned, solves = _regularised(induction, settings)
    pathway = pruned.gains(travelled=True)
    entries = [
        number
        for number, tests in enumerate(parents_first(induction.nodes))
        if number == 0
        or 0 < len(induction.nodes[tests].moves) == len(single_tests(induction.space, tests))
    ]
    policy = KernelPolicy(pathway, induction.gains(travelled=False), np.array(entries))
    summary: PointSummary = {
        "nodes_opened": len(induction.nodes),
        "nodes_before": len(induction.visitors()),
        "nodes_after": len(pathway.graph.sets),
        "pruning_rounds": solves,
    }
    return OperatingPoint(target.error_price, target.losses, policy, summary)


def _regularised(induction: Induction, settings: PaperOptions) -> tuple[Induction, int]:
    """The pruned graph, and how often it was solved again."""
    pruned, solves = Induction(induction.regressor, induction.error_price), 0
    pruned.nodes = induction.nodes

    def solve(penalties: Mapping[TestSet, float]) -> dict[TestSet, float]:
        nonlocal solves
        solves += 1
        pruned.solve({tests: induction.nodes[tests].moves for tests in penalties}, penalties)
        return _shares(pruned)

    shares: Mapping[TestSet, float] = _shares(induction)
    while True:
        if settings.alpha:
            shares = regularise(solve, shares, settings.alpha, settings.q)
        if settings.max_nodes is None or len(shares) <= settings.max_nodes:
            return pruned, solves
        busiest = sorted(parents_first(shares), key=lambda tests: -shares[tests])
        shares = solve(dict.fromkeys(busiest[: (len(shares) + settings.max_nodes) // 2], 0.0))


def _shares(induction: Induction) -> dict[TestSet, float]:
    patients = len(induction.regressor.evidence.labels)
    return {tests: len(rows) / patients for tests, rows in induction.visitors().items()}
