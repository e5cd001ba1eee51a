"""The default method: grow, solve and regularise a graph of test sets.

Unless a comment says otherwise, the constants in this folder were tuned by hand for return, on the
sets of docs/benchmarks.md but on other splits than the published ones.
"""

from workup_training.methods.pathway.fit import fit_pathway, fit_policies
from workup_training.methods.pathway.sample import Sample
