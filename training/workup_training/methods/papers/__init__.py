"""The methods of Bernardino et al. 2026 and of He, Daumé and Eisner 2012, with their baselines.

docs/papers.md says what the papers leave open. The constants that settle it were chosen by hand.
"""

from workup_training.methods.papers.methods import PAPER_METHODS
