"""Each site left out in turn: the best guide to how a method would do at a new hospital."""

from functools import partial

import numpy as np

from workup.errors import CohortError
from workup.model import FiguresBySite
from workup_training.evaluation.cross_validation import map_folds
from workup_training.evaluation.figures import by_site
from workup_training.evaluation.trial import MODEL, Lineup, Played, Trial, fitted_lineup
from workup_training.fitting import Cohort, Method, Task

# Both chosen by hand. Each site left out costs one more training.
_MOST_SITES = 30
_FEWEST_TO_FIT = 20


def sites_left_out(method: Method, task: Task) -> tuple[list[FiguresBySite], list[str]]:
    """Leave-one-site-out figures and warnings. A failure only warns, since training succeeded."""
    cohort = task.cohort
    if cohort.sites is None:
        return [], []
    names, folds = np.unique(cohort.sites, return_inverse=True)
    if not 2 <= len(names) <= _MOST_SITES:
        cause = f"that takes 2 to {_MOST_SITES} sites, and there are {len(names)}"
        return [], [f"No site was left out in turn: {cause}."]
    results = map_folds(partial(_without_site, method), task, folds, "sites left out")
    tried = np.array([lineup is not None for lineup in results])
    warnings = [
        f"The site {name} could not be left out: the other sites' patients are too few to train on."
        for name in names[~tried]
    ]
    rows, fitted = tried[folds], list(filter(None, results))
    if not fitted:
        return [], warnings
    return Trial(cohort.take(rows), fitted, folds[rows], task.runner).adjusted(_by_site), warnings


def _by_site(played: Played) -> list[FiguresBySite]:
    return [by_site(outcomes) for outcomes in played[MODEL]]


def _without_site(method: Method, task: Task, site: Cohort) -> Lineup | None:
    counts = task.cohort.counts
    if counts.sum() < _FEWEST_TO_FIT or np.count_nonzero(counts) < 2:
        return None
    try:
        return fitted_lineup(method, task, site)
    except CohortError:
        return None
