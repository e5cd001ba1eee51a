"""The default method: grow, solve and regularise a graph of test sets."""

from workup_training.methods.pathway.fit import fit_pathway, fit_policies
from workup_training.methods.pathway.sample import Sample
