"""Look-ahead, on CUBE-NM from AFABench (arXiv 2508.14734).

The first test says nothing of the diagnosis. It says which of five blocks of tests does.
"""

import numpy as np

from benchmarks.pathway.protocol import Setup, returns_of, table, task_at, unit_priced, with_error
from workup.arrays import Ints
from workup.decision import play
from workup_training.fitting import Cohort, as_model
from workup_training.methods.pathway import fit_pathway

BLOCKS, BLOCK_SIZE, PATIENTS, ERROR_PRICE = 5, 10, 5000, 50


def context_cohort(patients: int, seed: int) -> tuple[Cohort, Ints]:
    """The patients, and the block that is informative for each."""
    rng, rows = np.random.default_rng(seed), np.arange(patients)
    labels, block = rng.integers(8, size=patients), rng.integers(BLOCKS, size=patients)
    results = rng.normal(0.5, 0.3, (patients, BLOCKS * BLOCK_SIZE))
    for bit in range(3):
        results[rows, block * BLOCK_SIZE + labels + bit] = rng.normal(labels >> bit & 1, 0.3)
    context = rng.normal(np.eye(BLOCKS)[block], 0.1)
    sizes = [BLOCKS] + [1] * results.shape[1]
    return unit_priced(np.hstack([context, results]), labels, sizes), block


def run_seed(seed: int) -> list[object]:
    task = task_at(context_cohort(PATIENTS, seed)[0], [ERROR_PRICE], seed)
    model = as_model(task, fit_pathway(task))
    test, block = context_cohort(PATIENTS, 1000 + seed)
    episodes = play(model, model.points[0], test.values)
    later = episodes.asked[:, 1:]
    in_block = ((later - 1) // BLOCK_SIZE == block[:, None])[later > 0]
    return [
        seed,
        f"{np.mean(episodes.asked[:, 0] == 0):.0%}",
        f"{in_block.mean():.1%}",
        f"{np.mean(episodes.diagnosis == test.labels):.3f}",
        f"{episodes.spend.mean():.1f}",
        with_error(returns_of(episodes, test, ERROR_PRICE)),
        model.points[0].summary["nodes_after"],
    ]


def report(setup: Setup) -> str:
    header = ["Seed", "Context first", "Later tests in its block", "Accuracy", "Tests", "Return"]
    return table([*header, "Nodes"], setup.run(run_seed, [(seed,) for seed in range(setup.seeds)]))
