"""Every part that a model folder may hold. Kinds and field names are part of the file format."""

from typing import Any

from workup.predictors import (
    Blend,
    Curve,
    Discriminant,
    Encoder,
    Graph,
    InformationModel,
    Mixture,
    Navigator,
    Network,
    Pathway,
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
    InformationModel,
    Tariff,
)

KINDS = {part.kind: part for part in _PARTS}
