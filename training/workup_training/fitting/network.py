"""Trains a `Network` by backpropagation and Adam, for every method that needs one."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from workup.arrays import Floats
from workup.predictors import Network

_MOMENTUM, _SMOOTHING = 0.9, 0.99  # Adam's betas; the second is below the usual, as runs are short


class Learner:
    """A network being trained: call `forward`, then `backward`, then `step`.

    `parameters` and `gradient` are flat, so one Adam step is a handful of array operations.
    """

    def __init__(
        self, sizes: Sequence[int], rng: np.random.Generator, dtype: DTypeLike = np.float32
    ) -> None:
        shapes = list(pairwise(sizes))
        self._weight_count = sum(rows * columns for rows, columns in shapes)
        self.parameters: Floats = np.zeros(self._weight_count + sum(sizes[1:]), dtype)
        self.gradient, self._mean, self._square = (np.zeros_like(self.parameters) for _ in range(3))
        self.weights, self.biases = _layers(self.parameters, shapes)
        self._weight_gradients, self._bias_gradients = _layers(self.gradient, shapes)
        for weight in self.weights:
            weight[:] = rng.standard_normal(weight.shape) / np.sqrt(len(weight))
        self._inputs: list[Floats] = []
        self._steps = 0

    def forward(self, inputs: Floats) -> Floats:
        self._inputs = []
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                np.maximum(inputs, 0, out=inputs)
            self._inputs.append(inputs)
            inputs = inputs @ weight
            inputs += bias
        return inputs

    def backward(self, slope: Floats) -> Floats:
        """Backpropagate the loss's `slope` into `gradient`.

        Returns the slope at the first layer.
        """
        ones = np.ones(len(slope), slope.dtype)
        for depth in reversed(range(len(self.weights))):
            np.matmul(self._inputs[depth].T, slope, out=self._weight_gradients[depth])
            np.matmul(ones, slope, out=self._bias_gradients[depth])
            if depth:
                slope = slope @ self.weights[depth].T
                slope *= self._inputs[depth] > 0
        return slope

    def backward_to_inputs(self, slope: Floats) -> Floats:
        """As `backward`, returning the slope at the inputs, for a network that feeds this one."""
        return self.backward(slope) @ self.weights[0].T

    def step(self, rate: float, decay: float = 0.0) -> None:
        """One Adam step, with decoupled weight decay (AdamW)."""
        self._steps += 1
        self._mean *= _MOMENTUM
        self._mean += (1 - _MOMENTUM) * self.gradient
        self._square *= _SMOOTHING
        self._square += (1 - _SMOOTHING) * self.gradient * self.gradient
        size = rate * (1 - _SMOOTHING**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        self.parameters -= size * self._mean / (np.sqrt(self._square) + 1e-7)
        self.parameters[: self._weight_count] *= 1 - rate * decay
        if self._steps % 64 == 0:
            # A dead unit's moments and weights decay into subnormal numbers, which are very slow.
            self._mean[np.abs(self._mean) < 1e-20] = 0
            self._square[self._square < 1e-30] = 0
            self.parameters[np.abs(self.parameters) < 1e-7] = 0

    def network(self) -> Network:
        return Network(tuple(map(np.copy, self.weights)), tuple(map(np.copy, self.biases)))


def cooling_rate(peak: float, step: int, steps: int) -> float:
    """The learning rate: constant for the first half of training, then falling to zero."""
    return peak * min(1.0, 2 * (1 - step / steps))


def side_by_side(networks: Sequence[Network]) -> Network:
    """One `Network` whose outputs have a leading axis, with an entry for each network given."""

    def joined(layers: Iterable[Floats]) -> Floats:
        return np.concatenate([np.array(layer, ndmin=3) for layer in layers])

    weights = zip(*(network.weights for network in networks), strict=True)
    biases = zip(*(network.biases for network in networks), strict=True)
    return Network(tuple(map(joined, weights)), tuple(map(joined, biases)))


def _layers(flat: Floats, shapes: list[tuple[int, int]]) -> tuple[list[Floats], list[Floats]]:
    sizes = [rows * columns for rows, columns in shapes] + [columns for _, columns in shapes]
    pieces = np.split(flat, np.cumsum(sizes)[:-1])
    weights = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=False)]
    return weights, pieces[len(shapes) :]
