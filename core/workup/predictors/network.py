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
        """Stored in single precision to halve the file; served in double."""
        return (
            tuple(weight.astype(float) for weight in self.weights),
            tuple(bias.astype(float) for bias in self.biases),
        )

    def forward(self, inputs: Floats, places: Rows = slice(None)) -> Floats:
        """`inputs` may hold only those at `places`, if the others are zero."""
        weights, biases = (
            self._in_double if inputs.dtype == np.float64 else (self.weights, self.biases)
        )
        layer: Floats = inputs @ weights[0][..., places, :]
        layer += biases[0]
        for weight, bias in zip(weights[1:], biases[1:], strict=True):
            layer = np.maximum(layer, 0, out=layer) @ weight
            layer += bias
        return layer
