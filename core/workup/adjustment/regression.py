"""Ridge and logistic regression for imputation, in NumPy alone so that the service can run them."""

import numpy as np

from workup.arrays import Floats, Ints

# All chosen by hand. The first two bound the time that a wide or long table takes.
_MOST_INPUTS, _MOST_ROWS = 40, 10_000
_PENALTIES = np.array([0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000])
_NEWTON_STEPS, _LONGEST_STEP = 12, 2.0


def most_related(inputs: Floats, outputs: Floats) -> Ints:
    """The columns of `inputs` that correlate most with any column of `outputs`."""
    if inputs.shape[1] <= _MOST_INPUTS:
        return np.arange(inputs.shape[1])
    every = 1 + len(inputs) // _MOST_ROWS
    inputs, outputs = (part[::every] - part[::every].mean(axis=0) for part in (inputs, outputs))
    strength = np.abs(inputs.T @ outputs).max(axis=1) / (np.linalg.norm(inputs, axis=0) + 1e-9)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_INPUTS])


def ridge(inputs: Floats, outputs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The slopes for centred data, and each row's prediction from the other rows.

    The penalty is chosen by generalised cross-validation.
    """
    weighted = inputs * weights[:, None]
    sizes, axes = np.linalg.eigh(weighted.T @ inputs)
    sizes, projected = sizes.clip(0), axes.T @ (weighted.T @ outputs)
    inverse = 1 / (sizes + _PENALTIES[:, None])
    explained = (2 * inverse - sizes * inverse**2) @ (projected**2).sum(axis=1)
    # Use the effective sample size, since a bootstrap's repeated rows would hide overfitting.
    rows = weights.sum() ** 2 / (weights @ weights)
    spare = np.maximum(1 - inverse @ sizes / rows, 1e-3)
    best = inverse[np.argmin((weights @ (outputs**2).sum(axis=1) - explained) / spare**2)]
    slopes = axes @ (best[:, None] * projected)
    leverage = np.minimum(weights * ((inputs @ axes) ** 2 @ best), 0.9)[:, None]
    return slopes, (inputs @ slopes - leverage * outputs) / (1 - leverage)


def logistic(
    inputs: Floats, outcome: Floats, weights: Floats, penalties: Floats, offset: Floats
) -> Floats:
    """Every row's log odds: `offset`, plus a fit to the rows that have a weight."""
    fitted = np.flatnonzero(weights)
    terms, truth, weights, start = inputs[fitted], outcome[fitted], weights[fitted], offset[fitted]
    slopes = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = expit(start + terms @ slopes)
        curvature = (terms.T * (weights * chance * (1 - chance))) @ terms + np.diag(penalties)
        gradient = terms.T @ (weights * (truth - chance)) - penalties * slopes
        step = np.linalg.solve(curvature, gradient)
        # A full step can overshoot where the outcome is rare.
        length = np.linalg.norm(terms @ step) / np.sqrt(max(len(terms), 1))
        slopes += step * min(1.0, _LONGEST_STEP / max(float(length), 1e-9))
        if length < 0.01:
            break
    odds: Floats = offset + inputs @ slopes
    return odds


def expit(odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-odds.clip(-30, 30)))
    return chance


def standardised(columns: Floats) -> Floats:
    scaled: Floats = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)
    return scaled


def with_bends(index: Floats) -> Floats:
    """(n, 4): a linear spline of `index`, with knots at its quartiles."""
    index = standardised(index)
    beyond = np.maximum(index[:, None] - np.quantile(index, (0.25, 0.5, 0.75)), 0)
    return np.column_stack([index, beyond - beyond.mean(axis=0)])
