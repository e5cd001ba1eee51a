"""Fits the tree member with scikit-learn, and writes its trees down as plain arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from workup.predictors import MOST_LEAVES, Trees
from workup_training.methods.classifier.members import Examples

# Each patient is copied under several masks. The usual number of copies is adjusted to keep the
# rows within _ROWS, but a large cohort uses up to _MOST_PATIENTS once each.
_USUAL_COPIES, _MOST_COPIES, _ROWS, _MOST_PATIENTS = 4, 16, (8000, 20_000), 60_000
_LEAF_PATIENTS = 4
_ROUNDS, _PATIENTS_A_ROUND = 36, 8
_MOST_TREES = 110  # each round grows one for each diagnosis
_TOTAL_RATE, _HIGHEST_RATE = 8.0, 0.25  # the learning rate is _TOTAL_RATE / rounds, up to a cap
_SMALL_COHORT, _SMALL_LEAVES = 1500, 10
_FEATURE_SHARE, _BINS = 0.6, 63


def fit_trees(examples: Examples, rng: np.random.Generator) -> Trees:
    """Boosts on masked copies of the patients, in which a hidden score is NaN."""
    count, diagnoses = len(examples.labels), len(examples.log_prior)
    size = min(np.clip(_USUAL_COPIES * count, *_ROWS), _MOST_COPIES * count)
    rows = np.resize(rng.permutation(count), max(size, min(count, _MOST_PATIENTS)))
    copies = max(1, len(rows) // count)
    columns = examples.layout.common_columns
    shown = examples.shown(len(rows), rng)[:, columns]
    inputs = np.where(shown, examples.scores[:, columns][rows], np.nan)
    # scikit-learn refuses a column that is all NaN, and grows no trees for an absent diagnosis.
    # Adding one average patient for each diagnosis prevents both.
    inputs = np.vstack([inputs, np.zeros((diagnoses, inputs.shape[1]))])
    rounds = min(_ROUNDS, _MOST_TREES // diagnoses, count // _PATIENTS_A_ROUND + 1)
    booster = HistGradientBoostingClassifier(
        learning_rate=min(_TOTAL_RATE / rounds, _HIGHEST_RATE),
        max_iter=rounds,
        max_leaf_nodes=_SMALL_LEAVES if count < _SMALL_COHORT else MOST_LEAVES,
        min_samples_leaf=_LEAF_PATIENTS * copies,
        l2_regularization=2.0 * copies,
        max_features=_FEATURE_SHARE,
        max_bins=_BINS,
        early_stopping=False,
        random_state=int(rng.integers(2**31)),
    )
    trees = as_trees(booster.fit(inputs, np.r_[examples.labels[rows], :diagnoses]))
    return replace(trees, column=columns[trees.column])


def as_trees(booster: HistGradientBoostingClassifier) -> Trees:
    """The booster's decision function, less its constant."""
    # scikit-learn has no public view of these trees. A test compares ours with its predictions.
    rounds, diagnoses = booster._predictors, len(booster.classes_)
    trees = [predictor.nodes for predictors in rounds for predictor in predictors]
    values = np.zeros((len(trees), MOST_LEAVES), np.float32)
    for tree, nodes in enumerate(trees):
        leaves = nodes["value"][nodes["is_leaf"] == 1]
        values[tree, : len(leaves)] = leaves
    nodes = np.concatenate(trees)
    splits = nodes["is_leaf"] == 0
    left, right = np.concatenate([_leaves_below(nodes) for nodes in trees])[splits].T
    return Trees(
        tree=np.repeat(np.arange(len(trees)), [len(nodes) for nodes in trees])[splits],
        column=nodes["feature_idx"][splits].astype(int),
        cut=nodes["num_threshold"][splits],
        unknown_left=nodes["missing_go_to_left"][splits] == 1,
        left=left.copy(),
        right=right.copy(),
        values=values,
        # With two diagnoses, every tree adds to the second.
        diagnosis=np.resize(np.arange(diagnoses)[-len(rounds[0]) :], len(trees)),
        diagnoses=diagnoses,
    )


def _leaves_below(nodes: Any) -> Any:
    """(nodes, 2): bitmasks of the leaves under each node's left and right child.

    It relies on scikit-learn listing every child after its parent.
    """
    children = np.column_stack([nodes["left"], nodes["right"]])
    below = (nodes["is_leaf"].astype(int) << np.cumsum(nodes["is_leaf"], dtype=int)) // 2
    for node in np.flatnonzero(nodes["is_leaf"] == 0)[::-1]:
        below[node] = below[children[node]].sum()
    return below[children].astype(np.uint16)


def mean_of_trees(parts: Sequence[Trees]) -> Trees:
    def joined(name: str) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    first = np.cumsum([0, *(len(part.values) for part in parts)])
    return replace(
        parts[0],
        tree=np.concatenate([part.tree + start for part, start in zip(parts, first, strict=False)]),
        values=joined("values") / len(parts),
        **{n: joined(n) for n in ("column", "cut", "unknown_left", "left", "right", "diagnosis")},
    )
