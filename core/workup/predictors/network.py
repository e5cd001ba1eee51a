"""A small ReLU network, for inference."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from workup.arrays import Floats, Rows


@dataclass(frozen=True)
class Network:
    """Weights are (inputs, outputs). With a leading axis they are several networks side by side."""

    kind: ClassVar[str] = "network"

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    @cached_property
    def _in_double(self) -> tuple[tuple[Floats, ...], tuple[Floats, ...]]:
        """The weights and biases as float64. They are stored as float32 to halve the file."""
        return (
            tuple(weight.astype(float) for weight in self.weights),
            tuple(bias.astype(float) for bias in self.biases),
        )

    def forward(self, inputs: Floats, places: Rows = slice(None)) -> Floats:
        """The outputs. `inputs` holds the columns at `places`, and the rest count as 0."""
        weights, biases = (
            self._in_double if inputs.dtype == np.float64 else (self.weights, self.biases)
        )
        layer: Floats = inputs @ weights[0][..., places, :]
        layer += biases[0]
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            layer = np.maximum(layer, 0, out=layer) @ weight
            layer += bias
        return layer
