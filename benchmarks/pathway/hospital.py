"""Return, size and training time on cohorts as hospitals have them."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.pathway.peers import RIVALS
from benchmarks.pathway.protocol import (
    HOSPITAL_PRICES,
    Setup,
    folds_of,
    returns_of,
    split,
    table,
    with_error,
)
from benchmarks.pathway.speed import yardstick
from workup.arrays import Floats
from workup.decision import play
from workup_training.describe import describe
from workup_training.fitting import as_model
from workup_training.methods.pathway import fit_pathway


@dataclass(frozen=True)
class TimedFold:
    returns: Floats  # (prices, n)
    nodes: float
    navigator: float  # the share of the prices at which it was chosen
    yardsticks: float


def run_fold(folder: Path, seed: int, fold: int) -> TimedFold:
    task, test = split(folder, fold, seed)
    unit, start = yardstick(folder.parent), time.process_time()
    model = describe(as_model(task, fit_pathway(task)), task.cohort)
    seconds = time.process_time() - start
    returns = [returns_of(play(model, p, test.values), test, p.error_price) for p in model.points]
    sizes = [(point.summary["nodes_after"], point.summary["navigator"]) for point in model.points]
    nodes, navigator = np.mean(sizes, axis=0)
    return TimedFold(np.array(returns), nodes, navigator, seconds / unit)


def report(setup: Setup) -> str:
    if not (setup.data / "spam").is_dir():
        return "Needs the set spam, for the yardstick."
    rows = []
    for name in (name for name in HOSPITAL_PRICES if name in setup.sets):
        folder = setup.data / name
        seeds = [
            setup.run(run_fold, [(folder, seed, fold) for fold in folds_of(folder)])
            for seed in range(setup.seeds)
        ]
        returns = np.mean([np.hstack([fold.returns for fold in folds]) for folds in seeds], axis=0)
        nodes, navigator, yardsticks = np.mean(
            [(fold.nodes, fold.navigator, fold.yardsticks) for folds in seeds for fold in folds], 0
        )
        rival = "{1:.3f} {0}".format(*RIVALS[name]) if name in RIVALS else ""
        figures = f"{nodes:.1f}", f"{navigator:.0%}", f"{yardsticks:.0f}"
        rows.append([name, with_error(returns.mean(axis=0)), rival, *figures])
    return table(["Set", "Return", "Plain rival", "Nodes", "Navigator", "Yardsticks"], rows)
