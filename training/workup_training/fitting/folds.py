"""Stratified folds in which one patient's rows stay together."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from workup.arrays import Ints
from workup_training.fitting.cohort import Cohort


def assign_folds(cohort: Cohort, folds: int, seed: int) -> Ints:
    """Each row's fold, from 0. With seed 0 and no patient column these are the benchmark's."""
    labels = cohort.labels + 1  # the unconfirmed are spread evenly too
    # scikit-learn refuses to stratify unless some diagnosis has a row for every fold.
    stratified = np.bincount(labels).max() >= folds
    if cohort.patients is not None:
        kind = StratifiedGroupKFold if stratified else GroupKFold
    else:
        kind = StratifiedKFold if stratified else KFold
    assigned = np.zeros(len(cohort), int)
    with warnings.catch_warnings():
        # Reading the cohort has already warned of diagnoses too rare to reach every fold.
        warnings.filterwarnings("ignore", "The least populated class")
        splits = kind(folds, shuffle=True, random_state=seed).split(labels, labels, cohort.patients)
        for fold, (_, held_out) in enumerate(splits):
            assigned[held_out] = fold
    return assigned
