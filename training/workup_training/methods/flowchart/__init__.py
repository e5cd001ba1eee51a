"""Learns a protocol that a clinician can follow on paper, with no probability in it.

Unless a comment says otherwise, the constants in this folder were chosen by hand, and tried on
the five sets of docs/benchmarks.md with other folds than those published there.
"""

from workup_training.methods.flowchart.fit import fit_flowchart, learn_protocols
