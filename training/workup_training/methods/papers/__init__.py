"""The methods of Bernardino et al. 2026 and of He, Daumé and Eisner 2012, with their baselines."""

from workup_training.methods.papers.methods import PAPER_METHODS
