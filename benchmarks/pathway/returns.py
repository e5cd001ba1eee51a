"""Cross-validated return, size and calibration, against the peers and two simple baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.pathway.peers import PEERS
from benchmarks.pathway.protocol import HOSPITAL_PRICES, Setup, returns_of, split, table, with_error
from workup.arrays import Floats
from workup.decision import play
from workup.model import OperatingPoint
from workup_training.evaluation.cross_validation import FOLDS
from workup_training.evaluation.statistics import calibration_bins
from workup_training.fitting import as_model
from workup_training.methods import Panel, best_panels
from workup_training.methods.classifier import fit_classifier
from workup_training.methods.pathway import fit_policies

PATHWAY, PANEL, NOTHING = range(3)
_LARGE = 2000


@dataclass(frozen=True)
class FoldResult:
    """The last axis is the patients. Once pooled, a first axis of seeds comes before the rest."""

    returns: Floats  # (policies, prices, n)
    stated: Floats  # (prices, n): the probability given with the diagnosis
    right: Floats  # (prices, n)
    nodes: Floats  # how many, and the share of the prices at which the navigator was chosen


def run_fold(folder: Path, seed: int, fold: int) -> FoldResult:
    task, test = split(folder, fold, seed)
    fit = fit_classifier(task)
    model, panels = as_model(task, fit_policies(task, fit)), best_panels(task, fit)
    returns, played = [], []
    for after, panel in zip(model.points, panels, strict=True):
        fixed = [
            OperatingPoint(after.error_price, after.losses, Panel(tests))
            for tests in (panel, np.zeros_like(panel))
        ]
        episodes = [play(model, point, test.values) for point in (after, *fixed)]
        returns.append([returns_of(each, test, after.error_price) for each in episodes])
        played.append(episodes[PATHWAY])
    summaries = [point.summary for point in model.points]
    return FoldResult(
        np.swapaxes(returns, 0, 1),
        np.array([each.probabilities.max(axis=1) for each in played]),
        np.array([each.diagnosis == test.labels for each in played], float),
        np.mean([(each["nodes_after"], each["navigator"]) for each in summaries], axis=0),
    )


def report(setup: Setup) -> str:
    names = [name for name in PEERS if name in setup.sets]
    names += [name for name in setup.sets if name not in PEERS | HOSPITAL_PRICES]
    keys = list(product(range(setup.seeds), names, range(FOLDS)))
    done = setup.run(run_fold, [(setup.data / name, seed, fold) for seed, name, fold in keys])
    by_key = dict(zip(keys, done, strict=True))
    results = {
        name: _pooled([[by_key[s, name, f] for f in range(FOLDS)] for s in range(setup.seeds)])
        for name in names
    }
    return "\n\n".join([_against_peers(results), _against_baselines(results), _honesty(results)])


def _pooled(by_seed: list[list[FoldResult]]) -> FoldResult:
    def joined(name: str) -> Floats:
        return np.array([np.concatenate([getattr(r, name) for r in s], axis=-1) for s in by_seed])

    nodes = np.mean([result.nodes for folds in by_seed for result in folds], axis=0)
    return FoldResult(joined("returns"), joined("stated"), joined("right"), nodes)


def _against_peers(results: dict[str, FoldResult]) -> str:
    rows, means = [], []
    for name, result in results.items():
        ours = result.returns[:, PATHWAY].mean(axis=(0, 1))
        peer = "{1:.3f} {0}".format(*PEERS[name]) if name in PEERS else ""
        rows.append([name, with_error(ours), peer, *_sizes(*result.nodes)])
        if peer:
            means.append([ours.mean(), PEERS[name][1], *result.nodes])
    if means:
        mean = np.mean(means, axis=0)
        figures = [*(f"{m:.4f}" for m in mean[:2]), *_sizes(*mean[2:])]
        rows.insert(len(means), [f"**Mean of {len(means)}**", *figures])
    return table(["Set", "Return", "Best peer", "Nodes", "Navigator"], rows)


def _sizes(nodes: float, navigator: float) -> list[str]:
    return [f"{nodes:.1f}", f"{navigator:.0%}"]


def _against_baselines(results: dict[str, FoldResult]) -> str:
    rows = []
    for name, result in results.items():
        returns, row = result.returns.mean(axis=0), [name]
        for baseline in (NOTHING, PANEL):
            lead = returns[PATHWAY] - returns[baseline]
            worst = lead[lead.mean(axis=1).argmin()]
            row += [with_error(lead.mean(axis=0), signed=True), with_error(worst, signed=True)]
        rows.append(row)
    worst_price = "at its worst price"
    return table(["Set", "Lead over no tests", worst_price, "Lead over panel", worst_price], rows)


def _honesty(results: dict[str, FoldResult]) -> str:
    groups = {name: [r] for name, r in results.items() if r.stated.shape[-1] >= _LARGE}
    if small := [result for name, result in results.items() if name not in groups]:
        groups[f"the {len(small)} smaller sets, pooled"] = small
    rows = []
    for name, group in groups.items():
        errors = _calibration_errors(group)
        rows.append([name, f"{errors.mean():.3f}", f"{errors.max():.3f}"])
    return table(["Set", "Calibration error", "at its worst price"], rows)


def _calibration_errors(results: Sequence[FoldResult]) -> Floats:
    """Per price: the expected calibration error of each seed, averaged."""
    stated = np.concatenate([result.stated for result in results], axis=-1)
    gaps = stated - np.concatenate([result.right for result in results], axis=-1)
    errors = np.zeros(stated.shape[:2])
    for place in np.ndindex(errors.shape):
        errors[place] = np.abs(np.bincount(calibration_bins(stated[place]), gaps[place])).sum()
    per_price: Floats = errors.mean(axis=0) / stated.shape[-1]
    return per_price
