"""The classifiers and policies of the published methods that workup is compared with."""

from workup.predictors.papers.imitation import ImitationPolicy, Tariff, state_features
from workup.predictors.papers.kernel import (
    Kernel,
    KernelClassifier,
    Modes,
    averaged,
    encode_modes,
    similarity,
)
from workup.predictors.papers.kernel_policy import KernelGains, KernelPolicy
