"""Fits the classifier that reads any subset of the findings.

Unless a comment says otherwise, the constants in this folder were tuned by hand, for held-out log
loss on the sets of docs/benchmarks.md.
"""

from workup_training.methods.classifier.cross_fit import CrossFit
from workup_training.methods.classifier.fit import fit_classifier
from workup_training.methods.classifier.members import has_many_diagnoses
