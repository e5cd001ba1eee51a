"""Fits the any-subset classifier."""

from workup_training.methods.classifier.fit import CrossFit, fit_classifier
from workup_training.methods.classifier.members import random_masks
