"""Every part that a model folder may hold. Kinds and field names are part of the file format."""

from typing import Any

from workup.predictors import (
    Blend,
    Curve,
    Discriminant,
    Encoder,
    Graph,
    Mixture,
    Navigator,
    Network,
    Pathway,
    Scout,
)
from workup.predictors.papers import (
    ImitationPolicy,
    Kernel,
    KernelClassifier,
    KernelGains,
    KernelPolicy,
    Modes,
    Tariff,
)

_PARTS: tuple[Any, ...] = (
    Blend,
    Curve,
    Discriminant,
    Encoder,
    Graph,
    ImitationPolicy,
    Kernel,
    KernelClassifier,
    KernelGains,
    KernelPolicy,
    Mixture,
    Modes,
    Navigator,
    Network,
    Pathway,
    Scout,
    Tariff,
)

KINDS = {part.kind: part for part in _PARTS}
