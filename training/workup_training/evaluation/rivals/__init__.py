"""The plain rivals that an analyst would try first: logistic regression and boosted trees."""

from workup_training.evaluation.rivals.fit import fit_rivals
